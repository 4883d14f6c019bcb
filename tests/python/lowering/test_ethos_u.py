"""Whole lowerings to Arm's back ends. `both` holds each to the stock lowering's bits."""

import pytest
import torch
from arm_modules import both, check_batch
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from torch import nn, randn
from ways_in import Net

from bench.ethos_u import pipeline
from tautomer.executorch import to_edge_transform_and_lower

U85 = EthosUCompileSpec("ethos-u85-256")


def upsampler():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 3, padding=1), nn.PixelShuffle(2), nn.Conv2d(4, 8, 1), nn.SiLU()
    return nn.Sequential(*layers).eval(), (randn(1, 3, 8, 8),)


def test_a_roll_stays_on_the_npu_and_takes_fewer_cycles():
    model = Net(lambda m, x: m.b(m.a(x).roll((2, 3), (1, 2))), a=nn.Linear(8, 8), b=nn.Linear(8, 8))
    stock, ours, _ = both(model, (randn(1, 6, 6, 8),), U85, verify=True)
    assert (len(pipeline.delegates(stock)), len(pipeline.delegates(ours))) == (2, 1)
    assert pipeline.cpu_operators(ours) == 2


def test_a_quantize_to_less_than_its_type_still_clamps_saturated_codes():
    model = Net(lambda m, x: m.b(m.a(x).roll(1, 1)), a=nn.Linear(2, 1, False), b=nn.Linear(1, 1))
    model.a.weight.data = torch.tensor([[1.0, 0]])  # `both` also flips the input, which saturates.
    model.b.weight.data, model.b.bias.data = torch.ones(1, 1), torch.ones(1)
    both(model, (torch.tensor([[[-1.0, -8], [-0.5, -4]]]),), U85, bits=16, exact=True)


def test_a_camera_image_goes_through_vela_with_nothing_on_the_cpu():
    model, inputs = upsampler()
    program, reports = pipeline.quantize(model, [inputs], U85), []
    forms = {"inputs_as": {"input": "nhwc,int8"}, "outputs_as": {0: "nhwc,int8"}}
    edge = pipeline.lower(to_edge_transform_and_lower, program, U85, reports=reports, **forms)

    assert pipeline.cpu_operators(edge) == 0
    assert b"vela_bin_stream" in edge.to_executorch().buffer
    assert [port.type for port in (*reports[0].inputs, *reports[0].outputs)] == [
        "i8[1, 8, 8, 3]",
        "i8[1, 16, 16, 8]",
    ]
    assert reports[0].inputs[0].scale > 0
    (estimate,) = (report.estimate for report in reports if report.estimate)
    assert estimate.cycles_after < estimate.cycles_before
    assert estimate.sram_after <= estimate.sram_before


def test_a_float_partition_loses_transposes():
    model = Net(lambda m, x: m.conv(x).permute(0, 2, 3, 1).reshape(1, 4, -1, 4).mT.relu().mT,
                conv=nn.Conv2d(4, 4, 1))  # fmt: skip
    inputs, spec = (randn(1, 4, 4, 6),), TosaCompileSpec("TOSA-1.0+FP")
    program = torch.export.export(model, inputs)
    edge = pipeline.lower(to_edge_transform_and_lower, program, spec, verify=True)
    assert pipeline.count(pipeline.delegates(edge), "TRANSPOSE") == 1
    torch.testing.assert_close(pipeline.run(edge, inputs, {}), [model(*inputs)])


def test_a_partition_that_no_compiler_judges_gains_no_transpose():
    program = torch.export.export(nn.Conv2d(4, 4, 3, groups=2), (randn(1, 4, 8, 8),))
    edge = pipeline.lower(to_edge_transform_and_lower, program, TosaCompileSpec("TOSA-1.0+FP"))
    assert pipeline.count(pipeline.delegates(edge), "TRANSPOSE") == 2


@pytest.mark.parametrize("number", [1])
def test_random_modules(number):
    modules, changed = check_batch(number)
    assert modules and changed
