"""What we hand to Qualcomm's and Cadence's own passes. Each README.md in `backends/` says why.

Every case is right under the stock lowering as it is written, because movement that cancels keeps
two of its nodes apart. Each stays right once that movement has gone.
"""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import tautomer
from bench.lowering import cadence
from bench.lowering.qnn import emulator, pipeline
from tautomer.executorch import EGraphPass

X = torch.randn(2, 4, 4, 4, generator=torch.Generator().manual_seed(0))
quantized = torch.ops.quantized_decomposed


def apart(x):
    """`x` again, by way of movement that no stock pass removes."""
    turned = x.transpose(0, -1).reshape(-1, 2).t()
    return turned.t().reshape(x.transpose(0, -1).shape).transpose(0, -1)


def q(x, scale):
    return quantized.quantize_per_tensor(x, scale, 128, 0, 255, torch.uint8)


def dq(x, scale):
    return quantized.dequantize_per_tensor(x, scale, 128, 0, 255, torch.uint8)


def fq(x, scale):
    return dq(q(x, scale), scale)


class Cases(nn.Module):
    def __init__(self, cases):
        super().__init__()
        torch.manual_seed(0)
        self.cases = list(cases)
        self.convs = nn.ModuleList(nn.Conv2d(4, 4, 1) for _ in self.cases)
        for name, shape in {"vector": [4], "matrix": [4, 4], "image": [1, 4, 4, 4]}.items():
            setattr(self, name, nn.Parameter(torch.randn(shape)))

    def forward(self, x):
        return [case(self, conv, x) for case, conv in zip(self.cases, self.convs, strict=True)]


def rms_norm(m, conv, x):
    y = x.permute(0, 2, 3, 1)
    return (m.vector * (y * (y.pow(2).mean(-1, True) + 1e-3).rsqrt())).permute(0, 3, 1, 2)


QUALCOMM = {
    "bmm": lambda m, conv, x: torch.bmm(apart(x[0].softmax(1)), x[1]),
    "broadcast": lambda m, conv, x: torch.maximum(apart(conv(x)), m.vector),
    "amin": lambda m, conv, x: apart(conv(x)).amin(3) @ m.matrix,
    "repeat": lambda m, conv, x: apart(conv(x)).repeat(1, 2, 1, 1),
    "constant": lambda m, conv, x: (apart(conv(x)) + m.image).softmax(-1) @ (x - m.image),
    "prelu": lambda m, conv, x: (
        F.prelu(x.permute(0, 2, 3, 1).reshape(-1, 4), m.vector).view(2, 4, 4, 4).permute(0, 3, 1, 2)
    ),
    "select": lambda m, conv, x: x * x.flatten().neg()[5:6].view(()),
    "rms_norm": rms_norm,
}
QUALCOMM_QUANTIZED = {
    "two grids": lambda m, conv, x: fq(fq(apart(y := x.neg()), 0.5) + fq(apart(y), 0.03), 0.05),
    "requantize": lambda m, conv, x: fq(fq(apart(fq(x.sigmoid(), 1 / 128)), 0.25).neg(), 0.01),
}
CADENCE = {
    "alpha": lambda m, conv, x: torch.add(apart(x[0, 0] @ x[0, 1]), x[1, 0], alpha=2).neg(),
    "bias": lambda m, conv, x: (apart((x[0, 0] @ x[0, 2]).view(4, 4, 1)) + x[1, 1, 0]).neg(),
    "round trip": lambda m, conv, x: dq(apart(q(x, 0.5)), 0.5).neg(),
}


def on_qualcomm(program):
    lowered = pipeline.lower(program.module(), (X,), fp16=True)
    return emulator.Program(lowered.exported_program())(X)


def on_cadence(program):
    return cadence.runner(cadence.lower(program))(X)


@pytest.mark.parametrize(
    ("backend", "cases", "run"),
    [
        ("qnn", QUALCOMM, on_qualcomm),
        ("qnn", QUALCOMM_QUANTIZED, on_qualcomm),
        ("cadence", CADENCE, on_cadence),
    ],
)
def test_the_stock_passes_lower_an_optimized_program_rightly(backend, cases, run):
    model = Cases(cases.values())
    result = tautomer.optimize(torch.export.export(model, (X,)), backend)
    assert result.report.cost_after < result.report.cost_before
    got, want = (dict(zip(cases, each, strict=True)) for each in (run(result.program), model(X)))
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)


def test_cadences_planner_overlaps_no_output_with_a_buffer_that_is_overwritten():
    class Stream(nn.Module):
        def __init__(self):
            super().__init__()
            self.state = nn.Buffer(torch.zeros(4, 4, 4))

        def forward(self, x):
            old = apart(self.state)[:2].clone()
            self.state.copy_(x[0])
            return old

    stock = cadence.lower(torch.export.export(Stream(), (X,)))
    ours = cadence.to_executorch(stock.transform([EGraphPass("cadence")]))
    (old,) = cadence.PlannedMemory(ours.exported_program())(X)
    assert torch.equal(old, torch.zeros(2, 4, 4))
