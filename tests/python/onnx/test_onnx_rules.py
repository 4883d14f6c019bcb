"""The options `rules` and `exact`, and built-in equations as ONNX Runtime runs them."""

import numpy as np
import pytest
from onnx_checks import assert_same, check, operators, parse, random_feed

import tautomer


def test_a_rule_file_is_applied_and_named(tmp_path):
    model = parse("(float[64] x) => (float[64] y) { n = Neg(x) y = Abs(n) }")
    path = tmp_path / "my.rules"
    path.write_text("rule size exact abs(neg(x)) => abs(x)")
    assert operators(tautomer.optimize(model, "onnxruntime").program)["Neg"] == 1
    for rules in (path, str(path), [path]):
        result = tautomer.optimize(model, "onnxruntime", rules=rules)
        assert operators(result.program) == {"Abs": 1}
        assert "size" in result.report.applied
    path.write_text("rule wishful exact relu(x) => x")
    with pytest.raises(tautomer.Error, match=r"my\.rules:1:6: the rule `wishful` is false"):
        tautomer.optimize(model, rules=path)


def test_a_scale_and_a_shift_join_a_convolution_unless_exact():
    text = "(float[1,4,8,8] x) => (float[1,6,6,6] y) { c = Conv(x, w) s = Mul(c, g) y = Add(s, b) }"
    model = parse(text, w=(6, 4, 3, 3), g=(1, 6, 1, 1), b=(1, 6, 1, 1))
    result = tautomer.optimize(model, "onnxruntime")
    assert operators(result.program) == {"Conv": 1}
    assert result.report.rounded
    assert_same(model, result.program, random_feed(model, 1), random_feed(model, 2))
    exact = tautomer.optimize(model, "onnxruntime", exact=True)
    assert operators(exact.program) == operators(model)
    assert not exact.report.rounded


def test_bounds_are_one_clip():
    text = "(float[4,6] x) => (float[4,6] y) { r = Relu(x) a = Min(r, high) y = Max(a, low) }"
    model = parse(text, high=np.float32(3), low=np.float32(1))
    assert operators(check(model)) == {"Clip": 1}


def test_a_batch_norm_joins_a_transposed_convolution():
    model = parse(
        """(float[1,4,5,5] x) => (float[1,4,7,7] y) {
          c = ConvTranspose(x, w) y = BatchNormalization(c, g, b, m, v) }""",
        w=(4, 4, 3, 3),
        g=(4,),
        b=(4,),
        m=(4,),
        v=np.float32([0.5, 1, 2, 3]),
    )
    assert operators(check(model)) == {"ConvTranspose": 1}
