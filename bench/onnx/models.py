"""The zoo as ONNX models, by both of PyTorch's exporters, in float and in QDQ form."""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
import warnings
from collections.abc import Iterator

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


def feed(name: str, seed: int = 0) -> runtime.Feed:
    return {"x": zoo.inputs(name, seed)[0].numpy()}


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
        calibration = _Calibration(feed(name, seed) for seed in range(100, 104))
        quantization.quantize_static(
            source, target, calibration, activation_type=PRECISIONS[precision]
        )
        return onnx.load(target)
