"""TOSA's elementwise operators, and what those on integers compute."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tautomer.executorch._ethos_u.tosa import Operator, Tensor, numpy_type

Codes = NDArray[np.int64]

_UNARY = """ABS BITWISE_NOT CAST CEIL CLAMP CLZ COS ERF EXP FLOOR LOG LOGICAL_NOT NEGATE RECIPROCAL
    RESCALE RSQRT SIGMOID SIN TABLE TANH"""
_BINARY = """ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR BITWISE_XOR EQUAL GREATER
    GREATER_EQUAL INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT LOGICAL_OR LOGICAL_RIGHT_SHIFT LOGICAL_XOR
    MAXIMUM MINIMUM MUL POW SUB"""
_ARITY = dict.fromkeys(_UNARY.split(), 1) | dict.fromkeys(_BINARY.split(), 2) | {"SELECT": 3}
_PLAIN: dict[str, Any] = {
    "ABS": np.abs,
    "ADD": np.add,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "SUB": np.subtract,
}
_INTEGERS = ("INT8", "INT16", "INT32")


def operands(operator: Operator | None) -> list[Tensor]:
    """Returns none unless it treats all positions alike. Its other inputs are parameters."""
    if operator is None or operator.attributes.get("per_channel"):
        return []
    arity = _ARITY.get(operator.kind, 0)
    known = all(each.data is not None for each in operator.inputs[arity:])
    return operator.inputs[:arity] if known else []


def _rounding_shift(values: Codes, shift: int) -> Codes:
    return (values + (1 << shift >> 1)) >> shift


def _rescale(operator: Operator, codes: Codes) -> Codes | None:
    multiplier, shift, zero_in, zero_out = (int(each.values[0]) for each in operator.inputs[1:])
    given = operator.attributes
    if given["input_unsigned"] or given["output_unsigned"] or not 2 <= shift <= 62:
        return None
    if given["rounding_mode"] != "SINGLE_ROUND":
        return None
    limits = np.iinfo(numpy_type(operator.output.dtype))
    result = _rounding_shift((codes - zero_in) * multiplier, shift) + zero_out
    # Beyond 32 bits, TOSA does not say what comes out.
    return result.clip(limits.min, limits.max) if np.abs(result).max() < 2**31 else None


def _compute(operator: Operator, codes: Sequence[Codes]) -> Codes | None:
    match operator.kind:
        case "RESCALE":
            return _rescale(operator, codes[0])
        case "MUL":
            return _rounding_shift(codes[0] * codes[1], int(operator.inputs[2].values[0]))
        case "CLAMP":
            limits = (bytes(operator.attributes[each]) for each in ("min_val", "max_val"))
            low, high = (np.frombuffer(raw, numpy_type(operator.output.dtype), 1) for raw in limits)
            return codes[0].clip(low, high)
        case "TABLE" if operator.inputs[0].dtype == "INT8":
            return operator.inputs[1].values.astype(np.int64)[codes[0] + 128]
    return _PLAIN[operator.kind](*codes) if operator.kind in _PLAIN else None


def evaluate(operator: Operator, codes: Sequence[Codes]) -> Codes | None:
    """Returns the result for these operands, if it is known and fits its type."""
    if any(each.dtype not in _INTEGERS for each in (*operands(operator), operator.output)):
        return None
    result = _compute(operator, codes)
    if result is None or (result.astype(numpy_type(operator.output.dtype)) != result).any():
        return None
    return result
