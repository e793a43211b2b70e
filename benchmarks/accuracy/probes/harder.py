"""Objects that also hold locks, handles, pools, wrappers, or classes from a factory."""

from benchmarks.accuracy.copies import Package
from benchmarks.accuracy.probes.recipe import Probes

_TQDM = "tqdm==4.67.1"

_TURN = "it(GeometricTensor(torch.rand(2, it.in_type.size, 5, 5), it.in_type)).transform(2).tensor"
E2CNN = Probes(
    Package("e2cnn==0.2.3", "e2cnn"),
    """
import numpy, torch
vars(numpy).update(float=float, int=int)  # it predates their removal
from e2cnn.gspaces import Rot2dOnR2
from e2cnn.nn import FieldType, GeometricTensor, NormNonLinearity, R2Conv, ReLU

def field(kind):
    return FieldType(plane := Rot2dOnR2(N=4), [getattr(plane, kind + "_repr")] * 2)
""",
    {
        "relu": ("ReLU(field('regular'))", _TURN),
        "convolution": ("R2Conv(same := field('regular'), same, kernel_size=3)", _TURN),
        "squash": ("NormNonLinearity(field('regular'), function='squash', bias=False)", _TURN),
    },
)

H5TORCH = Probes(
    Package("h5torch==0.2.14", "h5torch"),
    """
import h5torch, numpy, torch

def dataset(path, **options):
    with h5torch.File(path, "w") as file:
        file.register(numpy.eye(4), "central")
        file.register(numpy.array([3, 1, 4, 1]), 0, name="label")
    return h5torch.Dataset(path, **options)
""",
    {
        "on_disk": ("dataset('disk.h5t')", "[it[row] for row in range(len(it))]"),
        "in_memory": ("dataset('memory.h5t', in_memory=True)", "it[0], it[3]"),
    },
)

IGNITE = Probes(
    Package("pytorch-ignite==0.4.2", "ignite", _TQDM),
    """
import sys, torch
from collections import abc
from types import SimpleNamespace
sys.modules["torch._six"] = SimpleNamespace(container_abcs=abc, string_classes=str)  # torch 1
from ignite.engine import Engine, Events, create_supervised_trainer
from ignite.metrics import Accuracy, Precision, Recall

def scores(shown, *updated):
    for metric in updated or [shown]:
        metric.update((torch.rand(20, 4), torch.randint(4, [20])))
    return shown.compute()

def product():
    parts = [Precision(average=False), Recall(average=False)]
    return [parts[0] * parts[1] / (parts[0] + 1), *parts]

def trainer():
    net = torch.nn.Linear(3, 2)
    return create_supervised_trainer(net, torch.optim.Adam(net.parameters()), torch.nn.L1Loss())

def double(engine, number):
    return 2 * number

def record(engine):
    engine.state.metrics.setdefault("seen", []).append(engine.state.output)

def recording():
    engine = Engine(double)
    engine.on(Events.ITERATION_COMPLETED(every=3))(record)
    return engine
""",
    {
        "accuracy": ("[Accuracy()]", "scores(*it)"),
        "derived_metric": ("product()", "scores(*it)"),
        "trainer": ("trainer()", "it.run([(torch.rand(5, 3), torch.rand(5, 2))] * 4).output"),
        "filtered_handler": ("recording()", "it.run(range(7)).metrics"),
    },
)

JIEBA = Probes(
    Package("jieba==0.42.1", "jieba"),
    r"""
from jieba import Tokenizer
from jieba.posseg import POSTokenizer

def cutter():
    with open("dictionary.txt", "w", encoding="utf-8") as file:
        file.write("机器 6 n\n学习 9 v\n模型 4 n\n")
    made = Tokenizer("dictionary.txt")
    made.tmp_dir = "."
    return made
""",
    {
        "tokenizer": ("cutter()", "list(it.cut('机器学习模型', HMM=False))"),
        "tagger": ("POSTokenizer(cutter())", "list(map(str, it.cut('学习模型', HMM=False)))"),
    },
)

_PREDICT = "it.predict(rows[::5])"
NGBOOST = Probes(
    Package("ngboost==0.2.0", "ngboost", _TQDM),
    """
import ngboost, numpy
from ngboost import distns

rows = numpy.random.default_rng(1).random((40, 3))
short = dict(n_estimators=2, natural_gradient=False, random_state=1, verbose=False)
""",
    {
        "regressor": ("ngboost.NGBRegressor(**short).fit(rows, rows[:, 0])", _PREDICT),
        "classifier": (
            "ngboost.NGBClassifier(distns.k_categorical(3), **short).fit(rows, rows.argmax(1))",
            _PREDICT,
        ),
        "survival": (
            "ngboost.NGBSurvival(distns.LogNormal, **short)"
            ".fit(rows, 1 + rows[:, 0], rows[:, 1] > 0.3)",
            _PREDICT,
        ),
    },
)

PFRL = Probes(
    Package("pfrl==0.4.0", "pfrl", "gym==0.26.2 gym-notices==0.0.8"),
    """
import numpy, pfrl, torch
from pfrl import q_functions
from pfrl.envs.abc import ABC
from pfrl.utils.env_modifiers import make_reward_clipped

def agent():
    net = q_functions.FCStateQFunctionWithDiscreteAction(2, 3, 5, 1)
    parts = torch.optim.Adam(net.parameters()), pfrl.replay_buffers.ReplayBuffer(20)
    greedy = pfrl.explorers.Greedy()
    return pfrl.agents.DQN(net, *parts, 0.5, greedy, minibatch_size=3, replay_start_size=3)

def step(agent, state):
    action = agent.act(state)
    agent.observe(state, reward=0.5, done=False, reset=False)
    return action

def clipped():
    make_reward_clipped(world := ABC(size=3, deterministic=True), low=0.1, high=0.7)
    return world
""",
    {
        "bounded": ("pfrl.nn.BoundByTanh(*numpy.float32([[0], [3]]))", "it(torch.randn(4, 1))"),
        "distributional": (
            "q_functions.DistributionalFCStateQFunctionWithDiscreteAction(2, 3, 4, 0, 2, 5, 1)",
            "it(torch.rand(3, 2)).q_values",
        ),
        "agent": (
            "agent()",
            "[step(it, each) for each in torch.rand(6, 2).numpy()], it.model.state_dict()",
        ),
        "clipped_world": ("clipped()", "it.reset(), it.step(0)[1], it.step(1)[1], it.step(2)[1]"),
    },
)

PYXIS = Probes(
    Package("ml-pyxis==0.4.dev0", "pyxis", "lmdb==1.5.1 msgpack==1.1.0"),
    """
import numpy, pyxis
from pyxis.torch import TorchDataset

def from_bytes(raw, dtype):  # NumPy 2 has no binary `fromstring`
    return numpy.array(numpy.frombuffer(raw, dtype))

numpy.fromstring = from_bytes

def written(folder):
    with pyxis.Writer(folder, map_size_limit=4) as database:
        database.put_samples("image", numpy.eye(5))
    return folder
""",
    {
        "dataset": ("TorchDataset(written('rows'))", "[it[row] for row in range(len(it))]"),
        "batches": ("pyxis.SimpleBatch(pyxis.Reader(written('parts')), 'image', 3)", "next(it)"),
    },
)

SCIKIT_OPT = Probes(
    Package("scikit-opt==0.6.6", "sko"),
    """
from sko import GA, PSO, tools

def cost(point):
    return float(sum(abs(each - 0.3) for each in point))

def cached(point):
    return cost(point)

def threaded(point):
    return cost(point)

tools.set_run_mode(cached, "cached")
tools.set_run_mode(threaded, "multithreading")
small = dict(n_dim=3, max_iter=4, lb=[0] * 3, ub=[2] * 3)
""",
    {
        "swarm": ("PSO.PSO(cost, pop=8, **small)", "it.run()"),
        "cached_search": ("GA.GA(cached, size_pop=8, precision=0.05, **small)", "it.run()"),
        "threaded_search": ("GA.GA(threaded, size_pop=8, precision=0.05, **small)", "it.run()"),
    },
)

TEXTBLOB = Probes(
    Package("textblob==0.17.1", "textblob", f"nltk==3.8.1 regex==2024.11.6 click==8.1.8 {_TQDM}"),
    "import textblob; from textblob import en",
    {
        "scored_text": (
            "(text := textblob.TextBlob('very slow and dull'), text.sentiment)[0]",
            "it.sentiment._asdict()",
        ),
        "lexicon": ("en.Sentiment(en.sentiment.path, 'en')", "list(it('terribly dull'))"),
    },
)

TORCHTUPLES = Probes(
    Package("torchtuples==0.2.2", "torchtuples"),
    """
import torch, torchtuples

def trained():
    data = torch.rand(6, 3), torch.rand(6, 1)
    model = torchtuples.Model(torch.nn.Linear(3, 1), torch.nn.L1Loss(), torchtuples.optim.Adam())
    stopping = torchtuples.cb.EarlyStopping(load_best=False, checkpoint_model=False)
    model.fit(*data, batch_size=3, epochs=3, callbacks=[stopping], verbose=False, val_data=data)
    return model
""",
    {"early_stopped": ("trained()", "it.predict(torch.rand(4, 3))")},
)
