"""Empty tensors, sizes that wrap, and constants on which runtimes differ, with the right values."""

import ml_dtypes
import numpy as np
import pytest
from onnx_checks import assert_same, check, operators, optimize, parse, random_feed

from bench.onnx import runtime

f32, i64 = np.float32, np.int64


def outputs(model, **feed):
    return runtime.run(optimize(model), feed)


@pytest.mark.parametrize("opset", [11, 13, 14])
def test_an_empty_batch_is_flattened(opset):
    model = parse("(float[n,m,4] x) => (float[n,k] y) { y = Flatten(x) }", opset)
    assert operators(optimize(model)) == {"Flatten": 1}
    assert outputs(model, x=np.zeros((0, 3, 4), f32))[0].shape == (0, 12)


def test_a_computed_zero_copies_the_extent_of_the_input():
    model = parse(
        """(float[a,4] x, float[n] e) => (int64[2] y) {
          s = Shape(e)  t = Concat<axis=0>(s, four)  r = Reshape(x, t)  y = Shape(r) }""",
        four=i64([4]),
    )
    assert outputs(model, x=np.zeros((3, 4), f32), e=f32([]))[0].tolist() == [3, 4]


def test_an_unknown_extent_beside_a_zero_is_not_inferred():
    model = parse(
        """(float[n,4] x, int64[1] k) => (int64[2] y) {
          n = Shape<end=1>(x)  t = Concat<axis=0>(n, k)  r = Reshape(x, t)  y = Shape(r) }"""
    )
    assert outputs(model, x=np.zeros((0, 4), f32), k=i64([7]))[0].tolist() == [0, 7]


def test_a_later_reshape_rules_out_a_zero():
    model = parse(
        """(float[b,s,8] x) => (float[b,s,8] y) {
          t = Transpose<perm=[0,2,1]>(x)  b = Shape<end=1>(x)  s = Shape<start=1, end=2>(x)
          split = Concat<axis=0>(b, halves, s)  h = Reshape(t, split)  r = Relu(h)
          u = Transpose<perm=[0,3,1,2]>(r)  v = Reshape(u, joined)  flat = Reshape(x, rows)
          y = Add(v, flat) }""",
        halves=i64([2, 4]),
        joined=i64([0, 0, 8]),
        rows=i64([0, 0, -1]),
    )
    assert "Transpose" not in operators(check(model, b=2, s=3))


def test_two_zeros_before_allowzero():
    model = parse(
        """(float[a,b,c] x) => (float[d,e,f] y) {
          f = Flatten<axis=2>(x)  t = Transpose(f)  u = Transpose(t)  y = Unsqueeze(u, front) }""",
        13,
        front=i64([0]),
    )
    sizes = [(2, 3, 4), (0, 3, 4), (2, 0, 4), (2, 3, 0), (0, 3, 0), (0, 0, 0)]
    feeds = [random_feed(model, a=a, b=b, c=c) for a, b, c in sizes]
    assert_same(model, optimize(model), *feeds)


def test_the_maximum_of_no_codes():
    model = parse(
        """(uint8[2,n] x) => (float[2,1] y) {
          d = DequantizeLinear(x, s, z)  y = ReduceMax(d, axis) }""",
        s=f32(0.5),
        z=np.uint8(10),
        axis=i64([1]),
    )
    assert outputs(model, x=np.zeros((2, 0), np.uint8))[0].tolist() == [[-np.inf]] * 2


def test_a_view_is_not_put_on_4_bit_codes():
    model = parse(
        """(float[1,4,4,4] x) => (float[1,1,8,8] y) {
          q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)
          y = DepthToSpace<blocksize=2>(d) }""",
        s=f32(0.1),
        z=np.array(0, ml_dtypes.int4),
    )
    assert operators(check(model))["QuantizeLinear"] == 1


@pytest.mark.parametrize("length", [3, "n"])
def test_a_size_wraps_in_32_bits(length):
    model = parse(
        f"""(float[{length}] x) => (int64[1] y) {{
          s = Shape(x)  m = Mul(s, large)  c = Cast<to=6>(m)  y = Cast<to=7>(c) }}""",
        large=i64([2**30]),
    )
    assert outputs(model, x=f32([1, 2, 3]))[0].tolist() == [-(2**30)]


def test_an_exponent_keeps_its_precision():
    model = parse("() => (float[1] y) { y = Pow(a, b) }", a=f32([-1]), b=i64([2**24 + 1]))
    assert outputs(model)[0].tolist() == [-1]


def test_a_chain_of_half_floats_is_left_to_the_runtime():
    model = parse(
        "(float16[1] x) => (float16[1] y) { p = Mul(k, k)  q = Div(p, k)  y = Mul(x, q) }",
        k=np.float16(1000),
    )
    assert outputs(model, x=np.float16([0.5]))[0].tolist() == [500]


def test_the_sign_of_a_nan():
    model = parse("() => (float[2] y) { y = Sign(a) }", a=f32([-2, np.nan]))
    np.testing.assert_array_equal(outputs(model)[0], [-1, np.nan])


def test_a_global_pool_keeps_an_empty_batch_in_front():
    model = parse(
        """(float[4,n,h,w] x) => (float[4,n,1,1] y) {
          t = Transpose<perm=[1,0,2,3]>(x)  p = GlobalMaxPool(t)
          y = Transpose<perm=[1,0,2,3]>(p) }"""
    )
    assert outputs(model, x=np.zeros((4, 0, 3, 3), f32))[0].shape == (4, 0, 1, 1)


def test_a_slice_backwards_to_an_open_end_is_left_alone():
    model = parse(
        """(float[4] x) => (float[n] y) {
          s = Shape(x)  start = Div(s, two)  y = Slice(x, start, end, axis, step) }""",
        two=i64([2]),
        end=i64([2**63 - 1]),
        axis=i64([0]),
        step=i64([-1]),
    )
    assert optimize(model) == model


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("kernel", [1, 2])
def test_same_padding_with_a_stride_longer_than_the_kernel(mode, kernel):
    model = parse(
        f"""(float[1,1,10,8] x) => (float[1,1,2,2] y) {{
          y = Conv<auto_pad="{mode}", strides=[5,4]>(x, w) }}""",
        w=(1, 1, kernel, kernel),
    )
    check(model)
