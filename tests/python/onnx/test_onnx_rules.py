"""The options `rules` and `exact`, and built-in equations as ONNX Runtime runs them."""

import pytest
from onnx_checks import assert_same, operators, parse, random_feed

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
    result = tautomer.optimize(model, "portable")
    assert operators(result.program) == {"Conv": 1}
    assert result.report.rounded
    assert_same(model, result.program, random_feed(model, 1), random_feed(model, 2))
    exact = tautomer.optimize(model, "portable", exact=True)
    assert operators(exact.program) == operators(model)
    assert not exact.report.rounded
