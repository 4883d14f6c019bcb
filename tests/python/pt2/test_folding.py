"""Masks, tables and normalized weights are computed once. Each case goes both ways in."""

import pytest
import torch
from pt2_support import Function, check_program, randn

import tautomer
from bench.pt2 import forms
from bench.pt2.compare import Original
from tautomer.executorch import EGraphPass


def targets_left(function, *inputs, form, **buffers):
    program = forms.export(Function(function, **buffers), inputs, form)
    check_program(program, sensitive=True, backends=["portable"])
    live = tautomer.optimize(program, "portable").program
    Original(program, [program.example_inputs]).check_values(live)
    return [str(n.target).split(".")[1] for n in live.graph.nodes if n.op == "call_function"]


@pytest.mark.parametrize("form", ["aten", "core"])
def test_a_mask_and_a_position_table(form):
    def masked(x):
        i = torch.arange(8)
        near = (i[None] <= i[:, None]) & ~(i[None] < i[:, None] - 2)
        table = (i[:, None].float() * torch.arange(0, 4, 0.5).neg().exp()).sin()
        return torch.where(near, x, table)

    assert targets_left(masked, randn(8, 8), form=form) == ["where"]


@pytest.mark.parametrize("form", ["aten", "core"])
def test_a_weight_divided_by_its_norm(form):
    def normalized(x):
        v = torch.arange(1.0, 33.0).view(4, 8)
        return x + v / torch.linalg.vector_norm(v, 2, 1, keepdim=True)

    assert targets_left(normalized, randn(4, 8), form=form) == ["add"]


def test_a_graph_without_a_signature_gains_no_constant():
    program = forms.export(
        Function(lambda x: x.t().t() + torch.arange(3.0)), (randn(3, 3),), "core"
    )
    result = EGraphPass("portable")(program.graph_module).graph_module
    assert not result.graph.find_nodes(op="get_attr")
    assert not result.graph.find_nodes(op="call_function", target=torch.ops.aten.permute.default)
