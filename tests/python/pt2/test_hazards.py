"""Graphs on which other optimizers have gone wrong, through `.pt2` under every profile."""

import pytest
import torch
import torch.nn.functional as F
from pt2_support import (
    Function,
    calls,
    check,
    check_program,
    codes,
    dq,
    permutes,
    q,
    quantized,
    randn,
)

SCALES = torch.tensor([0.1, 0.2, 0.4])
ZERO_POINTS = torch.tensor([3, -7, 0])
PER_CHANNEL = ("quantize_per_channel", "dequantize_per_channel")


def q_channels(x, axis, scales, zeros):
    return quantized.quantize_per_channel(x, scales, zeros, axis, -128, 127, torch.int8)


def dq_channels(x, axis, scales, zeros):
    return quantized.dequantize_per_channel(x, scales, zeros, axis, -128, 127, torch.int8)


def random_codes(*shape):
    return (60 * randn(*shape)).clamp(-128, 127).to(torch.int8)


def inverse(dims):
    return [dims.index(axis) for axis in range(len(dims))]


@pytest.mark.parametrize(
    ("shape", "dims"), [((2, 3, 3), (0, 2, 1)), ((3, 3, 3), (1, 2, 0)), ((2, 5, 3), (1, 2, 0))]
)
def test_per_channel_axis_follows_its_permute(shape, dims):
    def f(x, **parameters):
        y = dq_channels(q_channels(x.permute(dims), 1, **parameters), 1, **parameters)
        return y.permute(inverse(dims)).contiguous()

    results = check(Function(f, scales=SCALES, zeros=ZERO_POINTS), randn(*shape))
    assert not permutes(results["portable"])
    assert [node.args[3] for node in calls(results["portable"], *PER_CHANNEL)] == [2, 2]


@pytest.mark.parametrize("shape", [(2, 3, 4), (3, 3, 3)])
def test_permute_moves_above_a_per_channel_dequantize(shape):
    def f(x, **parameters):
        return dq_channels(x, 1, **parameters).permute(2, 0, 1).contiguous()

    program = check(Function(f, scales=SCALES, zeros=ZERO_POINTS), random_codes(*shape))["portable"]
    assert [node.meta["val"].dtype for node in permutes(program)] == [torch.int8]
    assert [node.args[3] for node in calls(program, *PER_CHANNEL)] == [2]


def test_negation_stays_below_a_dequantize():
    check(lambda x: -dq(x, 0.5).reshape(2, 1), codes(-7, -128), gives=[[3.5], [64.0]])


def test_scales_given_as_tensors_keep_their_shape():
    def f(x, fine, coarse, zero):
        for scale in (fine, coarse):
            x = quantized.quantize_per_tensor.tensor(x, scale, zero, -128, 127, torch.int8)
            x = quantized.dequantize_per_tensor.tensor(x, scale, zero, -128, 127, torch.int8)
        return q(F.avg_pool2d(x, 2), 0.2)

    scales = {"fine": torch.tensor(0.1), "coarse": torch.tensor(0.2), "zero": torch.tensor(0)}
    for program in check(Function(f, **scales), randn(1, 2, 4, 4)).values():
        assert {node.args[1].meta["val"].shape for node in calls(program)[:4]} == {()}


def test_two_roundings_both_happen():
    x = torch.tensor([0.4, 1.3, -2.6, 20])
    check(lambda x: dq(q(dq(q(x, 1.0), 1.0), 0.1), 0.1), x, gives=[0, 1, -3, 12.7])


def test_linear_resize_stays_in_floats():
    def f(x):
        return q(F.interpolate(dq(x, 1.0).view(1, 1, 2), scale_factor=2, mode="linear"), 1.0)

    check(f, codes(0, 5), gives=codes(0, 1, 4, 5).view(1, 1, 4))


def test_relu_before_a_signed_quantize_stays():
    check(lambda x: q(x.relu(), 0.1), torch.tensor([-1.0, 1.0]), gives=codes(0, 10))


def test_integer_pad_uses_the_zero_point():
    check(
        lambda x: q(F.pad(dq(x, 0.1, -10), (1, 1)), 0.1, -10),
        codes(5, 20),
        gives=codes(-10, 5, 20, -10),
    )


def test_a_scale_that_broadcasts_is_not_folded():
    x = torch.tensor([[1.0, 2, 3, 4]])
    check(lambda x: q(x * torch.full([3, 4], 2.0), 0.5), x, gives=codes(4, 8, 12, 16).repeat(3, 1))


def test_zero_pad_is_not_the_pad_of_a_max_pool():
    expected = torch.zeros(1, 1, 3, 3)
    expected[..., 1, 1] = -1
    check(lambda x: F.max_pool2d(F.pad(x, [1] * 4), 2, 1), -torch.ones(1, 1, 2, 2), gives=expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"dtype": torch.uint8}, torch.tensor([0, 0, 100], dtype=torch.uint8)),
        ({"limits": (-8, 7)}, codes(-8, -5, 7)),
    ],
)
def test_equal_parameters_do_not_cancel_across_ranges(options, expected):
    check(lambda x: q(dq(x, 0.1), 0.1, **options), codes(-128, -5, 100), gives=expected)


@pytest.mark.parametrize("shape", [(3, 5, 2), (3, 3, 3)])
def test_constant_of_lower_rank_is_permuted(shape):
    def f(x, c):
        return (x.permute(0, 3, 1, 2) + c).permute(0, 2, 3, 1)

    model = Function(f, c=randn(shape[2], *shape[:2]))
    assert not permutes(check(model, randn(1, *shape))["portable"])


@pytest.mark.parametrize("shape", [(2, 3, 4), (3, 3, 3)])
def test_operands_keep_their_order(shape):
    def f(s, x):
        return (s - x.permute(1, 2, 0)).permute(2, 0, 1)

    assert not permutes(check(f, randn(1), randn(*shape))["portable"])


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (3, 3, 3, 3)])
def test_reduction_that_drops_its_axis(shape):
    program = check(lambda x: x.permute(0, 3, 1, 2).amax(2).contiguous(), randn(*shape))["portable"]
    assert [node.meta["val"].numel() for node in permutes(program)] == [
        shape[0] * shape[2] * shape[3]
    ]


@pytest.mark.parametrize("form", ["aten", "core"])
@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (3, 3, 3, 3)])
def test_stack_of_convolutions_keeps_its_element_order(shape, form):
    def f(x, v, w):
        x = x.permute(0, 3, 1, 2)
        return torch.stack([F.conv2d(x, v), F.conv2d(x, w)], dim=1).flatten(1)

    weight = randn(3, shape[3], 1, 1)
    check(Function(f, v=weight, w=weight.cos()), randn(*shape), form=form)


@pytest.mark.parametrize(
    ("first", "second"), [((0, -1, -2), (0, 2, 1)), ((-1, 0, -2), (1, -1, -3))]
)
def test_negative_axes(first, second):
    results = check(lambda x: x.permute(first).permute(second).exp(), randn(3, 3, 3))
    assert not permutes(results["portable"])


@pytest.mark.parametrize("dims", [(1, 0, 2), (2, 0, 1)])
def test_softmax_axis_follows_its_permute(dims):
    results = check(lambda x: x.permute(dims).softmax(1).permute(inverse(dims)), randn(3, 3, 3))
    assert all(len(calls(program, "softmax")) == 1 for program in results.values())


def test_a_merged_view_comes_after_its_size():
    def f(x):
        flat = x.view(x.shape[0], 24)
        return flat.view(4 * flat.shape[0], 6).exp()

    dynamic = [{0: torch.export.Dim("s")}]
    results = check(f, randn(3, 4, 6), dynamic=dynamic, other_inputs=[(randn(5, 4, 6),)])
    assert len(calls(results["portable"], "view", "reshape")) == 1


@pytest.mark.parametrize("form", ["aten", "core"])
def test_matmul_that_broadcasts_or_squares(form):
    inputs = randn(1, 3, 4), randn(5, 4, 2), randn(3, 3, 3)
    check(lambda a, b, x: (a @ b, x @ x, x.mT @ x, x.permute(1, 2, 0) @ x), *inputs, form=form)


@pytest.mark.parametrize("dims", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_prelu_slope_belongs_to_the_channels(dims):
    def f(x, slope):
        return F.prelu(x.permute(dims), slope).permute(inverse(dims))

    check(Function(f, slope=randn(4)), randn(1, 4, 4, 4))


def test_shared_slope_is_expanded_for_each_reader(tmp_path):
    profile = tmp_path / "mine.toml"
    profile.write_text('version = 1\n[[kernel]]\nops = ["prelu"]\nper_channel = true\n')
    model = Function(lambda x, y, s: (F.prelu(x, s), F.prelu(y, s)), s=torch.tensor([0.25]))
    exported = torch.export.export(model, (randn(1, 3, 4, 4), randn(1, 5, 4, 4)))
    program = check_program(exported, backends=["xnnpack", str(profile)])[str(profile)]
    assert [node.args[1].meta["val"].shape for node in calls(program, "prelu")] == [(3,), (5,)]


def test_each_consumer_keeps_its_dequantize_where_the_profile_asks():
    def f(x):
        x = x.permute(1, 0).permute(1, 0)
        return dq(x, 0.1).sin(), dq(x, 0.1).cos()

    results = check(f, random_codes(4, 5))
    assert len(calls(results["xnnpack"], "dequantize_per_tensor")) == 2
    assert len(calls(results["portable"], "dequantize_per_tensor")) == 1


@pytest.mark.parametrize("form", ["aten", "core"])
def test_equal_outputs_stay_distinct(form):
    def f(x):
        y = x.relu()
        return y, y.clone(), x.permute(1, 2, 0).permute(2, 0, 1)

    results = check(f, randn(3, 3, 3), form=form)
    (names,) = {program.graph_signature.user_outputs for program in results.values()}
    assert len(set(names)) == 3


@pytest.mark.parametrize("form", ["aten", "core"])
def test_a_written_buffer_is_no_constant(form):
    def f(x, b):
        y = b.t() + x.t()
        b.copy_(x)
        return y.t()

    x, b = randn(3, 3), randn(3, 3).cos()
    module = check(Function(f, b=b.clone()), x, form=form)["portable"].module()
    torch.testing.assert_close([module(x), module(x)], [b + x, x + x])


@pytest.mark.parametrize("form", ["aten", "core"])
def test_output_keeps_its_dim_order(form):
    x = randn(2, 3, 4, 5)
    results = check(lambda x: x.clone(memory_format=torch.channels_last), x, form=form)
    assert results["portable"].module()(x).is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
@pytest.mark.parametrize("shape", [(1, 4, 5, 3), (3, 3, 3, 3)])
def test_resize_keeps_its_axes(shape, mode):
    def f(x):
        return F.interpolate(x.permute(0, 3, 1, 2), scale_factor=2, mode=mode).permute(0, 2, 3, 1)

    assert len(permutes(check(f, randn(*shape))["portable"])) == 2


@pytest.mark.parametrize("shape", [(2, 3, 4), (3, 3, 3)])
def test_permute_with_several_readers(shape):
    def f(x):
        y = x.permute(1, 2, 0)
        return y.permute(2, 0, 1), y.permute(0, 2, 1), y.relu()

    check(f, randn(*shape))
