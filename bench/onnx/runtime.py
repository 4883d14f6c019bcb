"""Runs, optimizes and times ONNX models in ONNX Runtime's CPU provider, on one thread."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import numpy_helper

Feed = Mapping[str, NDArray[Any]]

# The share of an output's largest value by which sums in another order may differ.
TOLERANCE = 1e-5

_LEVELS = onnxruntime.GraphOptimizationLevel
OFF, BASIC, ALL = _LEVELS.ORT_DISABLE_ALL, _LEVELS.ORT_ENABLE_BASIC, _LEVELS.ORT_ENABLE_ALL


def session(model: onnx.ModelProto | str, level: Any = OFF, save_to: str = "") -> Any:
    """Loads a model or a file."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.optimized_model_filepath = save_to
    source = model if isinstance(model, str) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run(model: onnx.ModelProto | str, feed: Feed) -> list[Any]:
    """Returns the outputs with all optimizations off, since some of those change results."""
    return list(session(model).run(None, feed))


def optimized(model: onnx.ModelProto, level: Any) -> onnx.ModelProto:
    """Returns what ONNX Runtime's own optimizer makes of `model`."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.onnx")
        session(model, level, save_to=path)
        return onnx.load(path)


def exposing(model: onnx.ModelProto, names: Sequence[str]) -> onnx.ModelProto:
    """Returns a copy that also has the inner values of those names as outputs."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    outputs = {output.name for output in model.graph.output}
    exposed.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in outputs)
    return exposed


def values(model: onnx.ModelProto, names: Sequence[str], feed: Feed) -> list[Any]:
    return list(session(exposing(model, names)).run(names, feed)) if names else []


def _reading(model: onnx.ModelProto, given: Feed) -> onnx.ModelProto:
    """Returns a copy whose readers of those values get `given`. Its own go to `<name>.own`."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for node in copy.graph.node:
        node.output[:] = [f"{name}.own" if name in given else name for name in node.output]
    copy.graph.initializer.extend(numpy_helper.from_array(given[name], name) for name in given)
    return copy


def rounds_apart(model: onnx.ModelProto, other: onnx.ModelProto, feed: Feed) -> bool:
    """Whether `other` differs only as a sum in another order can, by rounding to the next code.

    It runs on the codes of `model`, paired by name, so that no difference spreads. Its own codes
    may then be off by one step in one element of a thousand, and its outputs by `TOLERANCE`.
    """
    others = {name for node in other.graph.node for name in node.output}
    quantizes = (node for node in model.graph.node if node.op_type == "QuantizeLinear")
    names = [node.output[0] for node in quantizes if node.output[0] in others]
    pairs = zip(names, values(model, names, feed), values(other, names, feed), strict=True)
    codes = {name: want.reshape(got.shape) for name, want, got in pairs}
    guided = _reading(other, codes)
    for name, own in zip(names, values(guided, [f"{n}.own" for n in names], feed), strict=True):
        steps = np.abs(codes[name].astype(int) - own.astype(int))
        if steps.max(initial=0) > 1 or steps.sum() > max(1, steps.size // 1000):
            return False
    return largest_difference(run(model, feed), run(guided, feed)) <= TOLERANCE


def largest_difference(expected: Sequence[Any], actual: Sequence[Any]) -> float:
    """Returns the largest difference in any output, as a share of that output's largest value."""
    shares = [0.0]
    for want, got in zip(expected, actual, strict=True):
        if (want.dtype, want.shape) != (got.dtype, got.shape):
            return float("inf")
        if want.dtype.kind != "f":
            shares.append(0.0 if np.array_equal(want, got) else float("inf"))
            continue
        finite = np.isfinite(want)
        if not np.array_equal(want[~finite], got[~finite], equal_nan=True):
            return float("inf")
        want, got = want[finite].astype(float), got[finite].astype(float)
        if not np.array_equal(want, got):
            shares.append(np.abs(want - got).max() / max(np.abs(want).max(), 1e-30))
    return float(np.nan_to_num(shares, nan=np.inf).max())
