"""Graphs on which other optimizers have gone wrong, each with the right value."""

import numpy as np
import pytest
from onnx_checks import assert_same, attribute, check, constant, nodes, operators, optimize, parse

from bench.onnx import runtime

f32, i8, u8, i64 = np.float32, np.int8, np.uint8, np.int64

# With equal extents, shapes give no mistake away.
extents = pytest.mark.parametrize("a, b, c, d", [(2, 3, 4, 5), (3, 3, 3, 3)])
pytestmark = pytest.mark.parametrize("backend", ["onnxruntime", "xnnpack", "qnn"])


def value(model, backend, x):
    return runtime.run(optimize(model, backend), {"x": x})[0]


def test_a_channel_axis_follows_the_transposes(backend):
    model = parse(
        """(float[2,3,3] x) => (float[2,3,3] y) {
          t = Transpose<perm=[0,2,1]>(x)  q = QuantizeLinear(t, s, z)
          d = DequantizeLinear(q, s, z)  y = Transpose<perm=[0,2,1]>(d) }""",
        s=f32([0.1, 0.2, 0.4]),
        z=i8([1, 2, 3]),
    )
    result = check(model, backend)
    if backend == "onnxruntime":
        assert [attribute(node, "axis") for node in result.graph.node] == [2, 2]


@extents
def test_a_transpose_moves_onto_codes_with_their_axis(backend, a, b, c, d):
    model = parse(
        f"""(int8[{a},{b},{c}] x) => (float[{c},{a},{b}] y) {{
          d = DequantizeLinear(x, s)  y = Transpose<perm=[2,0,1]>(d) }}""",
        s=f32([0.1, 0.2, 0.4]),
    )
    check(model, backend)


def test_codes_without_a_zero_point_stay_signed(backend):
    model = parse(
        "(int8[1] x) => (float[1,1] y) { d = DequantizeLinear(x, s) r = Reshape(d, t) y = Neg(r) }",
        s=f32(0.5),
        t=i64([1, 1]),
    )
    assert value(model, backend, i8([-7])).item() == 3.5


def test_a_quantize_without_a_zero_point_gives_unsigned_codes(backend):
    model = parse("(float[2] x) => (uint8[2] y) { y = QuantizeLinear(x, s) }", s=f32(0.5))
    assert value(model, backend, f32([-3, 100])).tolist() == [0, 200]


def test_scales_stay_scalars(backend):
    model = parse(
        """(float[1,2,4,4] x) => (int8[1,2,2,2] y) {
          q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)
          r = QuantizeLinear(d, t, z)  e = DequantizeLinear(r, t, z)
          p = AveragePool<kernel_shape=[2,2], strides=[2,2]>(e)  y = QuantizeLinear(p, t, z) }""",
        s=f32(0.1),
        t=f32(0.2),
        z=i8(0),
    )
    result = check(model, backend)
    assert {tuple(tensor.dims) for tensor in result.graph.initializer} == {()}


def test_two_roundings_both_count(backend):
    model = parse(
        """(float[4] x) => (float[4] y) {
          q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)
          r = QuantizeLinear(d, t, z)  y = DequantizeLinear(r, t, z) }""",
        s=f32(1),
        t=f32(0.1),
        z=i8(0),
    )
    assert value(model, backend, f32([0.4, 1.3, -2.6, 20])) == pytest.approx([0, 1, -3, 12.7])


def test_interpolation_stays_in_floats(backend):
    model = parse(
        """(int8[1,1,1,2] x) => (int8[1,1,1,4] y) {
          d = DequantizeLinear(x, s, z)  r = Resize<mode="linear">(d, "", k)
          y = QuantizeLinear(r, s, z) }""",
        s=f32(1),
        z=i8(0),
        k=f32([1, 1, 1, 2]),
    )
    assert value(model, backend, i8([[[[0, 5]]]])).ravel().tolist() == [0, 1, 4, 5]


def test_a_relu_before_signed_codes_stays(backend):
    model = parse(
        "(float[2] x) => (int8[2] y) { r = Relu(x)  y = QuantizeLinear(r, s, z) }",
        s=f32(0.1),
        z=i8(0),
    )
    assert value(model, backend, f32([-1, 1])).tolist() == [0, 10]


def test_a_pad_of_codes_uses_the_zero_point(backend):
    model = parse(
        """(int8[2] x) => (int8[4] y) {
          d = DequantizeLinear(x, s, z)  p = Pad(d, n)  y = QuantizeLinear(p, s, z) }""",
        s=f32(0.1),
        z=i8(-10),
        n=i64([1, 1]),
    )
    assert value(model, backend, i8([5, 6])).tolist() == [-10, 5, 6, -10]


def test_a_product_that_broadcasts_is_not_folded_into_a_scale(backend):
    model = parse(
        "(float[1,4] x) => (int8[3,4] y) { m = Mul(x, c)  y = QuantizeLinear(m, s, z) }",
        c=np.full((3, 4), 2, f32),
        s=f32(0.5),
        z=i8(0),
    )
    assert value(model, backend, f32([[1, 2, 3, 4]])).tolist() == [[4, 8, 12, 16]] * 3


def test_a_pad_is_not_a_pools_padding(backend):
    model = parse(
        """(float[1,1,3,3] x) => (float[1,1,4,4] y) {
          p = Pad(x, n)  y = MaxPool<kernel_shape=[2,2]>(p) }""",
        n=i64([0, 0, 1, 1] * 2),
    )
    expected = np.pad(np.full((2, 2), -1), 1)
    assert np.array_equal(value(model, backend, np.full((1, 1, 3, 3), -1, f32))[0, 0], expected)


@pytest.mark.parametrize("codes, expected", [("uint8", [0, 0, 100]), ("int4", [-8, -5, 7])])
def test_codes_of_another_type_are_clamped(backend, codes, expected):
    model = parse(
        f"""(int8[3] x) => (float[3] y) <{codes} w = {{0}}> {{
          d = DequantizeLinear(x, s)  q = QuantizeLinear(d, s, w)
          y = DequantizeLinear(q, one) }}""",
        s=f32(0.1),
        one=f32(1),
    )
    assert value(model, backend, i8([-128, -5, 100])).tolist() == expected


@extents
def test_a_constant_of_lower_rank_is_permuted(backend, a, b, c, d):
    model = parse(
        f"""(float[1,{b},{d},{a}] x) => (float[1,{b},{d},{a}] y) {{
          t = Transpose<perm=[0,3,1,2]>(x)  s = Add(t, k)  y = Transpose<perm=[0,2,3,1]>(s) }}""",
        k=(a, b, d),
    )
    assert operators(check(model, backend)) == {"Add": 1}


@extents
def test_operands_keep_their_order(backend, a, b, c, d):
    model = parse(
        f"""(float[1] s, float[{a},{b},{c}] x) => (float[{a},{b},{c}] y) {{
          t = Transpose<perm=[1,2,0]>(x)  m = Sub(s, t)  y = Transpose<perm=[2,0,1]>(m) }}"""
    )
    assert "Transpose" not in operators(check(model, backend))


@extents
def test_a_reduction_that_drops_its_axis(backend, a, b, c, d):
    model = parse(
        f"""(float[{a},{b},{c},{d}] x) => (float[{a},{d},{c}] y) {{
          t = Transpose<perm=[0,3,1,2]>(x)  y = ReduceMax<keepdims=0>(t, k) }}""",
        k=i64([2]),
    )
    check(model, backend)


def test_stacked_convolutions_keep_their_order(backend):
    model = parse(
        """(float[2,2,2,2] x) => (float[2,2,2,2,2] y) {
          a = Conv(x, v)  b = Conv(x, w)  c = Unsqueeze(a, k)  d = Unsqueeze(b, k)
          y = Concat<axis=1>(c, d) }""",
        v=(2, 2, 1, 1),
        w=(2, 2, 1, 1),
        k=i64([1]),
    )
    check(model, backend)


@extents
def test_a_transpose_without_perm_reverses(backend, a, b, c, d):
    model = parse(
        f"""(float[{a},{b},{c}] x) => (float[{a},{b},{c}] y) {{
          t = Transpose(x)  y = Transpose<perm=[2,1,0]>(t) }}"""
    )
    assert operators(check(model, backend)) == {"Identity": 1}


@extents
@pytest.mark.parametrize("opset", [11, 12, 13])
def test_softmax_flattens_before_opset_13(backend, opset, a, b, c, d):
    model = parse(
        f"""(float[{a},{b},{c}] x) => (float[{a},{b},{c}] y) {{
          t = Transpose<perm=[1,0,2]>(x)  s = Softmax<axis=1>(t)
          y = Transpose<perm=[1,0,2]>(s) }}""",
        opset,
    )
    result = check(model, backend)
    if opset < 13:
        assert operators(result) == operators(model)


def test_a_reshape_to_a_computed_size(backend):
    model = parse(
        """(float[s,4,6] x) => (float[n,6] y) {
          v = Reshape(x, flat)  h = Shape<end=1>(v)  n = Mul(h, four)  t = Concat<axis=0>(n, six)
          y = Reshape(v, t) }""",
        flat=i64([0, 24]),
        four=i64([4]),
        six=i64([6]),
    )
    assert operators(check(model, backend, s=3)) == {"Reshape": 1}


def test_matmul_broadcasts_and_reads_one_operand_twice(backend):
    model = parse(
        """(float[1,4,3] a, float[5,4,2] b, float[4,4] x) => (float[5,3,2] y, float[4,4] z) {
          t = Transpose<perm=[0,2,1]>(a)  y = MatMul(t, b)  u = Transpose(x)  z = MatMul(u, u) }"""
    )
    check(model, backend)


@pytest.mark.parametrize("slope", [(4, 1, 1), (4,), (4, 1), (1, 4, 1, 1), (4, 4), (1,), ()])
def test_a_slope_broadcasts_from_the_last_axis(backend, slope):
    model = parse(
        """(float[1,4,4,4] x) => (float[1,4,4,4] y) {
          t = Transpose<perm=[0,3,1,2]>(x)  p = PRelu(t, s)  y = Transpose<perm=[0,2,3,1]>(p) }""",
        s=slope,
    )
    check(model, backend)


def test_one_slope_for_different_channels(backend):
    model = parse(
        """(float[1,3,2,2] a, float[1,5,2,2] b) => (float[1,3,2,2] y, float[1,5,2,2] z) {
          y = PRelu(a, s)  z = PRelu(b, s) }""",
        s=(1,),
    )
    check(model, backend)


def test_outputs_stay_distinct_and_in_order(backend):
    model = parse(
        """(float[3,3] x) => (float[3,3] y, float[3,3] c, float[3,3] p, float[3,3] x) {
          y = Relu(x)  c = Identity(y)  t = Transpose(x)  p = Transpose(t) }"""
    )
    assert operators(check(model, backend)) == {"Relu": 1, "Identity": 2}


def test_a_resize_keeps_its_layout(backend):
    model = parse(
        """(float[1,4,4,4] x) => (float[1,8,8,4] y) {
          t = Transpose<perm=[0,3,1,2]>(x)  r = Resize<mode="linear">(t, "", k)
          y = Transpose<perm=[0,2,3,1]>(r) }""",
        k=f32([1, 1, 2, 2]),
    )
    result = check(model, backend)
    assert constant(result, nodes(result, "Resize")[0].input[2]).tolist() == [1, 1, 2, 2]


@extents
def test_a_transpose_with_several_readers(backend, a, b, c, d):
    model = parse(
        f"""(float[{a},{b},{c}] x)
          => (float[{a},{b},{c}] u, float[{c},{a},{b}] v, float[{b},{c},{a}] w) {{
          t = Transpose<perm=[1,2,0]>(x)  u = Transpose<perm=[2,0,1]>(t)
          v = Transpose<perm=[1,2,0]>(t)  w = Relu(t) }}"""
    )
    check(model, backend)


def test_random_nodes_are_never_merged_or_dropped(backend):
    model = parse(
        """(float[4,4] x) => (float[4,4] y) {
          a = RandomUniformLike(x)  unused = RandomNormalLike(x)  b = RandomUniformLike(x)
          d = Sub(a, b)  t = Transpose(d)  y = Transpose(t) }"""
    )
    result = optimize(model, backend)
    assert [n.output for n in result.graph.node[:3]] == [["a"], ["unused"], ["b"]]
    assert runtime.run(result, {"x": np.zeros((4, 4), f32)})[0].any()


@pytest.mark.parametrize("scale", [-0.1, 0.0])
def test_a_scale_that_is_not_positive(backend, scale):
    model = parse(
        """(int8[1,2,4,4] x) => (float[1,2,2,2] y) {
          d = DequantizeLinear(x, s)  r = Relu(d)  y = MaxPool<kernel_shape=[3,3]>(r) }""",
        s=f32(scale),
    )
    codes = np.arange(-16, 16, dtype=i8).reshape(1, 2, 4, 4)
    assert_same(model, optimize(model, backend), {"x": codes})


def test_empty_tensors_and_empty_axes(backend):
    model = parse(
        """(float[2,3] x, float[0,3] e)
          => (float[3,2] y, float[3,0] z, float[1,1] s, float[3,2] k) {
          c = Concat<axis=0>(e, x, e)  y = Transpose(c)  z = Transpose(e)
          s = ReduceSum(y, none)  k = ReduceSum<noop_with_empty_axes=1>(y, none) }""",
        none=i64([]),
    )
    check(model, backend)


@pytest.mark.parametrize(
    "start, end, step",
    [(-3, 2**63 - 1, 1), (-100, -1, 2), (-1, -(2**63), -1), (3, 0, -2), (4, 2, 1), (1, 9, 2**62)],
)
def test_negative_and_open_slice_bounds(backend, start, end, step):
    model = parse(
        """(float[5,5] x) => (float[5,n] y) {
          t = Transpose(x)  s = Slice(t, start, end, axis, step)  y = Transpose(s) }""",
        start=i64([start]),
        end=i64([end]),
        axis=i64([-2]),
        step=i64([step]),
    )
    x = np.arange(25, dtype=f32).reshape(5, 5)
    assert np.array_equal(value(model, backend, x), x[:, start:end:step])
