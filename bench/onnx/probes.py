"""Models of one kernel each, in several sizes, on which the profile's rates are fitted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bench.onnx import runtime

_Shape = tuple[int, ...]
# A shape stands for an input of the model, an array for a constant.
_Operand = _Shape | NDArray[Any]

# From 1 KiB to 600 KiB of floats, with short rows and with long ones.
_IMAGES = ((1, 8, 4, 8), (2, 16, 12, 20), (4, 48, 24, 6), (1, 32, 8, 96), (2, 96, 28, 28))
_PERMUTATIONS = {
    "matrix transpose": ((0, 2, 3, 1), (0, 3, 1, 2), (0, 1, 3, 2)),
    "row transpose": ((0, 2, 1, 3), (2, 0, 1, 3), (2, 1, 0, 3)),
    "other transpose": ((0, 3, 2, 1), (3, 2, 1, 0)),
}
_ON_CODES = ("DequantizeLinear", "MatMulInteger", "ConvInteger")


@dataclass(frozen=True)
class Probe:
    row: str
    """The name under which the profile's row says that it is measured."""
    op_type: str
    operands: Sequence[_Operand]
    attributes: dict[str, Any]
    quantized: bool = False
    """The node stands between DequantizeLinear and QuantizeLinear nodes."""
    outputs: int = 1

    def build(self) -> tuple[onnx.ModelProto, runtime.Feed]:
        random = np.random.default_rng(0)
        graph = onnx.GraphProto(name="probe", output=[onnx.ValueInfoProto(name="y")])
        feed: dict[str, NDArray[Any]] = {}

        def constant(array: Any) -> str:
            name = f"c{len(graph.initializer)}"
            graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
            return name

        def add(op_type: str, inputs: list[str], **attributes: Any) -> str:
            name = f"v{len(graph.node)}"
            graph.node.append(helper.make_node(op_type, inputs, [name], **attributes))
            return name

        def converted(op_type: str, name: str, codes: Any = np.uint8) -> str:
            return add(op_type, [name, constant(np.float32(0.05)), constant(codes(0))])

        def read(operand: _Operand) -> str:
            if not isinstance(operand, tuple):
                if not self.quantized or operand.dtype.kind != "f":
                    return constant(operand)
                return converted("DequantizeLinear", constant(operand.astype(np.int8)), np.int8)
            name, codes = f"x{len(feed)}", self.quantized or self.op_type in _ON_CODES
            feed[name] = random.uniform(0, 4, operand).astype(np.uint8 if codes else np.float32)
            dtype = helper.np_dtype_to_tensor_dtype(feed[name].dtype)
            graph.input.append(helper.make_tensor_value_info(name, dtype, operand))
            return converted("DequantizeLinear", name) if self.quantized else name

        result = add(self.op_type, [read(each) for each in self.operands], **self.attributes)
        if self.quantized:
            converted("QuantizeLinear", result)
        graph.node[-1].output[0] = "y"
        graph.node[-1].output.extend(f"y{number}" for number in range(1, self.outputs))
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=9, opset_imports=opsets), feed


def _ints(*numbers: int) -> NDArray[Any]:
    return np.array(numbers, np.int64)


def _weight(*shape: int) -> NDArray[Any]:
    return np.ones(shape, np.float32)


def _of_image(x: _Shape, quantized: bool) -> Iterator[Probe]:
    def probe(row: str, op_type: str, *operands: _Operand, **attributes: Any) -> Probe:
        # Movement has the same rates for every element type.
        row = f"8-bit {row}" if quantized and row not in (*_PERMUTATIONS, "copy") else row
        return Probe(row, op_type, (x, *operands), attributes, quantized)

    for row, permutations in _PERMUTATIONS.items():
        yield from (probe(row, "Transpose", perm=perm) for perm in permutations)
    for axis in (1, 2, 3):
        yield probe("copy", "Slice", _ints(0), _ints(x[axis] // 2), _ints(axis))
        yield probe("copy", "Concat", x, axis=axis)
    for op_type in ("Add", "Mul"):
        for other in (x, x[-1:], (x[1], 1, 1)):
            yield probe("arithmetic", op_type, other)
    yield probe("activation", "Sigmoid")
    yield probe("softmax", "Softmax", axis=3)
    yield probe("pool", "AveragePool", kernel_shape=(2, 2), strides=(2, 2))
    yield probe("reduction", "GlobalAveragePool")
    if quantized:
        return
    yield probe("quantize", "QuantizeLinear", np.array(0.05, np.float32))
    yield probe("dequantize", "DequantizeLinear", np.array(0.05, np.float32))
    yield Probe("dynamic quantize", "DynamicQuantizeLinear", (x,), {}, outputs=3)
    yield probe("activation", "Tanh")
    yield probe("activation", "Gelu")
    yield probe("norm", "LayerNormalization", _weight(x[-1]), _weight(x[-1]))
    yield probe("reduction", "ReduceMean", _ints(3))
    for axis in (1, 2):
        yield probe("strided softmax", "Softmax", axis=axis)
    for axes in ((1,), (2,), (1, 2)):
        yield probe("strided reduction", "ReduceMean", _ints(*axes))


def _products(quantized: bool) -> Iterator[Probe]:
    prefix = "8-bit " if quantized else ""
    for channels, side in ((16, 4), (32, 16), (64, 12), (96, 24)):
        for kernel in (1, 3):
            operands = (1, channels, side, side), _weight(channels, channels, kernel, kernel)
            yield Probe(f"{prefix}conv", "Conv", operands, {"pads": [kernel // 2] * 4}, quantized)
    for rows, features in ((1, 64), (8, 16), (48, 96), (128, 256)):
        factors = (rows, features), _weight(features, 2 * features)
        yield Probe(f"{prefix}matmul", "MatMul", factors, {}, quantized)
    for batch, rows, features in ((2, 8, 8), (192, 4, 16), (48, 16, 16), (4, 64, 24), (6, 160, 64)):
        pair = (batch, rows, features), (batch, features, rows)
        yield Probe(f"{prefix}matmul", "MatMul", pair, {}, quantized)


def _integer_products() -> Iterator[Probe]:
    for channels, side, kernel in (16, 4, 1), (32, 16, 3), (64, 12, 1), (96, 24, 3):
        filters = np.ones((channels, channels, kernel, kernel), np.uint8)
        yield Probe("integer conv", "ConvInteger", ((1, channels, side, side), filters), {})
    for rows, depth in (1, 64), (8, 32), (1, 512), (48, 96), (128, 256):
        width = 2 * depth
        codes = np.ones((depth, width), np.int8)
        yield Probe("integer matmul", "MatMulInteger", ((rows, depth), codes), {})
        packed = np.ones((width, depth // 32, 16), np.uint8), _weight(width * depth // 32)
        sizes = {"K": depth, "N": width, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
        yield Probe("4-bit matmul", "MatMulNBits", ((rows, depth), *packed), sizes)


def probes() -> Iterator[Probe]:
    yield from _integer_products()
    for quantized in (False, True):
        yield from _products(quantized)
        for matrices in ((512, 2, 4), (256, 12, 3), (1, 3, 4096)):
            yield Probe(
                "matrix transpose", "Transpose", (matrices,), {"perm": (0, 2, 1)}, quantized
            )
        for shape in _IMAGES:
            yield from _of_image(shape, quantized)
