"""A delegate's own graph, as ExecuTorch is about to serialize it."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as schema

NO_VALUE = 2**32 - 1
EXTERNAL_INPUT = 1
EXTERNAL_OUTPUT = 2
TRANSPOSE_B = 1


class UnsupportedError(Exception):
    """The delegate cannot be translated faithfully, and has to stay as it is."""


@dataclass(frozen=True)
class Delegate:
    graph: Any
    """An `XNNGraph`."""

    constants: Mapping[str, bytes]
    """By their keys in the graph. Those that go to a file of their own are left out."""

    scalars: frozenset[int] = frozenset()
    """The external ids of the tensors of rank 0, to which the graph gives the shape [1]."""


@dataclass(frozen=True)
class Format:
    """What a tensor's elements mean: their type, and the quantization parameters if any."""

    datatype: Any
    quantization: Any = None

    @staticmethod
    def of(value: Any) -> Format:
        return Format(tensor_of(value).datatype, getattr(value.xvalue_union, "quant_params", None))

    @staticmethod
    def codes(scale: float, zero_point: int) -> Format:
        parameters = schema.PerTensorQuant(scale, zero_point)
        return Format(schema.XNNDatatype.xnn_datatype_qint8, parameters)

    @property
    def name(self) -> str:
        """XNNPACK's name of the type: "fp32", "qint8"."""
        return str(self.datatype.name).removeprefix("xnn_datatype_")

    @property
    def is_per_tensor(self) -> bool:
        """Whether every element means the same wherever it is moved."""
        return self.quantization is None or isinstance(self.quantization, schema.PerTensorQuant)


def tensor_of(value: Any) -> Any:
    """Returns the `XNNTensorValue` of an `XValue`."""
    return getattr(value.xvalue_union, "tensor_value", value.xvalue_union)


def kind_of(node: Any) -> str:
    """Returns the operator of an `XNode`: "Add", "Conv2d"."""
    return type(node.xnode_union).__name__.removeprefix("XNN")


def _fields(node: Any, results: bool) -> dict[str, int]:
    names = (field.name for field in dataclasses.fields(node.xnode_union))
    return {
        name: value
        for name in names
        if name.endswith("_id")
        and name.startswith("output") == results
        and (value := getattr(node.xnode_union, name)) != NO_VALUE
    }


def operands_of(node: Any) -> dict[str, int]:
    """Returns the ids of the values that an `XNode` reads, in order, by the names of its fields."""
    return _fields(node, results=False)


def results_of(node: Any) -> dict[str, int]:
    """Like `operands_of`, for the values that it writes."""
    return _fields(node, results=True)


def _is_plain_dequantize(node: Any, formats: Mapping[int, Format]) -> bool:
    """Whether an `XNode` only scales int8 codes, as their zero point is 0."""
    if kind_of(node) != "Convert":
        return False
    codes, result = formats[node.xnode_union.input_id], formats[node.xnode_union.output_id]
    return (codes.name, result.name) == ("qint8", "fp32") and codes.quantization.zero_point == 0


def products_of_codes(graph: Any) -> set[int]:
    """Returns the indices of the matrix products that XNNPACK's runtime takes a dequantize into.

    It does if that is plain and gives only the second operand. It then scales the sums instead of
    the codes, which rounds in another way.
    """
    formats = {tensor_of(value).id_out: Format.of(value) for value in graph.xvalues}
    reads = Counter(xid for node in graph.xnodes for xid in operands_of(node).values())
    plain = (node for node in graph.xnodes if _is_plain_dequantize(node, formats))
    alone = {xid for node in plain if reads[xid := node.xnode_union.output_id] == 1}
    alone.difference_update(graph.output_ids)
    return {
        index
        for index, node in enumerate(graph.xnodes)
        if kind_of(node) == "BatchMatrixMultiply" and node.xnode_union.input2_id in alone
    }
