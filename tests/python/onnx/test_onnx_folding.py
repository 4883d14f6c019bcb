"""What does not depend on the inputs is computed once, unless that would blow up the file."""

import numpy as np
from onnx_checks import check, operators, parse

f32, i64 = np.float32, np.int64


def test_a_rotary_table_and_a_causal_mask():
    model = parse(
        """(float[16,16] x) => (float[16,16] y) {
          i = Range(zero, length, one)  column = Unsqueeze(i, second)  p = Cast<to=1>(column)
          f = Pow(base, rates)  angles = MatMul(p, f)  c = Cos(angles)  m = Mul(x, c)
          later = Greater(i, column)  mask = Where(later, hidden, shown)  y = Add(m, mask) }""",
        zero=i64(0),
        one=i64(1),
        length=i64(16),
        second=i64([1]),
        base=f32(100),
        rates=-np.arange(16, dtype=f32)[None] / 16,
        hidden=f32(-5),
        shown=f32(0),
    )
    assert operators(check(model)) == {"Mul": 1, "Add": 1}


def test_weight_norm():
    model = parse(
        """(float[1,512,4] x) => (float[1,256,2] y) {
          n = ReduceL2(v, rest)  d = Div(v, n)  w = Mul(d, g)  y = Conv(x, w) }""",
        v=(256, 512, 3),
        g=(256, 1, 1),
        rest=i64([1, 2]),
    )
    result = check(model)
    assert operators(result) == {"Conv": 1}
    assert result.ByteSize() <= model.ByteSize()


def test_a_large_uniform_value_is_not_stored():
    model = parse(
        """(float[512,512] x) => (float[1024,512] y) {
          z = ConstantOfShape(s)  y = Concat<axis=0>(x, z) }""",
        s=i64([512, 512]),
    )
    assert check(model).ByteSize() < 1000


def test_the_last_bit_of_a_logarithm_is_the_runtimes_before_a_floor():
    model = parse(
        """(float[20] x) => (float[20] y) {
          l = Log(powers)  k = Log(three)  d = Div(l, k)  f = Floor(d)  y = Add(x, f) }""",
        powers=3 ** np.arange(20, dtype=f32),
        three=f32(3),
    )
    assert operators(check(model))["Log"] == 2
