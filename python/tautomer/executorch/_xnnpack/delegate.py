"""A delegate's own graph, as ExecuTorch is about to serialize it."""

from __future__ import annotations

import dataclasses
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
