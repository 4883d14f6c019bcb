"""Translates a delegate into the optimizer's graph.

Movement and conversions become the operators of the same meaning. A kernel that computes keeps a
`template` attribute, the index of an `XNode` like it, from which the writer copies its parameters.
Quantized kernels work directly on codes, so that no rewrite can change how they round.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tautomer import _core
from tautomer.executorch._xnnpack.delegate import (
    EXTERNAL_INPUT,
    EXTERNAL_OUTPUT,
    TRANSPOSE_B,
    Delegate,
    Format,
    UnsupportedError,
    kind_of,
    operands_of,
    results_of,
    tensor_of,
)
from tautomer.executorch._xnnpack.extents import Bound, Extents

_Call = tuple[str, dict[str, Any]]

_DTYPES = {
    "fp32": "f32",
    "fp16": "f16",
    "bf16": "bf16",
    "qint8": "i8",
    "qcint8": "i8",
    "qint32": "i32",
    "qcint32": "i32",
}
_UNARY = {
    "Abs": "abs",
    "Ceiling": "ceil",
    "Cos": "cos",
    "Exp": "exp",
    "Floor": "floor",
    "Gelu": "gelu",
    "Hardswish": "hardswish",
    "Log": "log",
    "Negate": "neg",
    "ReciprocalSquareRoot": "rsqrt",
    "Sigmoid": "sigmoid",
    "Sin": "sin",
    "SquareRoot": "sqrt",
    "Tanh": "tanh",
}
_BINARY = {
    "Add": "add",
    "Div": "div",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "Multiply": "mul",
    "Subtract": "sub",
}
_SIGNATURES = {
    **dict.fromkeys([*_UNARY, "Clamp", "ELU", "LeakyReLU", "Square"], "()->()"),
    **dict.fromkeys([*_BINARY, "PReLU"], "(),()->()"),
    "FullyConnected": "(k)->(n)",
    "Softmax": "(k)->(k)",
}


class Reader:
    """Holds `graph`, and what the writer has to know of where its parts came from."""

    def __init__(self, delegate: Delegate, typical: Mapping[str, int] | None = None) -> None:
        self.delegate = delegate
        self.graph = _core.Graph()
        self.graph.inside_backend = True
        self.extents = Extents(self.graph, typical or {})
        self.xvalues = {tensor_of(value).id_out: value for value in delegate.graph.xvalues}
        self.sources: dict[str, int] = {}
        """The ids of the graph's inputs and constants, by name."""
        self.outputs = self._externals(EXTERNAL_OUTPUT)
        self.template_ops: set[tuple[int, str]] = set()
        self._templates: dict[str, int] = {}
        self._values: dict[int, int] = {}
        self._depthwise_weights: dict[int, int] = {}

        for xid in self._externals(EXTERNAL_INPUT):
            self._add_input(xid)
        for index, node in enumerate(delegate.graph.xnodes):
            self._add_node(index, node)
        for xid in self.outputs:
            value = self._value(xid)
            self.graph.add_output(self._view(value, []) if self._is_scalar(xid) else value)

    def format(self, xid: int) -> Format:
        return Format.of(self.xvalues[xid])

    def _tensor(self, xid: int) -> Any:
        return tensor_of(self.xvalues[xid])

    def _externals(self, flag: int) -> list[int]:
        xids = [xid for xid in self.xvalues if self._tensor(xid).flags & flag]
        if len({self._tensor(xid).external_id for xid in xids}) < len(xids):
            raise UnsupportedError("one of its arguments is defined twice")
        return sorted(xids, key=lambda xid: self._tensor(xid).external_id)

    def _is_scalar(self, xid: int) -> bool:
        return self._tensor(xid).external_id in self.delegate.scalars

    def _type(self, xid: int, shape: list[int] | None = None) -> _core.Type:
        dtype = _DTYPES.get(self.format(xid).name)
        if dtype is None:  # Packed, or with parameters that exist only at run time.
            return _core.Type("unknown", [])
        return _core.Type(
            dtype, self.extents.read(self._tensor(xid).dims if shape is None else shape)
        )

    def _data(self, xid: int) -> bytes | None:
        """Returns the elements of a constant that the optimizer may look at."""
        tensor = self._tensor(xid)
        if not tensor.constant_buffer_idx or self.format(xid).name not in _DTYPES:
            return None
        key = self.delegate.graph.constant_data[tensor.constant_buffer_idx].named_key
        data = self.delegate.constants.get(key)
        if data is None:
            return None
        # A constant that is a view is stored with all of its base.
        bits = int(_DTYPES[self.format(xid).name].lstrip("bfi"))
        return data if len(data) * 8 == math.prod(tensor.dims) * bits else None

    def _source(self, xid: int, suffix: str = "") -> str:
        name = f"x{xid}{suffix}"
        self.sources[name] = xid
        return name

    def _view(self, value: int, shape: list[int]) -> int:
        result = _core.Type(self.graph.value(value).type.dtype, shape)
        return self.graph.add_node("view", [value], [("", result)])[0]

    def _add_input(self, xid: int) -> None:
        scalar = self._is_scalar(xid)
        value = self.graph.add_input(self._source(xid), self._type(xid, [] if scalar else None))
        self._values[xid] = self._view(value, self._tensor(xid).dims) if scalar else value

    def _value(self, xid: int) -> int:
        if xid not in self._values:
            if not self._tensor(xid).constant_buffer_idx:
                raise UnsupportedError(f"nothing computes its value {xid}")
            if (data := self._data(xid)) is None:
                self._add_input(xid)  # Which keeps it from being folded.
            else:
                name = self._source(xid)
                self._values[xid] = self.graph.add_constant(name, self._type(xid), data)
        return self._values[xid]

    def _depthwise_weight(self, xid: int) -> int:
        """Returns XNNPACK's [1, height, width, channels] as [channels, height, width, 1]."""
        if xid not in self._depthwise_weights:
            _, height, width, channels = self._tensor(xid).dims
            data = np.frombuffer(self._data(xid) or b"", np.uint8)
            self._depthwise_weights[xid] = self.graph.add_constant(
                self._source(xid, "_by_channel"),
                self._type(xid, [channels, height, width, 1]),
                data.reshape(height * width, channels, -1).swapaxes(0, 1).tobytes(),
            )
        return self._depthwise_weights[xid]

    def _add_node(self, index: int, node: Any) -> None:
        reads, writes = list(operands_of(node).values()), list(results_of(node).values())
        if any(xid in self._values for xid in writes):
            raise UnsupportedError(f"its node {index} overwrites a value")
        call = self._movement(node, reads, writes[0]) or self._conversion(node, reads[0], writes[0])
        try:
            self._add_call(index, node, call or self._kernel(index, node, reads, writes))
        except _core.Error:
            sizes = (size for xid in (*reads, *writes) for size in self._tensor(xid).dims)
            if not any(isinstance(size, Bound) for size in sizes):
                raise
            # Its dynamic extents follow from each other by more than products.
            self._add_call(
                index, node, self._templated(index, node, f"xnnpack.{kind_of(node)}", {})
            )

    def _add_call(self, index: int, node: Any, call: _Call) -> None:
        (op, attributes), writes = call, list(results_of(node).values())
        depthwise = op == "conv" and kind_of(node) == "DepthwiseConv2d"
        operands = [
            self._depthwise_weight(xid) if depthwise and position == 1 else self._value(xid)
            for position, xid in enumerate(operands_of(node).values())
        ]
        types = [(f"x{xid}", self._type(xid)) for xid in writes]
        results = self.graph.add_node(op, operands, types, attributes, origin=index)
        self._values.update(zip(writes, results, strict=True))

    def _movement(self, node: Any, reads: list[int], result: int) -> _Call | None:
        kind, fields, form = kind_of(node), node.xnode_union, self.format(result)
        if (
            form.name not in _DTYPES
            or not form.is_per_tensor
            or any(self.format(xid) != form for xid in reads)
        ):
            return None
        if kind == "Copy":
            return "clone", {}
        if kind == "StaticReshape":
            return "view", {}
        if kind == "StaticTranspose":
            return "permute", {"dims": list(fields.perm)}
        if kind.startswith("Concatenate"):
            return "cat", {"axis": fields.axis}
        if kind == "StaticSlice":
            extents = zip(fields.sizes, self._tensor(reads[0]).dims, strict=True)
            axis, *more = [axis for axis, (size, whole) in enumerate(extents) if size != whole] or [
                0
            ]
            start = fields.offsets[axis]
            bounds = {"axis": axis, "start": start, "stop": start + fields.sizes[axis]}
            return None if more else ("slice", bounds)
        if kind == "StaticConstantPad" and (not form.quantization or fields.padding_value == 0):
            pairs = zip(fields.pre_paddings, fields.post_paddings, strict=True)
            value = form.quantization.zero_point if form.quantization else fields.padding_value
            return "pad", {"pads": [pad for pair in pairs for pad in pair], "value": value}
        return None

    def _conversion(self, node: Any, operand: int, result: int) -> _Call | None:
        names = self.format(operand).name, self.format(result).name
        if kind_of(node) != "Convert" or set(names) != {"fp32", "qint8"}:
            return None
        op, codes = ("quantize", result) if names[0] == "fp32" else ("dequantize", operand)
        parameters = self.format(codes).quantization
        return op, {"scale": float(parameters.scale), "zero_point": int(parameters.zero_point)}

    def _kernel(self, index: int, node: Any, reads: list[int], writes: list[int]) -> _Call:
        kind, fields = kind_of(node), node.xnode_union
        formats = [self.format(xid) for xid in (*reads, *writes)]
        plain = not node.output_min_max and all(form.quantization is None for form in formats)
        if kind == "BatchMatrixMultiply" and plain and not fields.flags & ~TRANSPOSE_B:
            return "matmul", {"transpose_b": True} if fields.flags else {}

        visible = all(form.name in _DTYPES for form in formats)
        weighted = visible and all(self._data(xid) is not None for xid in reads[1:])
        op, attributes = f"xnnpack.{kind}", dict[str, Any]()
        if plain and kind in _UNARY | _BINARY:
            op = (_UNARY | _BINARY)[kind]
        elif weighted and kind == "FullyConnected" and not fields.flags:
            op = "linear"
        elif weighted and kind in ("Conv2d", "DepthwiseConv2d"):
            op, attributes = "conv", _window(fields)
        elif visible and kind in _SIGNATURES:
            attributes = {"axis_signature": _SIGNATURES[kind]}

        return self._templated(index, node, op, attributes)

    def _templated(self, index: int, node: Any, op: str, attributes: dict[str, Any]) -> _Call:
        """Equal kernels share a template, so that the optimizer sees them as equal."""
        formats = list(map(self.format, (operands_of(node) | results_of(node)).values()))
        parameters = {
            name: value for name, value in vars(node.xnode_union).items() if name[-3:] != "_id"
        }
        identity = repr((op, kind_of(node), parameters, node.output_min_max, formats))
        template = self._templates.setdefault(identity, index)
        self.template_ops.add((template, op))
        return op, {**attributes, "template": template}


def _window(conv: Any) -> dict[str, Any]:
    return {
        "channels_last": True,
        "stride": [conv.subsampling_height, conv.subsampling_width],
        "dilation": [conv.dilation_height, conv.dilation_width],
        "pads": [conv.padding_top, conv.padding_bottom, conv.padding_left, conv.padding_right],
        "groups": conv.groups,
    }
