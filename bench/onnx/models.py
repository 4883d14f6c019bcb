"""The zoo as ONNX models, by both of PyTorch's exporters, in float and in QDQ form."""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
import warnings
from collections.abc import Iterator

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from bench import zoo
from bench.onnx import runtime

EXPORTERS = ("torchscript", "dynamo")
# The type of the activations' codes.
PRECISIONS = {
    "float": None,
    "uint8": quantization.QuantType.QUInt8,
    "int8": quantization.QuantType.QInt8,
}


def random_feed(model: onnx.ModelProto, seed: int) -> runtime.Feed:
    """Returns normal floats and small token ids. An open dimension has the size `seed + 1`."""
    random = np.random.default_rng(seed)
    defaults = {tensor.name for tensor in model.graph.initializer}
    feed = {}
    for value in (each for each in model.graph.input if each.name not in defaults):
        tensor = value.type.tensor_type
        shape = [dim.dim_value or seed + 1 for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        data = (
            random.standard_normal(shape) if dtype.kind == "f" else random.integers(100, size=shape)
        )
        feed[value.name] = data.astype(dtype)
    return feed


def export(name: str, exporter: str, dynamic_batch: bool = False) -> onnx.ModelProto:
    """Returns the model with the exporter's defaults, but for opset 17 from TorchScript."""
    model, inputs = zoo.build(name), zoo.inputs(name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if exporter == "dynamo":
            shapes = ({0: torch.export.Dim("batch")},) if dynamic_batch else None
            # An example of size 1 would be taken for a constant.
            inputs = (torch.cat([inputs[0]] * 2),) if dynamic_batch else inputs
            program = torch.onnx.export(
                model, inputs, input_names=["x"], dynamic_shapes=shapes, verbose=False
            )
            assert program is not None
            return program.model_proto
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "model.onnx")
            axes = {"x": {0: "batch"}} if dynamic_batch else None
            torch.onnx.export(
                model,
                inputs,
                path,
                input_names=["x"],
                dynamic_axes=axes,
                opset_version=17,
                dynamo=False,
            )
            return onnx.load(path)


class _Calibration:
    def __init__(self, feeds: Iterator[runtime.Feed]) -> None:
        self._feeds = feeds

    def get_next(self) -> runtime.Feed | None:
        return next(self._feeds, None)


def quantize(name: str, model: onnx.ModelProto, precision: str) -> onnx.ModelProto:
    """Returns `model` as ONNX Runtime's static quantizer writes it."""
    if PRECISIONS[precision] is None:
        return model
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        source, target = (os.path.join(folder, f"{each}.onnx") for each in ("float", "qdq"))
        onnx.save(model, source)
        calibration = _Calibration({"x": zoo.inputs(name, seed)[0].numpy()} for seed in range(4))
        quantization.quantize_static(
            source, target, calibration, activation_type=PRECISIONS[precision]
        )
        return onnx.load(target)
