"""Optimizes an `onnx.ModelProto`."""

from __future__ import annotations

import os
import tempfile

import onnx
from google.protobuf.message import EncodeError

from tautomer import _core
from tautomer._optimizer import Optimizer
from tautomer._report import Report


def optimize_model(model: onnx.ModelProto, optimizer: Optimizer) -> tuple[onnx.ModelProto, Report]:
    """Returns an optimized copy of `model`."""
    try:
        serialized = model.SerializeToString()
    except EncodeError:
        return _optimize_as_files(model, optimizer)
    graph, report = optimizer(_core.parse_onnx(serialized, optimizer.exact), whole=True)
    return onnx.load_model_from_string(_core.serialize_onnx(graph)), report


def _optimize_as_files(
    model: onnx.ModelProto, optimizer: Optimizer
) -> tuple[onnx.ModelProto, Report]:
    """For a model over 2 GB, which protobuf can hold but not serialize."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.onnx")
        copy = onnx.ModelProto()
        copy.CopyFrom(model)  # Saving takes the weights out of it.
        onnx.save_model(copy, path, save_as_external_data=True, location="model.onnx.data")
        del copy
        graph, report = optimizer(_core.read_onnx(path, optimizer.exact), whole=True)
        _core.write_onnx(graph, path)
        return onnx.load_model(path), report
