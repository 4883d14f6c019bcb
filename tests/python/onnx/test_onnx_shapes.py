"""Shape inference, the folding of size arithmetic, and what stands in their way."""

import numpy as np
import onnx
import pytest
from onnx_checks import assert_same, check, constant, nodes, operators, optimize, parse, random_feed

f32, i64 = np.float32, np.int64
NUMBERS = {f"n{i}": i64([i]) for i in range(9)} | {"i0": i64(0), "i1": i64(1), "any": i64([-1])}

HEADS = """(float[b,s,8] x) => (float[b,s,8] y) {
  shape = Shape(x)  b0 = Gather(shape, i0)  b = Unsqueeze(b0, n0)  s = Slice(shape, n1, n2)
  c = Gather(shape, any)  d = Div(c, n2)  split = Concat<axis=0>(b, s, n2, d)
  h = Reshape(x, split)  t = Transpose<perm=[0,2,1,3]>(h)  r = Relu(t)
  u = Transpose<perm=[0,2,1,3]>(r)  later = Shape(u)  front = Slice(later, n0, n2)
  joined = Concat<axis=0>(front, any)  y = Reshape(u, joined) }"""

FOLDED = {"Relu", "Reshape"}


def check_sizes(model, *sizes):
    result = optimize(model)
    assert_same(model, result, *(random_feed(model, **each) for each in sizes))
    return result


def test_size_arithmetic_folds_away():
    assert operators(check(parse(HEADS.replace("b,s,", "3,5,"), **NUMBERS))).keys() <= FOLDED


def test_size_arithmetic_on_named_dimensions_folds_away():
    result = check_sizes(parse(HEADS, **NUMBERS), {"b": 3, "s": 5}, {"b": 1, "s": 1})
    assert operators(result).keys() <= FOLDED


def test_dimensions_without_a_name_are_unrelated():
    model = parse(
        """(float[a,4] x, float[b,4] z) => (float[c,4] y, int64[2] s) {
          t = Transpose(x)  u = Transpose(z)  m = Add(t, u)  y = Transpose(m)  s = Shape(y) }"""
    )
    feeds = [random_feed(model, a=a, b=b) for a, b in [(1, 3), (3, 1), (2, 2)]]
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].Clear()
    assert_same(model, optimize(model), *feeds)


def test_a_reshape_computes_the_sizes_that_it_cannot_copy():
    model = parse(
        """(float[a,b,4] x) => (float[4,b,a] y) {
          p = Transpose(x)  q = Transpose(p)  s = Shape(p)  y = Reshape(q, s) }"""
    )
    result = check_sizes(model, {"a": 2, "b": 3}, {"a": 5, "b": 1}, {"a": 1, "b": 7})
    assert "Transpose" not in operators(result)


def test_a_shape_keeps_no_value_alive():
    model = parse(
        """(float[a,3] x) => (float[3,a] y, int32[2] z) {
          t = Transpose(x)  s = Shape(t)  y = ConstantOfShape(s)  z = Cast<to=6>(s) }"""
    )
    assert "Transpose" not in operators(check_sizes(model, {"a": 2}, {"a": 5}))


def test_an_expand_that_keeps_dimensions_by_minus_one():
    model = parse(
        """(float[b,4] x) => (float[b,4] y) {
          b = Shape<end=1>(x)  asked = Concat<axis=0>(b, any)  keep = Equal(asked, any)
          target = Where(keep, n1, asked)  e = Expand(w, target)  y = Add(x, e) }""",
        w=(1, 4),
        **NUMBERS,
    )
    assert "Where" not in operators(check_sizes(model, {"b": 1}, {"b": 3}))


def test_the_sizes_of_images_follow_convolutions():
    model = parse(
        """(float[1,4,h,w] x) => (float[1,4,p,q] y) {
          a = Conv<strides=[2,2], pads=[1,1,1,1]>(x, k)  b = Conv<strides=[2,2]>(x, j)
          t = Transpose<perm=[0,2,3,1]>(a)  u = Transpose<perm=[0,2,3,1]>(b)
          s = Add(t, u)  y = Transpose<perm=[0,3,1,2]>(s) }""",
        k=(4, 4, 3, 3),
        j=(4, 4, 1, 1),
    )
    result = check_sizes(model, {"h": 7, "w": 8}, {"h": 1, "w": 2})
    assert operators(result) == {"Conv": 2, "Add": 1}


def test_an_empty_cache_is_a_size_like_any_other():
    model = parse(
        """(float[1,past,8] cache, float[1,s,8] x) => (float[1,all,2,4] y) {
          c = Concat<axis=1>(cache, x)  t = Transpose(c)  r = Relu(t)  u = Transpose(r)
          y = Reshape(u, heads) }""",
        heads=i64([1, -1, 2, 4]),
    )
    result = check_sizes(model, {"past": 0, "s": 3}, {"past": 4, "s": 1})
    assert "Transpose" not in operators(result)


@pytest.mark.parametrize("opset", [11, 13, 14])
def test_a_new_reshape_takes_an_empty_tensor(opset):
    model = parse(
        """(float[4,a,b] x) => (float[b,2,a,2] y) {
          t = Transpose<perm=[2,1,0]>(x)  r = Reshape(t, halves)
          y = Transpose<perm=[0,3,1,2]>(r) }""",
        opset,
        halves=i64([0, 0, 2, 2]),
    )
    result = check_sizes(model, {"a": 3, "b": 5}, {"a": 0, "b": 5}, {"a": 3, "b": 0})
    assert operators(result)["Transpose"] == 1


def test_sizes_that_depend_on_data():
    model = parse(
        """(float[4,4] x) => (float[n,2] y) {
          r = Relu(x)  i = NonZero(r)  f = Cast<to=1>(i)
          t = Transpose(f)  e = Exp(t)  u = Transpose(e)  y = Transpose(u) }"""
    )
    assert operators(check(model))["Transpose"] == 1


def test_an_unknown_shape_is_a_barrier_and_no_error():
    model = parse(
        """(float[4,4] x, int64[k] target) => (float[4,4] y) {
          a = Transpose(x)  b = Transpose(a)  u = Reshape(b, target)  v = Transpose(u)
          w = Reshape(v, square)  c = Transpose(w)  y = Transpose(c) }""",
        square=i64([4, 4]),
    )
    result = optimize(model)
    x = random_feed(model, k=0)["x"]
    assert_same(model, result, *({"x": x, "target": i64(t)} for t in ([2, 8], [2, 4, 2])))
    assert operators(result) == {"Reshape": 2, "Transpose": 1}


CUSTOM = """(float[b,4] x) => (float[b,4] y, int64[2] s) {
  r = Relu(x)  g = com.microsoft.Trilu(r)  t = Transpose(g)  y = Transpose(t)  s = Shape(g) }"""


def declare(model, **shapes):
    for name, shape in shapes.items():
        model.graph.value_info.append(onnx.helper.make_tensor_value_info(name, 1, shape))
    return model


def test_value_info_gives_the_shape_of_a_custom_operator():
    model = parse(CUSTOM, domains=["com.microsoft"])
    assert operators(check(model, b=3))["Transpose"] == 2
    assert "Transpose" not in operators(check(declare(model, g=["b", 4]), b=3))


def test_stale_value_info_is_not_believed():
    stale = declare(parse(CUSTOM, domains=["com.microsoft"]), r=[1, 4], g=[1, 4])
    assert operators(optimize(stale))["Shape"] == 1


def test_the_names_of_output_dimensions_are_not_believed():
    model = parse(
        """(float[n] x) => (float[n] y, int64[1] s) {
          c = Greater(x, zero)  y = Compress(x, c)  s = Shape(y) }""",
        zero=f32(0),
    )
    check(model, n=16)


def test_an_initializer_that_is_an_input_is_no_constant():
    model = parse(
        """(float[4,4] x, float[4,4] w, int64[2] target) => (float[a,b] y) {
          t = Transpose(w)  s = Add(x, t)  y = Reshape(s, target) }""",
        w=(4, 4),
        target=i64([2, 8]),
    )
    result = optimize(model)
    feed = random_feed(model) | {"target": i64([8, 2])}
    assert_same(model, result, feed, {"x": feed["x"]})
    assert result.graph.initializer == model.graph.initializer


def test_ir_version_3_gets_constant_nodes():
    model = parse("(float[4,4] x) => (float[1,16] y) { y = Flatten<axis=0>(x) }", 11)
    model.ir_version = 3
    assert not check(model).graph.initializer


def test_a_weight_stays_narrow_and_quantized():
    model = parse(
        """(float[64,64] x) => (float[64,64] y) {
          a = Cast<to=1>(half)  b = DequantizeLinear(codes, s)  c = Mul(x, a)  y = Add(c, b) }""",
        half=np.ones((64, 64), np.float16),
        codes=np.ones((64, 64), np.int8),
        s=f32(0.5),
    )
    result = check(model)
    assert constant(result, nodes(result, "Cast")[0].input[0]).dtype == np.float16
    assert constant(result, nodes(result, "DequantizeLinear")[0].input[0]).dtype == np.int8
