"""Objects that are blocked by lambdas, local functions and local classes."""

from benchmarks.accuracy.copies import Package
from benchmarks.accuracy.probes.recipe import Probes

_EINOPS = "einops==0.8.1"
_TEXT_TOOLS = "regex==2024.11.6 tqdm==4.67.1"
_IMAGE_TOOLS = "pillow==11.3.0 packaging==24.2"

A_UNET = Probes(
    Package("a-unet==0.0.16", "a_unet", _EINOPS),
    "from torch import nn, randn; import a_unet; from a_unet import apex",
    {
        "skip": ("a_unet.Skip()(nn.Linear(3, 3))", "it(randn(2, 3))"),
        "modulation": (
            "a_unet.Modulation(in_features=3, num_features=2)",
            "[p.data.add_(1) for p in it.parameters()], it(randn(1, 5, 3), randn(1, 2))",
        ),
        "merge_cat": ("a_unet.MergeCat(dim=1, channels=3)", "it(randn(1, 3, 4), randn(1, 3, 4))"),
        "unet": (
            "apex.XUNet(dim=1, in_channels=1, resnet_groups=1, modulation_features=2, blocks=["
            "apex.XBlock(channels=2, factor=2, items=[apex.ResnetItem, apex.ModulationItem])])",
            "it(randn(1, 1, 8), features=randn(1, 2))",
        ),
    },
)

DIFFUSERS = Probes(
    Package(
        "diffusers==0.16.1",
        "diffusers",
        "huggingface-hub==0.14.1 importlib-metadata==8.5.0 zipp==3.21.0 pyyaml==6.0.2 "
        f"{_TEXT_TOOLS} {_IMAGE_TOOLS}",
    ),
    """
import io
import torch
from torch import randn
from diffusers import UNet2DModel, loaders, optimization
from diffusers.models import attention, attention_processor, resnet

def sgd():
    return torch.optim.SGD(torch.nn.Linear(1, 1).parameters(), lr=0.5)

def resumed_rate(schedule):
    schedule.optimizer.step()
    schedule.step()
    torch.save(schedule.state_dict(), file := io.BytesIO())
    file.seek(0)
    schedule.load_state_dict(torch.load(file, weights_only=True))
    return schedule.get_last_lr()
""",
    {
        "unet": (
            "UNet2DModel(4, 1, 1, act_fn='swish', block_out_channels=[8], norm_num_groups=4, "
            "down_block_types=['DownBlock2D'], up_block_types=['UpBlock2D'])",
            "it(randn(2, 1, 4, 4), 7).sample",
        ),
        "fir_resnet": (
            "resnet.ResnetBlock2D(in_channels=2, temb_channels=3, groups=1, kernel='fir', "
            "up=True, non_linearity='silu')",
            "it(randn(1, 2, 4, 4), randn(1, 3))",
        ),
        "ada_group_norm": (
            "attention.AdaGroupNorm(3, 2, 1, act_fn='swish')",
            "it(randn(1, 2, 4, 4), randn(1, 3))",
        ),
        "lora_layers": (
            "loaders.AttnProcsLayers({'a.processor': attention_processor.LoRAAttnProcessor(8)})",
            "it.load_state_dict({k: 2 * v for k, v in it.state_dict().items()}), it.state_dict()",
        ),
        **{
            name: (f"optimization.{call}", "[resumed_rate(it) for _ in range(10)]")
            for name, call in {
                "constant_schedule": "get_constant_schedule(sgd())",
                "cosine_schedule": "get_scheduler('cosine', sgd(), 3, 9)",
                "polynomial_schedule": "get_polynomial_decay_schedule_with_warmup(sgd(), 3, 7)",
            }.items()
        },
    },
)

GPYTORCH = Probes(
    Package("gpytorch==1.4.2", "gpytorch"),
    """
import torch
from gpytorch import kernels, likelihoods, priors

gamma = priors.GammaPrior(3.0, 2.0)

def with_named_prior(kernel):
    kernel.register_prior("scale_prior", gamma, "lengthscale")
    return kernel
""",
    {
        name: (
            build,
            "[(name, prior.log_prob(read(owner)), write(owner, torch.tensor(2.5)) and None, "
            "read(owner)) for name, owner, prior, read, write in it.named_priors()]",
        )
        for name, build in {
            "scaled_rbf": "kernels.ScaleKernel(kernels.RBFKernel(lengthscale_prior=gamma), gamma)",
            "periodic": "kernels.PeriodicKernel(period_length_prior=gamma)",
            "gaussian_likelihood": "likelihoods.GaussianLikelihood(noise_prior=gamma)",
            "named_prior": "with_named_prior(kernels.RBFKernel())",
        }.items()
    },
)

NFLOWS = Probes(
    Package(
        "nflows==0.14",
        "nflows",
        "matplotlib==3.10.0 contourpy==1.3.1 cycler==0.12.1 fonttools==4.55.3 kiwisolver==1.4.8 "
        f"pyparsing==3.2.1 {_IMAGE_TOOLS}",
    ),
    "from torch import randn; from nflows import distributions",
    {
        "conditional_normal": (
            "distributions.ConditionalDiagonalNormal([3])",
            "it.log_prob(randn(2, 3), randn(2, 6))",
        ),
        "conditional_bernoulli": (
            "distributions.ConditionalIndependentBernoulli([3])",
            "it.sample(4, randn(2, 3))",
        ),
    },
)

_TRANSLATE = "it.translation_table['chat']['cat'], it.translation_table['?']['?']"
NLTK = Probes(
    Package("nltk==3.8.1", "nltk", f"{_TEXT_TOOLS} click==8.1.8"),
    """
import nltk
from nltk.metrics import AnnotationTask, presence
from nltk.translate import AlignedSent, IBMModel1, IBMModel3

def bitext():
    return [AlignedSent(["le", "chat"], ["the", "cat"]), AlignedSent(["un", "chat"], ["a", "cat"])]
""",
    {
        "ibm_model1": ("IBMModel1(bitext(), 3)", _TRANSLATE),
        "ibm_model3": ("IBMModel3(bitext(), 2)", f"{_TRANSLATE}, it.fertility_table[7]['?']"),
        "dependency_graph": (
            r"nltk.DependencyGraph('cats N 2\nsleep V 0')",
            "str(it.tree()), it.nodes[7]['head']",
        ),
        "concordance": ("nltk.ConcordanceIndex(list('banana'))", "it.offsets('n')"),
        "hmm_tagger": (
            "nltk.HiddenMarkovModelTrainer().train_supervised([[('cats', 'N'), ('nap', 'V')]])",
            "it.tag(['cats', 'nap'])",
        ),
        "lazy_zip": ("nltk.LazyZip('abc', range(3))", "list(it)"),
        "annotation_task": (
            "AnnotationTask([(coder, item, frozenset(coder + item)) for coder in 'ab' "
            "for item in 'ac'], presence('a'))",
            "it.avg_Ao()",
        ),
    },
)

SCIKIT_LEGO = Probes(
    Package("scikit-lego==0.7.4", "sklego"),
    """
import numpy
from sklearn import linear_model, model_selection
from sklego import metrics

x = numpy.array([[row % 2, row % 5] for row in range(20)])
y = x[:, 1] > 1
""",
    {
        name: (
            "model_selection.GridSearchCV(linear_model.LogisticRegression(), {'C': [0.5, 5]}, "
            f"cv=2, scoring=metrics.{scorer}(0)).fit(x, y)",
            "it.best_params_, it.score(x[3:], y[3:])",
        )
        for name, scorer in {
            "correlation_search": "correlation_score",
            "fairness_search": "p_percent_score",
        }.items()
    },
)

SNNTORCH = Probes(
    Package("snntorch==0.6.4", "snntorch"),
    """
import torch
from snntorch import Leaky, surrogate
from snntorch.functional import probe, quant

def fire(neuron):
    current = (2 * torch.rand(5)).requires_grad_()
    spikes, potential = neuron(current, torch.rand(5))
    return spikes, potential, torch.autograd.grad(spikes.sum(), current)
""",
    {
        "fast_sigmoid": ("Leaky(0.8, spike_grad=surrogate.fast_sigmoid(5))", "fire(it)"),
        "atan": ("Leaky(0.8, spike_grad=surrogate.atan(4.0))", "fire(it)"),
        "state_quant": ("Leaky(0.8, state_quant=quant.state_quant(4))", "fire(it)"),
        "monitored_net": (
            "(net := torch.nn.Sequential(torch.nn.Linear(3, 2))), "
            "probe.OutputMonitor(net, torch.nn.Linear)",
            "it[0](torch.rand(3)), it[1].disable(), it[0](torch.rand(3)), it[1].records",
        ),
    },
)

TORCHSDE = Probes(
    Package("torchsde==0.2.6", "torchsde", "trampoline==0.1.2"),
    "import torch, torchsde",
    {
        "interval": ("torchsde.BrownianInterval(size=(3,), entropy=7)", "it(0.2345, 0.75)"),
        "tree": (
            "torchsde.BrownianTree(0.0, torch.ones(3), entropy=7, tol=0.01)",
            "it(0.2345, 0.75)",
        ),
    },
)

VIT_PYTORCH = Probes(
    Package("vit-pytorch==0.16.13", "vit_pytorch", _EINOPS),
    "import torch; from vit_pytorch.levit import LeViT",
    {
        "levit": (
            "LeViT(image_size=64, num_classes=2, dim=4, depth=1, heads=1, mlp_mult=2).eval()",
            "it(torch.rand(1, 3, 64, 64))",
        ),
    },
)

X_TRANSFORMERS = Probes(
    Package("x-transformers==1.19.1", "x_transformers", f"{_EINOPS} packaging==24.2"),
    """
import torch
from x_transformers import AutoregressiveWrapper, Decoder, TransformerWrapper

text = torch.arange(5)[None]

def tied():
    layers = Decoder(dim=4, depth=1, heads=2)
    return TransformerWrapper(num_tokens=7, max_seq_len=9, tie_embedding=True, attn_layers=layers)
""",
    {
        "tied_decoder": ("tied()", "it(text), it.token_emb.emb.weight.data.add_(1), it(text)"),
        "generating_wrapper": (
            "AutoregressiveWrapper(tied())",
            "it(text), it.generate(text, 2, filter_thres=0.1)",
        ),
    },
)
