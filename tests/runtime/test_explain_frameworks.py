"""`explain` on real PyTorch, NumPy and scikit-learn objects."""

import io
import tracemalloc
from multiprocessing.reduction import ForkingPickler

import pytest

from picklefix.runtime.diagnosis import diagnose, explain
from picklefix.runtime.protocol import Protocol

pytestmark = pytest.mark.frameworks


def test_paths_through_modules_are_the_ones_people_type():
    from torch import nn

    def function():
        pass

    def holder():
        module = nn.Linear(1, 1)
        module.func = function
        return module

    net = nn.Module()
    net.head = nn.Sequential(nn.ReLU(), nn.ReLU(), holder())
    net.rest = nn.ModuleDict({"b": nn.ModuleList([holder()])})
    net.weight = nn.Parameter(net.head[2].weight.detach())
    net.weight.note = function
    paths = {culprit.path for culprit in explain(net)}
    assert paths == {".head[2].func", ".rest['b'][0].func", ".weight.note"}
    assert all(eval(f"net{path}", {"net": net}) is function for path in paths)


def test_data_is_not_copied():
    import numpy
    import torch

    data = [torch.zeros(5_000_000), numpy.zeros(5_000_000)]
    tracemalloc.start()
    try:
        assert not explain(data)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_tensors_for_a_worker_are_checked_but_not_moved():
    import torch

    leaf = torch.zeros(3, requires_grad=True)
    (culprit,) = diagnose([leaf, leaf * 2], Protocol(None, ForkingPickler(io.BytesIO())))
    assert culprit.path == "[1]"
    assert "non-leaf" in culprit.reason
    assert not leaf.is_shared()


def test_estimators_and_object_arrays():
    import numpy
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    pipeline = make_pipeline(FunctionTransformer(lambda x: x))
    array = numpy.array([1, pipeline[0].func], dtype=object)
    assert {c.path for c in explain([pipeline, array])} == {"[0].steps[0][1].func", "[1][1]"}
