"""Translates an optimized graph back into a delegate.

XNNPACK keeps quantization parameters on tensors. Each result takes them from the node that
computes it, and each reader checks that they are those it was built for.
"""

from __future__ import annotations

import dataclasses
import hashlib
from typing import Any

from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as schema

from tautomer import _core
from tautomer.executorch._xnnpack.delegate import (
    EXTERNAL_INPUT,
    NO_VALUE,
    TRANSPOSE_B,
    Delegate,
    Format,
    UnsupportedError,
    kind_of,
    operands_of,
    products_of_codes,
    results_of,
    tensor_of,
)
from tautomer.executorch._xnnpack.extents import Extent, is_static
from tautomer.executorch._xnnpack.reader import Reader

_FLOATS = {
    "f32": Format(schema.XNNDatatype.xnn_datatype_fp32),
    "f16": Format(schema.XNNDatatype.xnn_datatype_fp16),
    "bf16": Format(schema.XNNDatatype.xnn_datatype_bf16),
}
_MAX_CAT = 5
_MAX_RANK = 6
_NAMED_DATA = 2**64 - 1  # The offset of a constant that is found by its key.
_NO_DEBUG_HANDLE = 65535


def write(graph: _core.Graph, reader: Reader) -> Delegate:
    """Returns `graph`, which was optimized from the reader's, as a delegate."""
    return _Writer(graph, reader).delegate


class _Writer:
    def __init__(self, graph: _core.Graph, reader: Reader) -> None:
        self._graph = graph
        self._reader = reader
        self._old = reader.delegate.graph
        self._new = dataclasses.replace(
            self._old,
            xnodes=[],
            xvalues=[],
            input_ids=[],
            output_ids=[],
            constant_data=self._old.constant_data[:1],
        )
        self._constants: dict[str, bytes] = {}
        self._computed: dict[int, int] = {}
        self._sources: dict[tuple[int, str], int] = {}
        self._debug_handle = _NO_DEBUG_HANDLE
        self._products: dict[int, int] = {}  # The index of each, and that of its origin.

        for node in graph.nodes():
            self._add_node(node)
        for value, old in zip(graph.outputs(), reader.outputs, strict=True):
            self._add_output(value, old)
        if len(self._new.input_ids) != len(self._old.input_ids):
            raise UnsupportedError("one of its arguments would be left unread")
        self._keep_rounding_of_products()
        self.delegate = dataclasses.replace(
            reader.delegate, graph=self._new, constants=self._constants
        )

    def _format(self, xid: int) -> Format:
        return Format.of(self._new.xvalues[xid])

    def _tensor(self, xid: int) -> Any:
        return tensor_of(self._new.xvalues[xid])

    def _shape(self, value: int) -> list[int]:
        return self._reader.extents.write(self._extents(value))

    def _extents(self, value: int) -> list[Extent]:
        return self._graph.value(value).type.shape

    def _define(self, form: Format, shape: list[int], buffer: int = 0) -> int:
        if len(shape) > _MAX_RANK:
            raise UnsupportedError(f"it would have a tensor of rank {len(shape)}")
        xid = len(self._new.xvalues)
        value = schema.XNNTensorValue(form.datatype, len(shape), shape, buffer, NO_VALUE, 0, xid)
        if parameters := form.quantization:
            if getattr(parameters, "scale_buffer_idx", -1) > 0:
                index = self._keep_buffer(parameters.scale_buffer_idx)
                parameters = dataclasses.replace(parameters, scale_buffer_idx=index)
            value = schema.XNNQuantizedTensorValue(value, parameters)
        self._new.xvalues.append(schema.XValue(value))
        return xid

    def _keep_buffer(self, index: int) -> int:
        entry = self._old.constant_data[index]
        if entry.named_key in self._reader.delegate.constants:
            self._constants[entry.named_key] = self._reader.delegate.constants[entry.named_key]
        self._new.constant_data.append(entry)
        return len(self._new.constant_data) - 1

    def _add_buffer(self, data: bytes) -> int:
        key = hashlib.sha256(data).hexdigest()
        self._constants[key] = data
        self._new.constant_data.append(schema.ConstantDataOffset(_NAMED_DATA, len(data), key))
        return len(self._new.constant_data) - 1

    def _make_external(self, xid: int, old: Any) -> None:
        tensor = self._tensor(xid)
        tensor.external_id, tensor.flags = old.external_id, old.flags
        (self._new.input_ids if old.flags & EXTERNAL_INPUT else self._new.output_ids).append(xid)

    def _define_source(self, value: _core.Value, form: Format) -> int:
        shape = self._reader.extents.write(value.type.shape)
        if value.name in self._reader.sources:
            old = tensor_of(self._reader.xvalues[self._reader.sources[value.name]])
            if old.constant_buffer_idx:
                return self._define(form, old.dims, self._keep_buffer(old.constant_buffer_idx))
            xid = self._define(form, old.dims if value.type.dtype == "unknown" else shape)
            self._make_external(xid, old)
            return xid
        if not form.is_per_tensor:
            raise UnsupportedError("a weight would be moved away from its scales")
        return self._define(form, shape, self._add_buffer(bytes(value.data())))

    def _own_format(self, index: int) -> Format | None:
        """Returns None for constant codes, which take the format that their reader wants."""
        if index in self._computed:
            return self._format(self._computed[index])
        value = self._graph.value(index)
        if value.is_constant:
            return _FLOATS.get(value.type.dtype)
        return self._reader.format(self._reader.sources[value.name])

    def _read(self, index: int, form: Format) -> int:
        """Returns the id of a value for a reader that takes it to have the format `form`."""
        if self._own_format(index) not in (None, form):
            raise UnsupportedError("a tensor would need two sets of quantization parameters")
        if index in self._computed:
            return self._computed[index]
        key = index, repr(form)
        if key not in self._sources:
            self._sources[key] = self._define_source(self._graph.value(index), form)
        return self._sources[key]

    def _emit(self, fields: Any, bounds: Any = None) -> None:
        self._new.xnodes.append(schema.XNode(fields, self._debug_handle, bounds))

    def _reshape(self, xid: int, extents: list[Extent]) -> int:
        """The runtime works out a size of 0."""
        sizes = [size if isinstance(size, int) else 0 for size in extents]
        if sizes.count(0) > 1:
            raise UnsupportedError("it would have a view with two dynamic sizes")
        result = self._define(self._format(xid), self._reader.extents.write(extents))
        self._emit(schema.XNNStaticReshape(len(sizes), sizes, xid, result, 0))
        return result

    def _at_rank(self, value: int, form: Format, rank: int) -> int:
        xid, extents = self._read(value, form), self._extents(value)
        return xid if len(extents) == rank else self._reshape(xid, [*[1] * rank, *extents][-rank:])

    def _keep_rounding_of_products(self) -> None:
        """Has the runtime take a dequantize into the same products as before."""
        if not self._products:
            return
        before, after = map(products_of_codes, (self._old, self._new))
        if any(old in before and new not in after for new, old in self._products.items()):
            raise UnsupportedError("a matrix product would no longer read codes")
        anew = [new for new, old in self._products.items() if new in after and old not in before]
        if anew and self._reader.extents.any_dynamic:
            raise UnsupportedError("a matrix product would come to read codes")
        for index in sorted(anew, reverse=True):
            product = self._new.xnodes[index]
            operand = product.xnode_union.input2_id
            shape = self._tensor(operand).dims
            product.xnode_union.input2_id = fenced = self._define(self._format(operand), shape)
            # The runtime works out a size of 0. It could drop a reshape that names them all.
            fence = schema.XNNStaticReshape(len(shape), [0, *shape[1:]], operand, fenced, 0)
            self._new.xnodes.insert(index, schema.XNode(fence, product.debug_handle))

    def _add_output(self, value: int, old: int) -> None:
        form = self._own_format(value) or self._reader.format(old)
        xid = self._read(value, form)
        if self._tensor(xid).flags or self._tensor(xid).constant_buffer_idx:
            source, xid = xid, self._define(form, self._shape(value))
            self._emit(schema.XNNCopy(source, xid, 0))
        self._make_external(xid, tensor_of(self._reader.xvalues[old]))

    def _add_node(self, node: _core.Node) -> None:
        if node.origin >= 0:
            self._debug_handle = self._old.xnodes[node.origin].debug_handle
        attributes: dict[str, Any] = node.attributes
        if "template" in attributes:
            results = self._kernel(node, attributes["template"])
        elif node.op in ("quantize", "dequantize"):
            results = [self._conversion(node, attributes)]
        elif node.op in ("matmul", "bmm", "mm"):
            results = [self._matmul(node, attributes)]
        else:
            results = [self._movement(node, attributes)]
        self._computed.update(zip(node.results, results, strict=True))

    def _kernel(self, node: _core.Node, index: int) -> list[int]:
        template = self._old.xnodes[index]
        if (index, node.op) not in self._reader.template_ops:
            raise UnsupportedError(f"its {kind_of(template)} would be a {node.op}")
        ids = {
            field: self._read(value, self._reader.format(old))
            for (field, old), value in zip(
                operands_of(template).items(), node.operands, strict=True
            )
        }
        for (field, old), value in zip(results_of(template).items(), node.results, strict=True):
            opaque = self._graph.value(value).type.dtype == "unknown"
            # The optimizer knows no shape of such a value, and cannot have changed it.
            origin = results_of(self._old.xnodes[node.origin])[field] if opaque else None
            shape = tensor_of(self._reader.xvalues[origin]).dims if opaque else self._shape(value)
            ids[field] = self._define(self._reader.format(old), shape)
        self._emit(dataclasses.replace(template.xnode_union, **ids), template.output_min_max)
        return [ids[field] for field in results_of(template)]

    def _conversion(self, node: _core.Node, attributes: dict[str, Any]) -> int:
        formats = [
            _FLOATS["f32"],
            Format.codes(attributes["scale"], attributes.get("zero_point", 0)),
        ]
        if node.op == "dequantize":
            formats.reverse()
        elif (attributes.get("quant_min", -128), attributes.get("quant_max", 127)) != (-128, 127):
            raise UnsupportedError("it would have to quantize to part of a type's range")
        operand = self._read(node.operands[0], formats[0])
        result = self._define(formats[1], self._shape(node.results[0]))
        self._emit(schema.XNNConvert(operand, result, 0))
        return result

    def _matmul(self, node: _core.Node, attributes: dict[str, Any]) -> int:
        if attributes.get("transpose_a") or len(node.operands) != 2:
            raise UnsupportedError("XNNPACK has no such matrix product")
        result_type = self._graph.value(node.results[0]).type
        form, rank = _FLOATS[result_type.dtype], max(len(result_type.shape), 2)
        a, b = (self._at_rank(value, form, rank) for value in node.operands)
        result = self._define(form, self._shape(node.results[0]))
        flags = TRANSPOSE_B if attributes.get("transpose_b") else 0
        self._products[len(self._new.xnodes)] = node.origin
        self._emit(schema.XNNBatchMatrixMultiply(a, b, result, flags))
        return result

    def _movement(self, node: _core.Node, attributes: dict[str, Any]) -> int:
        form = next(filter(None, map(self._own_format, node.operands)), None)
        if form is None:
            raise UnsupportedError("it would move constant codes at run time")
        operands = [self._read(value, form) for value in node.operands]
        if node.op == "view":
            return self._reshape(operands[0], self._extents(node.results[0]))
        shape = self._shape(node.results[0])
        result = self._define(form, shape)
        ids = {"input_id": operands[0], "output_id": result, "flags": 0}
        if node.op == "clone" or (node.op == "cat" and len(operands) == 1):
            fields = schema.XNNCopy(**ids)
        elif node.op == "permute":
            fields = schema.XNNStaticTranspose(len(shape), attributes["dims"], **ids)
        elif (
            node.op == "slice"
            and attributes.get("step", 1) == 1
            and is_static(self._extents(node.operands[0]))
        ):
            offsets = [0] * len(shape)
            offsets[attributes["axis"]] = attributes["start"]
            fields = schema.XNNStaticSlice(len(shape), offsets, shape, **ids)
        elif node.op == "pad":
            pads, value = attributes["pads"], attributes.get("value", 0)
            if codes := form.quantization:
                value = (value - codes.zero_point) * codes.scale
            fields = schema.XNNStaticConstantPad(pads[::2], pads[1::2], float(value), **ids)
        elif node.op == "cat" and len(operands) <= _MAX_CAT:
            parts = operands + [NO_VALUE] * (_MAX_CAT - len(operands))
            inputs = {f"input{i}_id": xid for i, xid in enumerate(parts, 1)}
            cat = getattr(schema, f"XNNConcatenate{len(operands)}")
            fields = cat(axis=attributes["axis"], output_id=result, flags=0, **inputs)
        else:
            raise UnsupportedError(f"XNNPACK has no such {node.op}")
        self._emit(fields)
        return result
