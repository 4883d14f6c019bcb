"""The optimizers that Tautomer is compared with, each with its default settings."""

from __future__ import annotations

import contextlib
import copy
import io
from collections.abc import Callable

import onnx
import onnxsim
import onnxslim

from bench.onnx import runtime


def _onnxruntime(model: onnx.ModelProto) -> onnx.ModelProto:
    """The highest level that writes standard operators. The others follow when a model is run."""
    return runtime.optimized(model, runtime.BASIC)


def _onnxslim(model: onnx.ModelProto) -> onnx.ModelProto:
    result: onnx.ModelProto = onnxslim.slim(copy.deepcopy(model))
    return result


def _onnxsim(model: onnx.ModelProto) -> onnx.ModelProto:
    with contextlib.redirect_stdout(io.StringIO()):
        result: onnx.ModelProto = onnxsim.simplify(copy.deepcopy(model))[0]
    return result


PEERS: dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]] = {
    "ONNX Runtime": _onnxruntime,
    "onnxslim": _onnxslim,
    "onnxsim": _onnxsim,
}
