"""The checks that the other tests and the benchmark rely on can fail."""

import numpy as np
import pytest
from onnx_checks import parse

from bench.onnx import runtime


@pytest.mark.parametrize("shift, accepted", [(0, True), (0.1, True), (0.2, False)])
def test_only_one_step_passes_for_rounding(shift, accepted):
    def model(offset):
        text = """(float[4] x) => (float[4] y) {
          a = Add(x, offset)  q = QuantizeLinear(a, s)  y = DequantizeLinear(q, s) }"""
        return parse(text, offset=np.float32([offset, 0, 0, 0]), s=np.float32(0.1))

    assert runtime.rounds_apart(model(0), model(shift), {"x": np.ones(4, np.float32)}) == accepted


@pytest.mark.parametrize(
    ("before", "after", "accepted"), [(3, 1, True), (3.5, 1, False), (3, 1.001, False)]
)
def test_a_step_of_rounding_hides_no_later_fault(before, after, accepted):
    def model(offset, before, after):
        text = """(float[4] x) => (float[4] y) {
          a = Add(x, offset)  q = QuantizeLinear(a, s)  d = DequantizeLinear(q, s)
          m = Mul(d, before)  r = QuantizeLinear(m, s)  e = DequantizeLinear(r, s)
          y = Mul(e, after) }"""
        scalars = {"s": 0.1, "before": before, "after": after, "offset": [offset, 0, 0, 0]}
        return parse(text, **{name: np.float32(value) for name, value in scalars.items()})

    feed = {"x": np.ones(4, np.float32)}
    assert runtime.rounds_apart(model(0, 3, 1), model(0.1, before, after), feed) == accepted
