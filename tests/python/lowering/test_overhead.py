"""The measure that the benchmarks report."""

import pytest
import torch
from torch import nn

from bench.lowering import harness, overhead


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, 2))
        self.state = nn.Buffer(torch.zeros(3, 2))

    def forward(self, x):
        self.state.add_(1)
        y = x.view(3, 2).t() * self.weight.t() + self.state.t()
        return torch.cat(y.to(torch.int8).split([1, 2], dim=1), dim=1)


def test_only_movement_of_varying_data_counts():
    program = torch.export.export(Mixed(), (torch.randn(6),)).run_decompositions()
    assert overhead.count(program) == {"permute": 48, "cast": 6, "slice": 6, "cat": 6}


def test_a_respelt_permute_gains_nothing():
    stock = {"permute": 100, "gather": 30}
    assert overhead.totals(stock, {"gather": 130}) == (100, 100)
    assert overhead.totals(stock, {"shuffle": 100}) == (100, 100)
    assert overhead.totals(stock, {"permute": 40}) == (100, 40)


def test_a_comparison_fails_on_other_outputs_and_on_constant_ones():
    inputs = [(torch.zeros(2),), (torch.ones(2),)]
    harness.assert_same_outputs(torch.neg, torch.neg, inputs)
    with pytest.raises(AssertionError):
        harness.assert_same_outputs(torch.neg, torch.abs, inputs, tolerance=1e-5)
    with pytest.raises(AssertionError, match="do not depend"):
        harness.assert_same_outputs(torch.ones_like, torch.ones_like, inputs)
