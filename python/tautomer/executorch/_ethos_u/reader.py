"""Translates a TOSA program into the optimizer's graph.

Movement becomes the operators of the same meaning. A kernel that computes carries the index of a
template, which the writer adds again on other operands, so that no rewrite changes how it rounds.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from tautomer import _core
from tautomer.executorch._ethos_u.kernels import Kernel, kernels
from tautomer.executorch._ethos_u.tosa import Operator, Program, Tensor, UnsupportedError

DTYPES = {
    "BOOL": "bool",
    "INT8": "i8",
    "INT16": "i16",
    "INT32": "i32",
    "INT48": "i64",
    "FP16": "f16",
    "FP32": "f32",
}


def _type(tensor: Tensor, shape: tuple[int, ...] | None = None) -> _core.Type:
    if tensor.dtype not in DTYPES:
        raise UnsupportedError(f"it has tensors of type {tensor.dtype}")
    return _core.Type(DTYPES[tensor.dtype], tensor.shape if shape is None else shape)


class Reader:
    """Holds `graph`, and what the writer has to know of where its parts came from."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.graph = _core.Graph()
        self.graph.inside_backend = True
        self.templates: list[Kernel] = []
        self.locations: list[str] = []
        """By a node's origin."""
        self.channels: list[tuple[int, int, int]] = []
        """The bias, multiplier and shift of each output channel of a convolution.

        In the graph its bias holds indices into this list, so that all three follow their channel.
        """
        self._numbers: dict[Hashable, int] = {}
        self._values = {x: self.graph.add_input(x.name, _type(x)) for x in program.inputs}
        for kernel in kernels(program):
            self.locations.append(kernel.operators[0].location)
            self._values[kernel.result] = self._add(kernel)
        for output in program.outputs:
            self.graph.add_output(self._value(output))

    def _value(self, tensor: Tensor) -> int:
        if tensor not in self._values:
            data = np.ascontiguousarray(tensor.values)
            self._values[tensor] = self.graph.add_constant("", _type(tensor), data.tobytes())
        return self._values[tensor]

    def _node(self, op: str, operands: list[int], result: _core.Type, **attributes: Any) -> int:
        origin = len(self.locations) - 1
        return self.graph.add_node(op, operands, [("", result)], attributes, origin=origin)[0]

    def _template(self, kernel: Kernel) -> int:
        """Equal kernels share one, so that the optimizer sees them as equal."""
        number = self._numbers.setdefault(kernel.identity(), len(self.templates))
        if number == len(self.templates):
            self.templates.append(kernel)
        return number

    def _add(self, kernel: Kernel) -> int:
        first, result = kernel.operators[0], _type(kernel.result)
        if kernel.core and not kernel.after and (value := self._add_movement(first)) is not None:
            return value
        if kernel.after and "CONV" in first.kind:
            return self._add_convolution(kernel)
        op, attributes = "tosa.kernel", dict[str, Any](template=self._template(kernel))
        if not kernel.core:
            op = "tosa.elementwise"
            attributes["axis_signature"] = ",".join(["()"] * len(kernel.operands)) + "->()"
        elif kernel.before:
            op = "sum"
            attributes.update(
                axes=sorted({x.attributes["axis"] for x in kernel.core}), keepdim=True
            )
        elif kernel.after:
            op = "tosa.matmul"
            attributes.update(axis_signature="(m,k),(k,n)->(m,n)", macs=first.inputs[0].shape[-1])
        return self._node(op, list(map(self._value, kernel.operands)), result, **attributes)

    def _add_movement(self, operator: Operator) -> int | None:
        (x, *rest), given, result = operator.inputs, operator.attributes, _type(operator.output)

        def add(op: str, **attributes: Any) -> int:
            return self._node(op, [self._value(x)], result, **attributes)

        match operator.kind:
            case "IDENTITY":
                return add("clone")
            case "RESHAPE":
                return add("view")
            case "TRANSPOSE":
                return add("permute", dims=given["perms"])
            case "TILE":
                return add("repeat", repeats=rest[0].values.tolist())
            case "PAD":
                return add("pad", pads=rest[0].values.tolist(), value=rest[1].values.item() + 0)
            case "REDUCE_MAX" if x.dtype.startswith("INT"):
                return add("amax", axes=[given["axis"]], keepdim=True)
            case "GATHER" if x.data is not None and rest[0].data is not None:
                if 0 <= rest[0].data.min() <= rest[0].data.max() < x.shape[1]:
                    picked = np.take_along_axis(x.data, rest[0].data[..., None], axis=1)
                    return self._value(Tensor.of(x.dtype, picked))
            case "CONCAT":
                parts = list(map(self._value, operator.inputs))
                return self._node("cat", parts, result, axis=given["axis"])
            case "SLICE":
                return self._add_slices(x, rest[0].values.tolist(), operator.output.shape)
        return None

    def _add_slices(self, x: Tensor, starts: list[int], sizes: tuple[int, ...]) -> int:
        value = self._value(x)
        for axis, (start, size) in enumerate(zip(starts, sizes, strict=True)):
            if size != x.shape[axis]:
                part = _type(x, sizes[: axis + 1] + x.shape[axis + 1 :])
                value = self._node(
                    "slice", [value], part, axis=axis, start=start, stop=start + size
                )
        return value

    def _add_channels(self, conv: Operator, rescale: Operator) -> int:
        count, first = conv.output.shape[-1], len(self.channels)
        columns = (each.values for each in (conv.inputs[2], *rescale.inputs[1:3]))
        self.channels += zip(*(np.broadcast_to(x, count).tolist() for x in columns), strict=True)
        return self._value(Tensor.of("INT32", range(first, first + count)))

    def _add_convolution(self, kernel: Kernel) -> int:
        conv, result = kernel.core[0], kernel.result
        x, weights, groups = conv.inputs[0], conv.inputs[1].values, 1
        if conv.kind == "DEPTHWISE_CONV2D":
            groups = x.shape[-1]
            weights = weights.reshape(*weights.shape[:2], -1, 1).transpose(2, 0, 1, 3)
        window = {"pads": conv.attributes["pad"], "stride": conv.attributes["stride"]}
        pointwise = conv.kind == "CONV2D" and not any(window["pads"])
        pointwise &= math.prod((*window["stride"], *weights.shape[1:3])) == 1
        matrix = Tensor.of("INT8", weights[:, 0, 0] if pointwise else weights)
        operands = [self._value(x), self._value(matrix), self._add_channels(conv, kernel.after[0])]
        template = self._template(kernel)
        if pointwise:
            return self._node("linear", operands, _type(result), requantized=template)
        window.update(dilation=conv.attributes["dilation"], groups=groups, channels_last=True)
        return self._node("conv", operands, _type(result), requantized=template, **window)
