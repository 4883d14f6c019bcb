"""An ONNX model in ONNX Runtime's CPU provider, with and without Tautomer."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from tautomer._compare.results import Pair, Runnable, tolerance_for
from tautomer._optimize import optimize
from tautomer._optimizer import Backend, Options

_OPEN_SIZE = 16


def _seeded_inputs(model: onnx.ModelProto, sizes: Mapping[str, int]) -> dict[str, Any]:
    """Normal floats, and ones for integers, which will do for both tokens and masks."""
    random, feed = np.random.default_rng(0), {}
    defaults = {tensor.name for tensor in model.graph.initializer}
    for value in (each for each in model.graph.input if each.name not in defaults):
        tensor = value.type.tensor_type
        if not tensor.HasField("shape"):
            raise ValueError(
                f"the input '{value.name}' has no shape to make it up from; give inputs"
            )
        shape = [
            dim.dim_value
            if dim.dim_value > 0
            else sizes.get(
                f"{value.name}.{axis}", sizes.get(dim.dim_param, _OPEN_SIZE if axis else 1)
            )
            for axis, dim in enumerate(tensor.shape.dim)
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feed[value.name] = (
            random.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
        ).astype(dtype)
    return feed


def _loaded(
    model: onnx.ModelProto, feed: Mapping[str, Any], threads: int, optimizing: bool = True
) -> Runnable:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry(
        "session.intra_op.allow_spinning", "0"
    )  # The other one is next.
    if not optimizing:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with tempfile.TemporaryDirectory() as folder:
        copy = onnx.ModelProto()
        copy.CopyFrom(model)  # Saving takes the weights out of it, since they may be over 2 GB.
        onnx.save_model(
            copy, path := f"{folder}/model.onnx", save_as_external_data=True, size_threshold=1 << 16
        )
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return Runnable(lambda: session.run(None, dict(feed)), size, len(model.graph.node))


def prepare(
    model: Any,
    inputs: Any,
    backend: Backend | None,
    threads: int,
    progress: Callable[[str], object],
    options: Options,
) -> Pair:
    if isinstance(model, (str, os.PathLike)):
        progress(f"Reading {os.fspath(model)}")
        model = onnx.load(os.fspath(model))
    progress("Optimizing")
    result = optimize(model, backend or "onnxruntime", **options)
    feed = _seeded_inputs(model, options.get("sizes") or {}) if inputs is None else inputs
    progress("Loading both")
    expected = _loaded(model, feed, threads, optimizing=False).run()
    stock, ours = (_loaded(each, feed, threads) for each in (model, result.program))
    return Pair(stock, ours, expected, tolerance_for(expected), [result.report])
