"""A TOSA flatbuffer as plain values, and back."""

from __future__ import annotations

import functools
import importlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tosa_serializer as ts
from numpy.typing import NDArray
from tosa.TosaGraph import TosaGraph

_ELEMENTS = {
    "BOOL": "?",
    "INT8": "i1",
    "INT16": "<i2",
    "INT32": "<i4",
    "FP16": "<f2",
    "FP32": "<f4",
    "SHAPE": "<i8",
}
_ENUMS = {
    "acc_type": ts.DType,
    "mode": ts.ResizeMode,
    "nan_mode": ts.NanPropagationMode,
    "rounding_mode": ts.RoundingMode,
}


class UnsupportedError(Exception):
    """The program has something that cannot be carried through the optimizer."""


@dataclass(eq=False)
class Tensor:
    """Also a list of sizes, whose type is "SHAPE"."""

    dtype: str
    shape: tuple[int, ...]
    data: NDArray[Any] | None = None
    name: str = ""
    """Is made up on writing, if it is empty."""

    @staticmethod
    def of(dtype: str, values: Any) -> Tensor:
        data = np.array(values, numpy_type(dtype), order="C")
        return Tensor(dtype, data.shape, data)

    @property
    def values(self) -> NDArray[Any]:
        if self.data is None:
            raise UnsupportedError(f"its parameter {self.name} is not constant")
        return self.data


@dataclass(eq=False)
class Operator:
    kind: str
    inputs: list[Tensor]
    output: Tensor
    attributes: Mapping[str, Any] = field(default_factory=dict)
    location: str = ""


@dataclass
class Program:
    """One block of operators, in the order in which they run. Constants need no operator."""

    inputs: list[Tensor]
    operators: list[Operator]
    outputs: list[Tensor]
    version: tuple[int, int, int, bool] = (1, 0, 0, False)

    def pruned(self) -> Program:
        """Returns it without the operators that no output needs."""
        needed, operators = set(self.outputs), []
        for operator in reversed(self.operators):
            if operator.output in needed:
                operators.append(operator)
                needed.update(operator.inputs)
        return Program(self.inputs, operators[::-1], self.outputs, self.version)


class Dataflow:
    """Who makes each tensor, and who reads it. An output has `None` among its readers."""

    def __init__(self, program: Program) -> None:
        self.makers = {each.output: each for each in program.operators}
        self.readers: dict[Tensor, list[Operator | None]] = defaultdict(list)
        for operator in program.operators:
            for tensor in dict.fromkeys(operator.inputs):
                self.readers[tensor].append(operator)
        for tensor in program.outputs:
            self.readers[tensor].append(None)

    def sole_reader(self, tensor: Tensor) -> Operator | None:
        readers = self.readers[tensor]
        return readers[0] if len(readers) == 1 else None


def numpy_type(dtype: str) -> np.dtype[Any]:
    """Four and 48 bits are packed in a file, and wider here."""
    return np.dtype(_ELEMENTS.get(dtype, np.int64))


def _each(table: Any, name: str) -> list[Any]:
    return list(map(getattr(table, name), range(getattr(table, f"{name}Length")())))


@functools.cache
def _attribute_table(kind: str) -> tuple[Any, dict[str, str]]:
    """Returns the class of an operator's attributes, and their accessors by keyword."""
    wanted = f"{kind.replace('_', '')}attribute".lower()
    name = next(each for each in dir(ts.TosaSerializerAttribute) if each.lower() == wanted)
    module = importlib.import_module(f"tosa.{name}")
    adders = (each.removeprefix(name) for each in vars(module) if each.startswith(f"{name}Add"))
    accessors = (each.removeprefix("Add") for each in adders)
    return getattr(module, name), {re.sub(r"\B([A-Z])", r"_\1", a).lower(): a for a in accessors}


def _read_attributes(kind: str, operator: Any) -> dict[str, Any]:
    table, accessors = _attribute_table(kind)
    if not accessors:
        return {}
    fields, place = table(), operator.Attribute()
    fields.Init(place.Bytes, place.Pos)
    result = {}
    for keyword, name in accessors.items():
        value = _each(fields, name) if hasattr(fields, f"{name}Length") else getattr(fields, name)()
        result[keyword] = _ENUMS[keyword](value).name if keyword in _ENUMS else value
    return result


def _unpack(dtype: str, raw: NDArray[np.uint8], count: int) -> NDArray[Any]:
    if dtype == "INT4":
        nibbles = np.stack([raw << 4, raw], axis=1).view(np.int8) >> 4
        return nibbles.ravel()[:count].astype(np.int64)
    if dtype == "INT48":
        wide = np.pad(raw[: 6 * count].reshape(count, 6), ((0, 0), (2, 0)))
        return np.asarray(wide.view("<i8").ravel() >> 16)
    if dtype not in _ELEMENTS:
        raise UnsupportedError(f"it has constants of type {dtype}")
    return np.frombuffer(raw, _ELEMENTS[dtype], count)


def _read_tensors(block: Any) -> Iterator[Tensor]:
    for each in _each(block, "Shapes"):
        data = None if each.Rank() else np.zeros(0, np.int64)
        if each.DataLength():
            data = _unpack("SHAPE", each.DataAsNumpy(), each.Rank())
        yield Tensor("SHAPE", (each.Rank(),), data, each.Name().decode())
    for each in _each(block, "Tensors"):
        dtype, shape = ts.DType(each.Type()).name, tuple(_each(each, "Shape"))
        if each.Variable() or each.IsUnranked() or each.Size() or min(shape, default=1) < 1:
            raise UnsupportedError(f"its tensor {each.Name().decode()} is not a plain one")
        tensor = Tensor(dtype, shape, None, each.Name().decode())
        if each.DataLength():
            tensor.data = _unpack(dtype, each.DataAsNumpy(), int(np.prod(shape))).reshape(shape)
        yield tensor


def parse(flatbuffer: bytes) -> Program:
    graph = TosaGraph.GetRootAs(flatbuffer)
    if graph.RegionsLength() != 1 or graph.Regions(0).BlocksLength() != 1:
        raise UnsupportedError("it has branches or loops")
    block, version = graph.Regions(0).Blocks(0), graph.Version()
    tensors = {each.name.encode(): each for each in _read_tensors(block)}

    def named(table: Any, name: str) -> list[Tensor]:
        return [tensors[each] for each in _each(table, name)]

    operators = []
    for each in _each(block, "Operators"):
        kind = ts.Op(each.Op()).name
        if kind in ("CONST", "CONST_SHAPE"):
            continue
        if kind == "CUSTOM" or each.OutputsLength() != 1:
            raise UnsupportedError(f"it has an operator {kind}")
        location = (each.Location() and each.Location().Text()) or b""
        inputs, (output,) = named(each, "Inputs"), named(each, "Outputs")
        operators.append(
            Operator(kind, inputs, output, _read_attributes(kind, each), location.decode())
        )
    numbers = (version._Major(), version._Minor(), version._Patch(), version._Draft())
    return Program(named(block, "Inputs"), operators, named(block, "Outputs"), numbers)


def _names(tensors: Iterable[Tensor]) -> dict[Tensor, str]:
    """Keeps each name for the first tensor that has it."""
    tensors = dict.fromkeys(tensors)
    owners = {tensor.name: tensor for tensor in reversed(tensors) if tensor.name}
    fresh = (name for i in itertools.count() if (name := f"t{i}") not in owners)
    return {each: each.name if owners.get(each.name) is each else next(fresh) for each in tensors}


def _attribute(operator: Operator) -> Any:
    result = ts.TosaSerializerAttribute()
    arguments = {
        keyword: getattr(_ENUMS[keyword], value) if keyword in _ENUMS else value
        for keyword, value in operator.attributes.items()
    }
    getattr(result, _attribute_table(operator.kind)[0].__name__)(**arguments)
    return result


def serialize(program: Program) -> bytes:
    major, minor, patch, draft = program.version
    file = ts.TosaSerializer(
        "", targetMajor=major, targetMinor=minor, targetPatch=patch, targetDraft=draft
    )
    block = file.currRegion.currBasicBlock
    inside = (each for op in program.operators for each in (*op.inputs, op.output))
    names = _names((*program.inputs, *program.outputs, *inside))
    for tensor, name in names.items():
        dtype = getattr(ts.DType, tensor.dtype)
        if tensor.data is None:
            block.addTensor(name, list(tensor.shape), dtype)
        else:
            data = tensor.data.tolist() if tensor.dtype == "SHAPE" else tensor.data.copy()
            file.addConst(list(tensor.shape), dtype, data, name)

    def named(tensors: Sequence[Tensor]) -> list[str]:
        return [names[each] for each in tensors]

    for each in program.operators:
        location = ts.TosaOpLocation()
        location.text = each.location
        operands, kind = named(each.inputs), getattr(ts.Op, each.kind)
        file.addOperator(kind, operands, [names[each.output]], _attribute(each), location)
    for name in named(program.inputs):
        block.addInput(name)
    for name in named(program.outputs):
        block.addOutput(name)
    return bytes(file.serialize())
