"""The pass after Cadence's own pipeline, compared on its reference kernels."""

import pytest
import torch
import yaml
from torch import nn

from bench.lowering import cadence, overhead
from bench.lowering.harness import assert_same_outputs
from tautomer.executorch import EGraphPass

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


def test_every_new_operator_has_a_kernel(lowered):
    _, stock, ours = lowered
    before, after = (
        {
            str(node.target.to_out_variant()).removeprefix("aten.").replace("cadence.", "cadence::")
            for node in each.exported_program().graph.nodes
            if hasattr(node.target, "to_out_variant")
        }
        for each in (stock, ours)
    )
    listed = yaml.safe_load(cadence.KERNEL_LIST.read_text())
    kernels = {row.get("op", row.get("func")).partition("(")[0] for row in listed}
    assert "cadence::requantize.per_tensor_out" in after - before
    assert after - before <= kernels


def test_the_result_is_serialized_with_cadences_memory_planner(lowered):
    mode, _, ours = lowered
    assert all("spec" in node.meta for node in ours.exported_program().graph.nodes if node.users)
    assert cadence.to_pte(ours, mode)[4:6] == b"ET"
