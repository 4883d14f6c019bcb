"""Optimizes an `onnx.ModelProto`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import onnx
from google.protobuf.message import EncodeError

from tautomer import _answers, _core
from tautomer._optimizer import Optimizer
from tautomer._report import Report

_Found = TypeVar("_Found")


def _through(
    model: onnx.ModelProto,
    reading: _core.ReadOptions,
    change: Callable[[_core.Graph], tuple[_core.Graph, _Found]],
) -> tuple[onnx.ModelProto, _Found]:
    try:
        serialized = model.SerializeToString()
    except EncodeError:
        return _through_files(model, reading, change)
    graph, found = change(_core.parse_onnx(serialized, reading))
    return onnx.load_model_from_string(_core.serialize_onnx(graph)), found


def _through_files(
    model: onnx.ModelProto,
    reading: _core.ReadOptions,
    change: Callable[[_core.Graph], tuple[_core.Graph, _Found]],
) -> tuple[onnx.ModelProto, _Found]:
    """For a model over 2 GB, which protobuf can hold but not serialize."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.onnx")
        copy = onnx.ModelProto()
        copy.CopyFrom(model)  # Saving takes the weights out of it.
        onnx.save_model(copy, path, save_as_external_data=True, location="model.onnx.data")
        del copy
        graph, found = change(_core.read_onnx(path, reading))
        _core.write_onnx(graph, path)
        return onnx.load_model(path), found


def optimize_model(
    model: onnx.ModelProto,
    optimizer: Optimizer,
    shapes: Mapping[str, Sequence[int]],
    forms: Sequence[Mapping[str, str]],
    verify: bool,
) -> tuple[onnx.ModelProto, Report]:
    """Returns an optimized copy, with inputs of those `shapes`, and all ports in those `forms`."""
    reading = _core.ReadOptions(shapes, optimizer.exact, *forms)
    result, report = _through(model, reading, lambda graph: optimizer(graph, whole=True))
    if verify:
        from tautomer import _onnx_runtime

        given = model
        if shapes or any(forms):
            given, _ = _through(model, reading, lambda graph: (graph, None))
        feed = _onnx_runtime.seeded_inputs(given, optimizer.sizes)
        sessions = (_onnx_runtime.load(each, optimizing=False)[0] for each in (given, result))
        expected, actual = (session.run(None, feed) for session in sessions)
        _answers.verify(expected, actual, "in ONNX Runtime")
    return result, report
