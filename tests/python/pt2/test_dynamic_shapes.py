"""Symbolic sizes survive, and the graph is optimized through them."""

import pytest
import torch
import torch.nn.functional as F
from pt2_support import Function, check, permutes, randn
from torch.export import Dim

BOTH_FORMS = pytest.mark.parametrize("form", ["aten", "core"])
BATCH = Dim("batch", max=64)
LENGTH = Dim("length", max=64)


def at(*shapes):
    return [(randn(*shape),) for shape in shapes]


@BOTH_FORMS
def test_batch_and_length(form):
    def f(x):
        batch, length, _ = x.shape
        heads = x.view(batch, length, 2, 4).transpose(1, 2).contiguous().tanh()
        return heads.transpose(1, 2).reshape(batch, length, 8)

    others = at((1, 1, 8), (4, 2, 8), (2, 4, 8), (7, 9, 8))
    dynamic = [{0: BATCH, 1: LENGTH}]
    results = check(f, randn(3, 5, 8), form=form, dynamic=dynamic, other_inputs=others)
    assert not permutes(results["portable"])
    ranges = [list(program.range_constraints.values()) for program in results.values()]
    assert ranges[0] and all(other == ranges[0] for other in ranges)


@BOTH_FORMS
def test_image_size_behind_a_strided_convolution(form):
    def f(x, w, scale):
        y = F.conv2d(x, w, stride=2, padding=1)
        tokens = y.flatten(2).transpose(1, 2) * scale
        return F.avg_pool2d(tokens.relu().transpose(1, 2).reshape(y.shape), 2)

    model = Function(f, w=randn(4, 3, 3, 3), scale=randn(4))
    dynamic = [{2: Dim.DYNAMIC, 3: Dim.DYNAMIC}]
    others = at((1, 3, 9, 14), (1, 3, 8, 8))
    results = check(model, randn(1, 3, 12, 10), form=form, dynamic=dynamic, other_inputs=others)
    assert not permutes(results["portable"])


def test_sizes_that_are_multiples():
    def f(x):
        _, height, width = x.shape
        windows = x.view(3, height // 2, 2, width // 2, 2).permute(1, 3, 2, 4, 0).contiguous()
        return windows.sin().permute(4, 0, 2, 1, 3).reshape(3, height, width)

    dynamic = [{1: 2 * Dim("h", min=2, max=32), 2: 2 * Dim("w", min=2, max=32)}]
    others = at((3, 4, 4), (3, 10, 6))
    results = check(f, randn(3, 6, 8), dynamic=dynamic, other_inputs=others)
    assert not permutes(results["portable"])


@BOTH_FORMS
def test_sums_and_differences_of_sizes(form):
    def f(past, new):
        keys = torch.cat([past.transpose(0, 1), new.transpose(0, 1)], dim=1).sin()
        length = keys.shape[1]
        steps = torch.arange(length) / length
        return (keys + steps).t()[1:-1], keys[:, -1], keys.reshape(2, 2 * length), 2 * length

    dynamic = [{0: Dim.DYNAMIC}, {0: Dim.DYNAMIC}]
    others = [(randn(2, 4), randn(7, 4)), (randn(4, 4), randn(4, 4))]
    check(f, randn(5, 4), randn(3, 4), form=form, dynamic=dynamic, other_inputs=others)


def test_a_slice_that_is_whole_only_in_the_example():
    def f(x, table):
        return (x.t() + table[:, : x.shape[0]]).t().sin()

    dynamic = [{0: Dim("rows", min=2, max=7)}]
    check(Function(f, table=randn(3, 8)), randn(7, 3), dynamic=dynamic, other_inputs=at((2, 3)))


@BOTH_FORMS
def test_a_size_as_an_argument(form):
    def f(x, count):
        return x.t().sin().t().unsqueeze(0).expand(count, -1, -1).permute(2, 0, 1) * count

    others = [(randn(2, 3), 7)]
    check(f, randn(2, 3), 4, form=form, dynamic=[None, Dim.DYNAMIC], other_inputs=others)


def test_a_size_out_of_range_is_still_refused():
    results = check(lambda x: x.t().sin().t(), randn(3, 4), dynamic=[{0: BATCH}])
    with pytest.raises((AssertionError, RuntimeError), match="64"):
        results["portable"].module()(randn(65, 4))
