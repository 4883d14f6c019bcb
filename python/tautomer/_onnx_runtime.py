"""Runs an ONNX model in ONNX Runtime's CPU provider."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

_OPEN_SIZE = 16


def seeded_inputs(model: onnx.ModelProto, sizes: Mapping[str, int]) -> dict[str, Any]:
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


def load(
    model: onnx.ModelProto, threads: int = 1, optimizing: bool = True, profile: str = ""
) -> tuple[Any, int]:
    """Returns a session, and the bytes of the model's files. `profile` starts a trace's path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_profiling, options.profile_file_prefix = bool(profile), profile
    # Spinning threads would slow the session that runs next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimizing:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with tempfile.TemporaryDirectory() as folder:
        copy, path = onnx.ModelProto(), f"{folder}/model.onnx"
        copy.CopyFrom(model)  # Saving takes the weights out of it, since they may be over 2 GB.
        onnx.save_model(copy, path, save_as_external_data=True, size_threshold=1 << 16)
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]), size
