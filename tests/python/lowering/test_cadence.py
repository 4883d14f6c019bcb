"""The pass after Cadence's own pipeline, compared on its reference kernels."""

import copy
from pathlib import Path

import pytest
import torch
import yaml
from torch import nn

import tautomer
from bench.lowering import cadence, overhead
from bench.lowering.harness import assert_same_outputs
from tautomer._fx.cadence import CadenceDialect
from tautomer._fx.module import dialect_of
from tautomer._optimizer import Optimizer
from tautomer.executorch import EGraphPass

PROFILE = Path(__file__).parents[3] / "backends/cadence/profile.toml"
INPUTS = [(torch.randn(1, 4, 64, generator=torch.Generator().manual_seed(s)),) for s in range(3)]


class Network(nn.Module):
    """Has a relu, a relu6 and a slice that the stock passes leave in the wrong layout or type.

    Its convolutions are 1-D because `CompileMode.SIZE` fails on 2-D ones in ExecuTorch 1.5.1.
    """

    def __init__(self):
        super().__init__()
        self.first = nn.Conv1d(4, 16, 3, padding=1)
        self.second = nn.Conv1d(16, 16, 1)
        self.linear = nn.Linear(8, 8)

    def forward(self, x):
        y = self.second(nn.functional.relu6(self.first(x))).relu()
        query, key = y.transpose(1, 2).chunk(2, dim=2)
        return self.linear(query) @ key.transpose(1, 2)


@pytest.fixture(scope="module", params=[cadence.CompileMode.DEFAULT, cadence.CompileMode.SIZE])
def lowered(request, edge):
    stock = cadence.apply_exir_ops_passes(request.param, edge)
    return request.param, stock, stock.transform([EGraphPass("cadence")])


@pytest.fixture(scope="module")
def edge():
    torch.manual_seed(0)
    return cadence.to_edge(Network(), INPUTS[0])


def test_less_is_moved_and_the_outputs_are_identical(lowered):
    _, stock, ours = lowered
    before, after = (overhead.count(each.exported_program()) for each in (stock, ours))
    assert after["permute"] < before["permute"]
    assert after["dequantize"] < before["dequantize"]
    assert_same_outputs(cadence.runner(stock), cadence.runner(ours), INPUTS)


def test_a_caller_may_give_codes_channels_last():
    torch.manual_seed(0)
    program = cadence.compiler.quantize_pt2(Network(), INPUTS[0])
    result = tautomer.optimize(program, "cadence", inputs_as={"x": "nhwc,int8"})
    stock, ours = (
        cadence.lower(each).transform([EGraphPass("cadence")]) for each in (program, result.program)
    )
    (port,) = result.report.inputs
    codes = (torch.round(INPUTS[0][0].mT / port.scale) + port.zero_point).clamp(-128, 127)
    actual = cadence.runner(ours)(codes.to(torch.int8).contiguous())
    torch.testing.assert_close(actual, cadence.runner(stock)(*INPUTS[0]), rtol=0, atol=0)
    before, after = overhead.totals(*(overhead.count(x.exported_program()) for x in (stock, ours)))
    assert after < before


def kernels_of(edge):
    return {
        str(node.target.to_out_variant()).removeprefix("aten.").replace("cadence.", "cadence::")
        for node in edge.exported_program().graph.nodes
        if hasattr(node.target, "to_out_variant")
    }


def test_every_new_operator_has_a_kernel(lowered):
    _, stock, ours = lowered
    before, after = kernels_of(stock), kernels_of(ours)
    listed = yaml.safe_load(cadence.KERNEL_LIST.read_text())
    kernels = {row.get("op", row.get("func")).partition("(")[0] for row in listed}
    assert "cadence::requantize.per_tensor_out" in after - before
    assert after - before <= kernels


def test_the_result_is_serialized_with_cadences_memory_planner(lowered):
    mode, _, ours = lowered
    assert all("spec" in node.meta for node in ours.exported_program().graph.nodes if node.users)
    lowered = cadence.to_executorch(copy.deepcopy(ours), mode)
    assert lowered.buffer[4:6] == b"ET"
    assert_same_outputs(
        cadence.runner(ours), cadence.PlannedMemory(lowered.exported_program()), INPUTS
    )


def check(model, quantizer):
    """Returns the permute bytes of the stock lowering and of ours, whose outputs are identical."""
    edge = cadence.to_edge(model, INPUTS[0], quantizer)
    stock = cadence.apply_exir_ops_passes(cadence.CompileMode.DEFAULT, edge)
    ours = stock.transform([EGraphPass("cadence")])
    assert_same_outputs(cadence.runner(stock), cadence.runner(ours), INPUTS)
    return [overhead.count(each.exported_program())["permute"] for each in (stock, ours)]


def test_layouts_pass_through_the_quantized_layer_norm_and_add():
    class Normalized(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(8)

        def forward(self, x):
            y = x.view(4, 8, 8).transpose(0, 1)
            return (self.norm(y) + y).transpose(0, 1)

    # Only after `bench.lowering.cadence` can Cadence's modules be imported on every Python.
    from executorch.backends.cadence.aot.quantizer import patterns, quantizer

    parts = [
        quantizer.CadenceAtenQuantizer(pattern, quantizer.qconfig_A8W8)
        for pattern in (patterns.LayerNormPattern(), patterns.AddPattern())
    ]
    before, after = check(Normalized(), quantizer.CadenceQuantizer(parts))
    assert before > 0 == after


def test_a_quantized_matmul_is_never_left_to_broadcast():
    class Shared(nn.Module):
        def forward(self, x):
            y = x.view(4, 8, 8).transpose(1, 2).sigmoid().transpose(1, 2)
            return torch.bmm(y, y[:1].expand(4, 8, 8))

    before, after = check(Shared(), None)
    assert after <= before


@pytest.mark.parametrize("backend", ["cadence", PROFILE], ids=["by name", "by path"])
def test_a_float_graph_gets_no_operator_that_the_passes_have_removed(backend):
    class Floats(nn.Module):
        def forward(self, x):
            y = x.view(4, 8, 8).permute(2, 0, 1)
            return (y.softmax(0).sigmoid() * y).permute(1, 2, 0).unsqueeze(0)

    edge = cadence.compiler.export_to_edge(Floats(), INPUTS[0])
    stock = cadence.apply_exir_ops_passes(cadence.CompileMode.DEFAULT, edge)
    dialect = dialect_of(stock.exported_program().graph_module, Optimizer(backend, {}).lowering)
    assert isinstance(dialect, CadenceDialect)
    ours = stock.transform([EGraphPass(backend)])
    assert overhead.count(ours.exported_program())["permute"] == 0
    assert kernels_of(ours) <= kernels_of(stock)
    assert_same_outputs(cadence.runner(stock), cadence.runner(ours), INPUTS, tolerance=1e-6)
