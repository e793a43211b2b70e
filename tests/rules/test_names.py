"""What a moved function is called. Its name goes into pickles, and a reviewer has to accept it."""

import ast
import textwrap

import pytest

import picklefix

NET = """
import json
import torch
from torch import nn

class Tagger(nn.Module):
    def __init__(self, kind, gain: float):
        super().__init__()
{}
"""
CASES = {
    "_convert_to_rgb": "self.prepare = [lambda x: x.convert('RGB') if x.alpha else x]",
    "_json_loads": "self.transform = lambda line: json.loads(line)",
    "_to_list": "self.fn = lambda x: x.tolist()",
    "_first_output": "self.loss = lambda outputs, labels: outputs[0]",
    "_apply_function": "self.step = lambda x, f: f(x)",
    "_to_float32": "self.fn = lambda x: x.astype('float32')",
    "_rescale": "self.fn = lambda x: x * 2 - 1",
    "_standardize": "mean = gain / 2\nself.fn = lambda x: (x - mean) / gain",
    "_scaled_tanh": "self.fn = lambda x: gain * torch.tanh(x)",
    "_constant": "self.fn = lambda: gain",
    "_always_one": "self.weigh = lambda step: 1.0",
    "_tagger_cond": "self.cond = lambda row: row['retry'] or row['skip']",
    "_exp_kernel": "if kind == 'exp':\n    self.kernel = lambda x: torch.exp(-x)",
    "_clamp": "if kind == 'hard':\n    self.squash = lambda x: x.clamp(0, 1)",
    "_scale_squash": "if kind.startswith('scale'):\n    self.squash = lambda x: 2 * x - 1",
    "_l1_penalty": """
        if kind == 'l1':
            penalty = lambda w: w.abs().sum()
        else:
            penalty = torch.square
        self.extra = penalty
    """,
    "_tagger_loss": "def loss(x, y):\n    return (x - y).sum()\nself.criterion = loss",
    "_one_minus": "self.a_t = lambda t: 1 - t",
    "_default_reader_fn": "self.reader_fn = kind or (lambda row: [row['a'], row['b']])",
    "_default_loader": "self.loader = kind if kind is not None else lambda p: (p / 'x', p / 'y')",
    "_loader": "self.loader = (lambda p: (p / 'x', p / 'y')) if kind is not None else kind",
    "_apply_scorer": "scorer = kind\nself.scorer = lambda row: scorer(row['x']) + 1",
    "_flip": "self.trans = [lambda image, label: (image.flip(1), label)]",
    "_constant_schedule": "self.schedule = lambda step: gain",
    "_sigmoid": "self.fn = lambda x: 1 / (1 + torch.exp(-x))",
    "_pad": "self.steps = [lambda x: torch.pad(x.unsqueeze(0), (4, 4)).data.squeeze()]",
    "_squeeze": "self.steps = [lambda x: x.squeeze()]",
    "_gain_fn": "self.gain = lambda step: gain * (1 - torch.exp(-step))",
    "_always_minus_one": "self.missing = lambda: -1",
    "_get_size_so_far": "self.key = lambda size_so_far, count: size_so_far",
    "_cosine_distance": "self.fn = lambda x, y: 1.0 - torch.cosine_similarity(x, y)",
    "_if_else": "self.fn = lambda t, c, f: t if c else f",
    "_check_num_wires": "self.fn = lambda num_wires: num_wires > 2",
    "_save_tuner": "self.fn = lambda tuner: tuner.save()",
    "_make_gelu": "self.fn = lambda **options: nn.GELU(**options)",
    "_set_levels_hook": "self.register_forward_pre_hook(lambda module, _: module.set_levels())",
    "_warmup": "self.warmup = lambda step: min((step + 1) / 100, 1.0)",
    "_theta_from_arc": "def f(s):\n    return s / 2\nself.theta_from_arc = f",
    "_smooth": "def smooth(x):\n    return x / 2\nself.post = smooth",
}


@pytest.mark.parametrize("name", CASES)
def test_name(name):
    source = NET.format(textwrap.indent(textwrap.dedent(CASES[name]), " " * 8))

    fixed = picklefix.fix_source(source)

    assert [n.name for n in ast.parse(fixed).body if isinstance(n, ast.FunctionDef)] == [name]


def names_in(source):
    fixed = ast.parse(picklefix.fix_source(source))
    return [n.name for n in ast.walk(fixed) if isinstance(n, ast.FunctionDef) and n.name[1] != "_"]


def test_the_plain_identity_gets_that_name_wherever_it_stands():
    body = "        self.wrap = lambda x, **options: x\n        self.post = lambda x: x"
    assert names_in(NET.format(body)) == ["_first_argument", "_identity"]


def test_namesakes_in_one_method_of_many_classes_are_named_after_the_class():
    template = """
class {}Loss(nn.Module):
    def create_torch_loss(self):
        def loss(x, y):
            return {}
        self.fn = loss
"""
    source = (
        "from torch import nn\n" + template.format("L1", "x - y") + template.format("Dot", "x @ y")
    )
    assert {"_l1_loss", "_dot_loss"} < {*names_in(source)}


def test_rival_defs_that_become_methods_are_told_apart_by_their_branch():
    body = """
        if self.linear:
            def ramp(t):
                return t * self.top
        elif self.cubic:
            def ramp(t):
                return t**3 * self.top
        self.ramp = ramp"""
    assert names_in(NET.format(body)) == ["_tagger_linear_ramp", "_tagger_cubic_ramp"]


def test_a_factory_of_one_word_lends_it_to_a_def_called_init():
    source = """
import pickle

def make_env(seed: int):
    def _init():
        return {"seed": seed}
    return _init

pickle.dumps(make_env(1))
"""
    assert "partial(_init_env, seed)" in picklefix.fix_source(source)
