"""The optimizers that Tautomer is compared with, each with its default settings."""

from __future__ import annotations

import contextlib
import copy
import io
from collections.abc import Callable

import onnx
import onnxscript.optimizer
import onnxsim
import onnxslim

from bench.onnx import runtime

_Peer = Callable[[onnx.ModelProto], onnx.ModelProto]


def _onnxruntime(model: onnx.ModelProto) -> onnx.ModelProto:
    """The highest level that writes standard operators. The others follow when a model is run."""
    return runtime.optimized(model, runtime.BASIC)


def _onnxsim(model: onnx.ModelProto) -> onnx.ModelProto:
    with contextlib.redirect_stdout(io.StringIO()):
        result: onnx.ModelProto = onnxsim.simplify(model)[0]
    return result


def _on_a_copy(rewrite: _Peer) -> _Peer:
    return lambda model: rewrite(copy.deepcopy(model))


# These may change the model that they are given.
REWRITERS: dict[str, _Peer] = {
    "onnxslim": onnxslim.slim,
    "onnxsim": _onnxsim,
    "onnxscript": onnxscript.optimizer.optimize,
}

PEERS: dict[str, _Peer] = {
    "ONNX Runtime": _onnxruntime,
    "onnxslim": _on_a_copy(onnxslim.slim),
    "onnxsim": _on_a_copy(_onnxsim),
}
