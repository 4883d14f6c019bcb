"""Every operator of the reference interpreter, and its shape inference, against PyTorch's."""

import re
from pathlib import Path

import pytest
import torch
import torch.ao.quantization.fx._decomposed  # registers quantized_decomposed
import torch.nn.functional as F

from tautomer import _core

QD = torch.ops.quantized_decomposed
DTYPES = {
    torch.bool: "bool",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.int16: "i16",
    torch.uint16: "u16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
GENERATOR = torch.Generator().manual_seed(0)
CASES = []


def rand(*shape, dtype=torch.float32):
    if dtype.is_floating_point:
        return (3 * torch.randn(shape, generator=GENERATOR)).to(dtype)
    return torch.randint(-128, 128, shape, generator=GENERATOR).to(dtype)


def case(op, operands, reference, *, same_bits=True, **attributes):
    name = f"{op}-{'-'.join(DTYPES[x.dtype] for x in operands)}-{len(CASES)}"
    CASES.append(pytest.param(op, operands, attributes, reference, same_bits, id=name))


def close(op, operands, reference, **attributes):
    case(op, operands, reference, same_bits=False, **attributes)


def call(function, *args, **kwargs):
    """`function` with further arguments after the operands."""
    return lambda *operands: function(*operands, *args, **kwargs)


def movement(dtype):
    x = rand(2, 8, 4, 6, dtype=dtype)
    case("view", [x], call(torch.reshape, (4, -1)))
    case("clone", [x], torch.clone)
    for dims in [0, 2, 3, 1], [3, 1, 0, 2], [1, 0, 2, 3]:
        case("permute", [x], call(torch.permute, dims), dims=dims)
    case("pixel_shuffle", [x], call(F.pixel_shuffle, 2), factor=2)
    case("pixel_unshuffle", [x], call(F.pixel_unshuffle, 2), factor=2)
    case("expand", [x[0, :, :1]], lambda x: x.expand(3, 8, 5, 6))
    case("repeat", [x], lambda x: x.repeat(2, 1, 3, 1, 2), repeats=[2, 1, 3, 1, 2])
    case("repeat_interleave", [x], call(torch.repeat_interleave, 3, 2), axis=2, repeats=3)
    case("slice", [x], lambda x: x[:, 1:8:3], axis=1, start=1, stop=8, step=3)
    case("select", [x], lambda x: x[:, :, 3], axis=2, index=3)
    case("split", [x], call(torch.split, [1, 3, 2], 3), axis=3, sizes=[1, 3, 2])
    case("cat", [x, x[:, :3], x[:, :0]], lambda *xs: torch.cat(xs, 1), axis=1)
    case("stack", [x, x.flip(0)], lambda *xs: torch.stack(xs, 4), axis=4)
    case(
        "pad", [x], call(F.pad, [1, 2, 0, 0, 3, 0], value=1), pads=[0, 0, 3, 0, 0, 0, 1, 2], value=1
    )
    case("take", [x, torch.tensor([[7, 0, -1], [2, 2, -8]])], lambda x, i: x[:, i], axis=1)
    indices = torch.randint(4, (2, 8, 7, 6), generator=GENERATOR)
    case("gather", [x, indices], lambda x, i: x.gather(2, i), axis=2)
    case("flip", [x], call(torch.flip, [1]), axis=1)
    scatter = call(torch.slice_scatter, 3, 1, 6, 2)
    case("slice_scatter", [x, x[..., :3].flip(0)], scatter, axis=3, start=1, stop=6, step=2)


def quantization(dtype, low, high, zero):
    for scale in 0.1, 0.03, 1 / 3, 2.0**-6:
        # Values next to the ties show in which order the operations round.
        ties = (torch.arange(-300, 300) + 0.5) * scale
        x = torch.stack([ties, ties.nextafter(ties + 1), ties.nextafter(ties - 1), rand(600) * 1e3])
        codes = QD.quantize_per_tensor(x, scale, zero, low, high, dtype)
        own = {"scale": scale, "zero_point": zero, "quant_min": low, "quant_max": high}
        quantize = call(QD.quantize_per_tensor, *own.values(), dtype)
        for floats in torch.float32, torch.float16, torch.bfloat16:
            case("quantize", [x.to(floats)], quantize, **own)
            dequantize = call(QD.dequantize_per_tensor, *own.values(), dtype, out_dtype=floats)
            case("dequantize", [codes], dequantize, **own)
        case(
            "quantize",
            [x],
            lambda x, s=scale: ((x / torch.tensor(s)).round() + zero).clamp(low, high).to(dtype),
            rounding="divide",
            **own,
        )
        case(
            "requantize",
            [codes],
            lambda x, q=quantize, s=scale: q(
                QD.dequantize_per_tensor(x, s / 2, 1, low, high, dtype)
            ),
            input_scale=scale / 2,
            input_zero_point=1,
            **own,
        )
    for floats in torch.float32, torch.float64:
        scales = torch.tensor([0.1, 0.03, 1 / 3], dtype=floats)
        zeros = torch.tensor([zero, 0, 5])
        x = ((torch.arange(-150, 150).view(2, 1, 150) + 0.5) * scales.view(3, 1)).float()
        rest = (1, low, high, dtype)
        quantize = call(QD.quantize_per_channel, *rest)
        case("quantize", [x, scales, zeros], quantize, axis=1, quant_min=low, quant_max=high)
        if dtype != torch.uint16:  # which PyTorch cannot subtract from
            codes = quantize(x, scales, zeros)
            case(
                "dequantize", [codes, scales, zeros], call(QD.dequantize_per_channel, *rest), axis=1
            )
            case(
                "dequantize", [codes, scales], call(QD.dequantize_per_channel, None, *rest), axis=1
            )


def arithmetic(dtype):
    x, y = rand(3, 1, 40, dtype=dtype), rand(4, 40, dtype=dtype)
    y[y == 0] = 1
    y[0] = x[0, 0].masked_fill(x[0, 0] == 0, 1)
    rounding = close if dtype.is_floating_point else case
    for op in "add", "sub", "rsub", "mul", "div", "eq", "ne", "lt", "le", "gt", "ge":
        case(op, [x, y], getattr(torch, op))
        for other in 3, 0.1:
            exact = dtype.itemsize != 2 or op not in ("add", "sub", "rsub")
            case(op, [x], call(getattr(torch, op), other), same_bits=exact, other=other)
    for op in "maximum", "minimum", "logical_and", "logical_or":
        case(op, [x, y], getattr(torch, op))
    for op in "add", "sub", "rsub":
        rounding(op, [x, y], call(getattr(torch, op), alpha=2), alpha=2)
    for op in "fmod", "remainder":
        rounding(op, [x, y], getattr(torch, op))
    for mode in "trunc", "floor":
        rounding("div", [x, y], call(torch.div, rounding_mode=mode), rounding_mode=mode)
    rounding("pow", [x], call(torch.pow, 3), other=3)
    for op in "abs", "neg", "sign", "floor", "ceil", "round", "relu", "logical_not":
        case(op, [x], getattr(torch, op))
    case("clamp", [x], call(torch.clamp, 1, 3), min=1, max=3)
    case("clamp", [x], call(torch.clamp, max=2.1), max=2.1)
    case("where", [x > 1, x, y], torch.where)
    case("masked_fill", [y, x > 1], call(torch.masked_fill, 7), value=7)
    case("full", [], lambda: torch.full((2, 3), 5, dtype=dtype), value=5)
    case("arange", [], lambda: torch.arange(3, 40, 4, dtype=dtype), start=3, stop=40, step=4)
    for target in [*FLOATS, torch.int8, torch.int64, torch.bool]:
        case("cast", [x], call(torch.Tensor.to, target))


def activations(dtype):
    edges = torch.tensor([0, -0.0, 0.5, 1.5, 2.5, -0.5, 30, -30, torch.nan]).to(dtype)
    x = torch.cat([rand(200, dtype=dtype), edges])
    for op in "sqrt", "rsqrt", "reciprocal", "exp", "log", "sin", "cos", "erf", "sigmoid", "tanh":
        close(op, [x], getattr(torch, op))
    for op in "hardswish", "silu", "mish", "hardsigmoid", "elu", "gelu", "softplus":
        close(op, [x], getattr(F, op))
    for op in "relu", "hardtanh", "leaky_relu":
        case(op, [x], getattr(F, op))
    for op in "isnan", "isinf", "round":
        case(op, [torch.cat([x, 1 / x])], getattr(torch, op))
    case("hardtanh", [x], call(F.hardtanh, 0.1, 6), min=0.1, max=6.0)
    case("leaky_relu", [x], call(F.leaky_relu, 0.3), negative_slope=0.3)
    close("elu", [x], call(torch.ops.aten.elu, 2, 3, 0.5), alpha=2.0, scale=3.0, input_scale=0.5)
    close("gelu", [x], call(F.gelu, approximate="tanh"), approximate="tanh")
    close("softplus", [x], call(F.softplus, 2, 3), beta=2.0, threshold=3.0)
    for slopes in 1, 3:
        case("prelu", [rand(3, 3, 3, dtype=dtype), rand(slopes, dtype=dtype)], F.prelu, axis=1)


def reductions(dtype):
    x = rand(4, 4, 6, 4, dtype=dtype)
    x[0, 1] = x[0, 2] = 0
    rounding = close if dtype.is_floating_point else case
    for axes, keepdim in ([1], False), ([0, 2], True), ([0, 1, 2, 3], False):
        own = {"axes": axes, "keepdim": keepdim}
        rounding("sum", [x], call(torch.sum, axes, keepdim), **own)
        for op in "amax", "amin", "any", "all":
            case(op, [x], call(getattr(torch, op), axes, keepdim), **own)
        if dtype.is_floating_point:
            close("mean", [x], call(torch.mean, axes, keepdim), **own)
            close("norm", [x], call(torch.linalg.vector_norm, 2, axes, keepdim), **own)
            close("var", [x], call(torch.var, axes, keepdim=keepdim), **own)
    for axis in 0, 1, 3:
        for op in "argmax", "argmin":
            case(op, [x], call(getattr(torch, op), axis), axis=axis)
        down = axis == 1
        case("sort", [x], lambda x, a=axis, d=down: x.sort(a, d).values, axis=axis, descending=down)
        rounding("cumsum", [x], call(torch.cumsum, axis), axis=axis)
        for op in ("softmax", "log_softmax", "glu") if dtype.is_floating_point else ():
            close(op, [x], call(getattr(F, op), axis), axis=axis)


def normalizations():
    x, mean, variance, weight, bias = rand(2, 6, 6, 6), rand(6), rand(6).abs(), rand(6), rand(6)
    close("var", [x], call(torch.var, [1], correction=0), axes=[1], correction=0)
    close(
        "batch_norm",
        [x, mean, variance, weight, bias],
        call(F.batch_norm, eps=0.1),
        axis=1,
        eps=0.1,
    )
    close("batch_norm", [x, mean, variance], F.batch_norm, axis=1)
    close("layer_norm", [x, weight, bias], lambda x, *p: F.layer_norm(x, [6], *p, 0.1), eps=0.1)
    close("layer_norm", [x], call(F.layer_norm, [6, 6]), rank=2)
    close("rms_norm", [x, weight], lambda x, w: F.rms_norm(x, [6], w, 0.1), eps=0.1)
    close("group_norm", [x, weight, bias], lambda x, *p: F.group_norm(x, 2, *p), groups=2)
    close("instance_norm", [x, weight, bias], lambda x, *p: F.instance_norm(x, None, None, *p))


def products(dtype):
    check = close if dtype.is_floating_point else case
    a, b, c = (rand(*shape, dtype=dtype) for shape in [(2, 1, 3, 5), (4, 5, 5), (5,)])
    check("matmul", [a, b], torch.matmul)
    check("matmul", [a.mT, b, c], lambda a, b, c: a.mT @ b + c, transpose_a=True)
    check("matmul", [a, b], lambda a, b: a @ b.mT, transpose_b=True)
    check("mm", [a[0, 0], b[0]], torch.mm)
    check("bmm", [a[:, 0], b[:2]], torch.bmm)
    check("addmm", [a[0, 0], b[0], c], lambda a, b, c: torch.addmm(c, a, b))
    check("linear", [a, b[0], c], F.linear)
    check("linear", [c, b[0, :2]], F.linear)


def windows(rank):
    def op(name):
        return getattr(F, f"{name}{rank}d")

    def both_sides(pads):
        return [pad for pad in pads for _ in range(2)]

    x = rand(2, 4, *[7, 8, 5][:rank])
    kernel, stride, pads, dilation = (
        v[:rank] for v in ([3, 2, 3], [2, 3, 1], [1, 1, 0], [1, 2, 1])
    )
    own = {"stride": stride, "pads": both_sides(pads)}
    for groups in 1, 2, 4:
        conv = call(op("conv"), stride, pads, dilation, groups)
        weight = rand(8, 4 // groups, *kernel)
        close("conv", [x, weight, rand(8)], conv, dilation=dilation, groups=groups, **own)
        extra = [1, 2, 0][:rank]
        conv = call(op("conv_transpose"), stride, pads, extra, groups, dilation)
        operands = [x, rand(4, 3, *kernel), rand(3 * groups)]
        more = {"dilation": dilation, "groups": groups, "output_padding": extra}
        close("conv", operands, conv, transposed=True, **more, **own)
    for ceil in False, True:
        pool = {"kernel": kernel, "ceil_mode": ceil, **own}
        largest = call(op("max_pool"), kernel, stride, pads, dilation, ceil)
        case("max_pool", [x], largest, dilation=dilation, **pool)
        for padding in False, True:
            mean = call(op("avg_pool"), kernel, stride, pads, ceil, padding)
            close("avg_pool", [x], mean, count_include_pad=padding, **pool)
    if rank == 2:
        case("max_pool", [x.to(torch.int8)], call(F.max_pool2d, kernel), kernel=kernel)
        close(
            "avg_pool",
            [x],
            call(F.avg_pool2d, kernel, divisor_override=5),
            kernel=kernel,
            divisor=5,
        )
    for mode in "reflect", "replicate":
        sides = [[2, 1], [0, 3], [1, 1]][:rank]
        last_first = [pad for side in reversed(sides) for pad in side]
        in_order = [pad for side in sides for pad in side]
        case("pad_edge", [x], call(F.pad, last_first, mode), pads=in_order, mode=mode)
    linear = ["linear", "bilinear", "trilinear"][rank - 1]
    modes = {"linear": linear, "cubic": "bicubic"} if rank == 2 else {"linear": linear}
    for size in [3, 19, 5][:rank], [14, 1, 4][:rank], None:
        scales = None if size else [1.7, 2.0, 0.7][:rank]
        given = {"scales": scales} if scales else {}
        case("resize_nearest", [x], call(F.interpolate, size, scales), **given)
        nearest = call(F.interpolate, size, scales, "nearest-exact")
        case("resize_nearest", [x], nearest, exact=True, **given)
        if size:
            close("adaptive_avg_pool", [x], call(op("adaptive_avg_pool"), size))
        for mode, name in modes.items():
            for corners in False, True:
                resize = call(F.interpolate, size, scales, name, corners)
                close("resize", [x], resize, mode=mode, align_corners=corners, **given)


for element in torch.float32, torch.int8, torch.int64, torch.float16, torch.bool:
    movement(element)
quantization(torch.int8, -128, 127, -3)
quantization(torch.int8, -8, 7, 0)
quantization(torch.uint8, 0, 255, 131)
quantization(torch.int16, -32768, 32767, 2049)
quantization(torch.uint16, 0, 65535, 30001)
quantization(torch.int32, -(2**30), 2**30, 7)
for element in FLOATS + INTEGERS:
    arithmetic(element)
    reductions(element)
    products(element)
for element in FLOATS:
    activations(element)
normalizations()
for spatial in 1, 2, 3:
    windows(spatial)
case(
    "take_nd",
    [rand(2, 5, 4, 3), torch.tensor([[4], [-5]]), torch.tensor([0, 3, -1])],
    lambda x, i, j: x[:, i, j],
    axis=1,
)
case(
    "slice_dynamic",
    [rand(2, 7), torch.tensor([-5]), torch.tensor([9])],
    lambda x, *_: x[:, -5:9:2],
    axis=1,
    step=2,
)
case(
    "pad_dynamic",
    [rand(2, 7), torch.tensor([2]), torch.tensor([-1])],
    lambda x, *_: F.pad(x, (2, -1), value=3),
    axis=1,
    value=3,
)
case("lookup", [rand(50, dtype=torch.int8), rand(256)], lambda x, table: table[x.long() + 128])


def type_of(tensor):
    return _core.Type(DTYPES[tensor.dtype], list(tensor.shape))


def interpret(op, operands, attributes, like):
    graph = _core.Graph()
    values = [
        graph.add_constant("", type_of(x), x.flatten().clone().view(torch.uint8).numpy())
        for x in operands
    ]
    for result in graph.add_node(op, values, [("", type_of(x)) for x in like], attributes):
        graph.add_output(result)
    outputs = zip(_core.interpret(graph), like, strict=True)
    return [torch.frombuffer(data, dtype=x.dtype).view(x.shape) for data, x in outputs]


@pytest.mark.parametrize(("op", "operands", "attributes", "reference", "same_bits"), CASES)
def test_operator(op, operands, attributes, reference, same_bits):
    expected = reference(*operands)
    expected = expected if isinstance(expected, tuple) else (expected,)
    for got, want in zip(interpret(op, operands, attributes, expected), expected, strict=True):
        tolerance = scale = 0
        if not same_bits:
            # PyTorch rounds after every step, and its errors are relative to the larger terms.
            tolerance = {2: 2, 4: 16, 8: 64}[want.itemsize] * torch.finfo(want.dtype).eps
            scale = want[want.isfinite()].abs().float().quantile(0.9).item()
        torch.testing.assert_close(
            got, want, rtol=tolerance, atol=tolerance * scale, equal_nan=True
        )
        if same_bits and want.is_floating_point():
            assert torch.equal(got.signbit() & (got == 0), want.signbit() & (want == 0))


def test_every_operator_has_a_case():
    table = (Path(__file__).parents[3] / "ir/operators.cc").read_text()
    operators = set(re.findall(r'^ +\{"(\w+)",', table, re.MULTILINE))
    opaque = {"choose_qparams", "quantize_dynamic", "dequantize_dynamic"}
    assert {entry.values[0] for entry in CASES} == operators - opaque
