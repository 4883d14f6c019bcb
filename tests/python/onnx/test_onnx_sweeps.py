"""Grids of attributes, types and special values, in ONNX Runtime. TAUTOMER_GRAPHS sets how many
points of each are tried."""

import itertools
import os
import random

import ml_dtypes
import numpy as np
import onnx
from onnx import helper
from onnx_checks import parse

import tautomer
from bench.onnx import runtime

COUNT = int(os.environ.get("TAUTOMER_GRAPHS", 250))


def grid(*axes):
    points = list(itertools.product(*axes))
    return random.Random(0).sample(points, min(len(points), 4 * COUNT))


def untyped(nodes, feed, opset=21, outputs=("y",), dims=None, **constants):
    """A model that leaves the types of its outputs to the runtime."""
    model = parse(f"() => () {{ {nodes} }}", opset, **constants)
    for name, value in feed.items():
        code = helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, code, dims or value.shape))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return model, feed


def assert_sound(cases, least_changed, **tolerances):
    """Compares element by element, so that no large value hides a wrong small one."""
    faults, changed = [], []
    for model, feed in cases:
        try:
            expected = runtime.run(model, feed)
        except Exception:  # ONNX Runtime's errors share no other base class.
            continue
        try:
            result = tautomer.optimize(model, "onnxruntime").program
            changed.append(len(result.graph.node) < len(model.graph.node))
            for want, got in zip(expected, runtime.run(result, feed), strict=True):
                if want.dtype.kind == "f":
                    np.testing.assert_allclose(got, want, 1e-5, strict=True, **tolerances)
                else:
                    np.testing.assert_array_equal(got, want, strict=True)
        except Exception as error:
            faults.append(f"{error}\n{onnx.printer.to_text(model)}")
    assert not faults, f"{len(faults)} faults; the shortest: {min(faults, key=len)}"
    assert np.mean(changed) >= least_changed


FLOATS = (np.float32, np.float32, np.float64, np.float16, ml_dtypes.bfloat16)
INTEGERS = (np.int8, np.uint8, np.int16, np.int32, np.int64, np.uint32, np.uint64)
UNARY = """Abs Neg Sign Floor Ceil Round Sqrt Reciprocal Exp Log Sin Cos Erf Relu Sigmoid Tanh
    HardSwish HardSigmoid Mish LeakyRelu Elu Softplus Gelu IsNaN IsInf Softmax LogSoftmax ReduceSum
    ReduceMean ReduceMax ReduceMin ReduceProd ReduceL2 ArgMax ArgMin"""
BINARY = "Add Sub Mul Div Pow Mod Mod<fmod=1> Max Min Equal Less GreaterOrEqual PRelu"
ON_CONSTANTS = (
    *(f"y = {op}(a)" for op in UNARY.split()),
    *(f"y = {op}(a, b)" for op in BINARY.split()),
    *(f"y = Cast<to={code}>(a)" for code in (1, 2, 3, 5, 6, 7, 9, 10, 11, 12, 13)),
    *(f"c = Cast<to={code}>(b)  y = Pow(a, c)" for code in (1, 7, 11)),
    *(f"c = Cast<to={code}>(a)  d = Mul(c, c)  y = Cast<to=1>(d)" for code in (6, 10)),
    "c = Mul(a, b)  y = Div(c, b)",
    "c = Add(a, b)  y = Sub(c, b)",
    "c = Less(a, b)  d = Where(c, a, b)  y = Reciprocal(d)",
    "c = Max(a, b)  y = Reciprocal(c)",
    "c = Relu(a)  y = Reciprocal(c)",
    "c = Unsqueeze(a, first)  d = Transpose(c)  y = MatMul(c, d)",
    "y = Clip(a, least)",
    "y = CumSum(a, axis)",
    "y = QuantizeLinear(a, step)",
)
# Each fills the constants `a` and `b`. Integers take them modulo their range.
VALUES = (
    ([1, 2, 7], [3, 2, 1]),
    ([-2.5, 0.5, 1.5], [2, -3, 0.3]),
    ([-7, 7, -8], [2, -2, -3]),
    ([1000, 300, 100], [1000, 300, 100]),
    ([-17, -30, 0.001], [1, 1, 1]),
    ([1e8, 1, -1e8], [1, 1e8, 3]),
    ([2**31 - 1, -(2**31), 5], [2, 3, 2**24 + 1]),
    ([-1, -1, 3], [2**24 + 1, 2**24 + 3, 39]),
    ([2**62 + 1, -(2**62) - 3, 1], [3, 7, 2**62]),
    ([-0.0, 0, 1], [0, -0.0, 0]),
    ([np.nan, -2, 5], [1, np.nan, 2]),
    ([-2, 5, np.nan], [1, 2, 3]),
    ([np.inf, -np.inf, 1], [1, 2, np.inf]),
    ([1e-40, 3e38, -3e38], [2, 3e38, 1e-40]),
)


def on_constants(nodes, dtype, values):
    with np.errstate(all="ignore"):
        a, b = (np.array(each).astype(dtype) for each in values)
    if dtype in INTEGERS and ("Div" in nodes or "Mod" in nodes):
        # The processor would trap.
        b[(b == 0) | (b == np.array(-1).astype(dtype))] = 1
    constants = {"least": np.zeros((), dtype), "axis": np.int64(0), "step": np.float32(0.5)}
    return untyped(nodes, {}, a=a, b=b, first=np.int64([0]), **constants)


def test_a_fold_gives_what_the_runtime_computes():
    points = grid(ON_CONSTANTS, FLOATS + INTEGERS, VALUES)
    assert_sound(itertools.starmap(on_constants, points), least_changed=0.4)


WINDOWS = (
    "Conv<{}>(t, w)",
    "Conv<dilations=[2,1], {}>(t, w)",
    "ConvTranspose<{}>(t, w)",
    "ConvTranspose<output_padding=[1,0], {}>(t, w)",
    "MaxPool<{}>(t)",
    "MaxPool<ceil_mode=1, {}>(t)",
    "MaxPool<dilations=[2,1], {}>(t)",
    "AveragePool<{}>(t)",
    "AveragePool<count_include_pad=1, {}>(t)",
    "AveragePool<ceil_mode=1, count_include_pad=1, {}>(t)",
    "LpPool<{}>(t)",
)
PADDINGS = ('auto_pad="SAME_UPPER"', 'auto_pad="SAME_LOWER"', 'auto_pad="VALID"', "pads=[1,0,0,0]")


def window(node, padding, kernel, stride, height, symbolic):
    node = node.format(f"{padding}, kernel_shape=[{kernel},2], strides=[{stride},1]")
    x = np.random.default_rng(0).standard_normal((1, 2, height, 3), np.float32)
    nodes = f"p = Transpose(x)  t = Transpose(p)  y = {node}  s = Shape(y)"
    dims = [1, 2, "h" if symbolic else height, 3]
    return untyped(nodes, {"x": x}, outputs=("y", "s"), dims=dims, w=(2, 2, kernel, 2))


def test_windows_under_every_padding():
    points = grid(WINDOWS, PADDINGS, (1, 2, 3, 4), (1, 2, 3, 4), (0, 1, 2, 5, 7, 8), (False, True))
    assert_sound(itertools.starmap(window, points), least_changed=0.25, atol=1e-5)


CODES = (ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8, np.int16, np.uint16)
ON_CODES = (
    "Identity(d)",
    "Flatten(d)",
    "Transpose<perm=[0,2,3,1]>(d)",
    "DepthToSpace<blocksize=2>(d)",
    'DepthToSpace<blocksize=2, mode="CRD">(d)',
    "SpaceToDepth<blocksize=2>(d)",
    "Slice(d, one, three, one)",
    "Gather<axis=1>(d, one)",
    "Concat<axis=1>(d, d)",
    "Pad(d, pads)",
    "Tile(d, twice)",
    "Expand(d, larger)",
    'Resize(d, "", scales)',
    "MaxPool<kernel_shape=[2,2]>(d)",
    "ReduceMax(d, three)",
    "ReduceMin(d, one)",
    "Relu(d)",
    "Clip(d, s)",
    "Abs(d)",
)


def on_codes(node, codes, requantized, batch):
    nodes = f"q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  u = {node}  "
    nodes += "r = QuantizeLinear(u, s, z)  y = DequantizeLinear(r, s, z)" * requantized
    lists = {"one": [1], "three": [3], "pads": [0, 0, 1, 1] * 2, "twice": [1, 2, 1, 1]}
    lists["larger"] = [2, 1, 1, 1, 1]
    x = 40 * np.random.default_rng(0).standard_normal((batch, 4, 4, 4), np.float32)
    return untyped(
        nodes,
        {"x": x},
        outputs=["y" if requantized else "u"],
        dims=[1 if batch == 1 else "n", 4, 4, 4],
        s=np.float32(0.25),
        z=np.array(2, codes),
        scales=np.float32([1, 1, 2, 2]),
        **{name: np.int64(values) for name, values in lists.items()},
    )


def test_operators_on_codes_of_every_type():
    points = grid(ON_CODES, CODES, (False, True), (0, 1, 2))
    assert_sound(itertools.starmap(on_codes, points), least_changed=0.1)


MOVES = (
    "Transpose({0})",
    "Reshape({0}, rows)",
    "Slice({0}, zero, four)",
    "Unsqueeze({0}, zero)",
    "Concat<axis=0>({0}, {0})",
    "Expand({0}, twice)",
)
# Each passes the largest f16 on its way.
ON_HALVES = (
    "m = Mul(a, a)  q = Div(m, k)",
    "m = Mul(a, a)  q = Sqrt(m)",
    "m = Mul(a, k)  r = Transpose(m)  q = Div(r, k)",
    "m = Mul(a, k)  r = Reshape(m, rows)  s = Transpose(r)  q = Div(s, k)",
    "m = Mul(a, k)  r = Transpose(m)  s = Transpose(r)  q = Div(s, k)",
    "m = Mul(a, k)  r = Pad(m, pads)  q = Div(r, k)",
    "m = Mul(a, k)  r = Cast<to=1>(m)  q = Sqrt(r)",
    "m = Mul(a, k)  r = Reshape(m, rows)  q = Div(r, k)  s = Reshape(m, rows)  z = Transpose(s)",
)


def on_halves(before, nodes, after, last):
    x = np.random.default_rng(0).uniform(500, 1000, (8, 8)).astype(np.float16)
    lists = {"rows": [4, -1], "zero": [0], "four": [4], "twice": [2, 1, 1], "pads": [0, 1, 0, 1]}
    return untyped(
        f"""shape = Shape(x)  h = Reshape(x, shape)  a = {before.format("h")}  {nodes}
            b = {after.format("q")}  y = {last.format("b")}""",
        {"x": x},
        outputs=["y", "z"] if "z = " in nodes else ["y"],
        k=np.float16(1000),
        **{name: np.int64(values) for name, values in lists.items()},
    )


def test_half_floats_round_where_they_did():
    points = itertools.product(MOVES, ON_HALVES, MOVES, MOVES)
    assert_sound(itertools.starmap(on_halves, points), least_changed=0.9)
