"""Describes an FX graph to the library."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx

from tautomer._core import (
    AtenArgument,
    AtenEffects,
    AtenInput,
    AtenMemoryFormat,
    AtenNamedArgument,
    AtenNode,
    AtenProgram,
    AtenRole,
    AtenValue,
    Error,
)
from tautomer._core import AtenArgumentKind as Kind
from tautomer._fx.annotations import Annotations, is_bound, module_of, notes
from tautomer._fx.dialects import Dialect, overload_of
from tautomer._fx.values import DTYPES, Values, holds_plain_data

TUPLE = "tuple"
"""The text of a list argument that was a tuple."""

_MEMORY_FORMATS = {getattr(torch, member.name): member for member in AtenMemoryFormat}


@dataclass(frozen=True)
class Inputs:
    """What a program's signature says about its module. Without one, nothing is constant."""

    state: Mapping[str, object] = field(default_factory=dict)
    """The data of the placeholders that are no arguments, by name."""
    buffers: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()
    """The state that is not constant."""
    pinned: frozenset[str] = frozenset()
    """Nodes that have to survive, though they are no outputs."""
    lift_before: str | None = None
    """As for `Writer`."""
    nested: bool = False
    """Whether the module is a branch or a loop's body."""
    mutated: bool = False
    """Whether an output is copied to an argument."""


@dataclass(frozen=True)
class Call:
    """A node as it was read."""

    node: fx.Node
    target: str
    results: list[AtenValue]
    items: list[fx.Node | None] | None
    """If the node gives a tuple: for each item, the `getitem` that takes it."""


@dataclass(frozen=True)
class Signature:
    """What the library needs to know of a target."""

    name: str
    effects: AtenEffects
    parameters: Sequence[str]


def attribute(module: torch.nn.Module, target: str) -> Any:
    return functools.reduce(getattr, target.split("."), module)


def _is_item(node: fx.Node) -> bool:
    return node.target is operator.getitem and isinstance(node.args[1], int)


def _example_storage(val: object) -> str:
    """Names the memory of an input. Fake tensors share theirs if the real ones did."""
    if not isinstance(val, torch.Tensor) or val.layout != torch.strided:
        return ""
    return f"example {val.untyped_storage()._cdata}"


class Reader:
    """Holds the description, `program`, and what the writer needs to turn one back into a graph."""

    def __init__(self, module: fx.GraphModule, dialect: Dialect, given: Inputs) -> None:
        self.module = module
        self.dialect = dialect
        self.values = Values(module.graph)
        self.annotations = Annotations()
        self.inputs: list[fx.Node] = []
        self.calls: list[Call] = []
        self.foreign: dict[str, object] = {}
        self._arguments: dict[fx.Node, AtenArgument] = {}
        self._signatures: dict[object, Signature] = {}

        inputs, nodes = [], []
        outputs: list[Any] = []
        for node in module.graph.nodes:
            if node.op == "placeholder" or (node.op == "get_attr" and self._holds_tensor(node)):
                self.inputs.append(node)
                inputs.append(self._input(node, given))
            elif node.op == "get_attr":
                self._arguments[node] = self._foreign(f"attribute {node.target}", node)
            elif node.op == "output":
                fx.map_arg(node.args, outputs.append)
            elif node not in self._arguments:
                nodes.append(self._node(node))
        pinned = given.pinned - {node.name for node in (*outputs, *self.inputs)}
        outputs += [node for node in module.graph.nodes if node.name in pinned]
        results = list(map(self._argument, outputs))
        self.program = AtenProgram(
            dialect.kind, inputs, nodes, results, given.nested, given.mutated
        )

    def _holds_tensor(self, node: fx.Node) -> bool:
        return isinstance(attribute(self.module, str(node.target)), torch.Tensor)

    def _define(self, node: fx.Node, val: object) -> AtenValue:
        self._arguments[node] = AtenArgument(Kind.VALUE, text=node.name)
        value = self.values.describe(node.name, val)
        value.encoding = self.annotations.encoding(node, val)
        return value

    def _input(self, node: fx.Node, given: Inputs) -> AtenInput:
        data: Any = given.state.get(node.name)
        role = AtenRole.WEIGHT if node.name in given.state else AtenRole.ARGUMENT
        # A constant could be folded away.
        variable = node.name in given.variables or node.name in given.pinned
        if node.op == "get_attr" and data is None:
            data, role, variable = attribute(self.module, str(node.target)), AtenRole.BUFFER, True
        elif node.name in given.buffers:
            role = AtenRole.BUFFER
        val = node.meta.get("val", data)
        value = self._define(node, val)
        if not holds_plain_data(data):
            return AtenInput(value, role, storage=_example_storage(val))
        load = None if variable else lambda: data.detach().resolve_neg().contiguous()
        return AtenInput(value, role, load, str(data.untyped_storage().data_ptr() or ""))

    def _node(self, node: fx.Node) -> AtenNode:
        if node.users and "val" not in node.meta:
            raise Error(f"node '{node.name}' has no meta['val'], so its type is not known")
        signature = self._signature(node)
        if signature.parameters and len(node.args) > len(signature.parameters):
            raise Error(f"node '{node.name}' has more arguments than {signature.name} takes")
        names = signature.parameters or [""] * len(node.args)
        arguments = [
            AtenNamedArgument(name, self._argument(argument), keyword)
            for keyword, pairs in [
                (False, zip(names, node.args, strict=False)),
                (True, node.kwargs.items()),
            ]
            for name, argument in pairs
        ]

        val = node.meta.get("val")
        is_tuple = isinstance(val, list | tuple)
        items = None
        if is_tuple and all(map(_is_item, node.users)):
            items, results = self._items(node)
        else:
            results = [] if val is None and not node.users else [self._define(node, val)]
        target, attributes = self.dialect.describe(signature.name, node)
        self.calls.append(Call(node, target, results, items))
        opaque = (is_tuple and items is None) or any(
            map(is_bound, (node, *filter(None, items or ())))
        )
        return AtenNode(
            node.name,
            target,
            arguments,
            results,
            signature.effects,
            attributes,
            notes(node),
            opaque,
            module_of(node),
        )

    def _items(self, node: fx.Node) -> tuple[list[fx.Node | None], list[AtenValue]]:
        """Makes the items of a tuple its node's results, in place of the `getitem`s."""
        vals = node.meta["val"]
        items: list[fx.Node | None] = [None] * len(vals)
        results = [self.values.describe(f"{node.name}_item{i}", val) for i, val in enumerate(vals)]
        for result, val in zip(results, vals, strict=True):
            result.encoding = self.annotations.encoding(node, val)
        for user in node.users:
            index: Any = user.args[1]
            if not -len(vals) <= index < len(vals):
                raise Error(f"node '{user.name}' takes item {index} of {len(vals)}")
            if (first := items[index]) is None:
                items[index], results[index] = user, self._define(user, vals[index])
            else:
                self._arguments[user] = self._arguments[first]
        return items, results

    def _signature(self, node: fx.Node) -> Signature:
        if node.op != "call_function":
            return Signature(f"{node.op}.{node.target}", AtenEffects.MUTATES, ())
        if node.target not in self._signatures:
            overload = overload_of(node.target)
            self._signatures[node.target] = Signature(
                self.dialect.name(node.target),
                self.dialect.effects(node.target),
                [parameter.name for parameter in overload._schema.arguments] if overload else (),
            )
        return self._signatures[node.target]

    def _argument(self, argument: Any) -> AtenArgument:
        match argument:
            case fx.Node():
                return self._arguments[argument]
            case None:
                return AtenArgument(Kind.NONE)
            case bool():
                return AtenArgument(Kind.BOOL, int(argument))
            case int() if -(2**63) <= argument < 2**63:
                return AtenArgument(Kind.INT, int(argument))
            case float():
                return AtenArgument(Kind.FLOAT, real=argument)
            case str():
                return AtenArgument(Kind.STRING, text=argument)
            case list() | tuple():
                text = TUPLE if isinstance(argument, tuple) else ""
                return AtenArgument(Kind.LIST, text=text, items=list(map(self._argument, argument)))
            case torch.dtype() if argument in DTYPES:
                return AtenArgument(Kind.DTYPE, DTYPES[argument].value)
            case torch.memory_format():
                return AtenArgument(Kind.MEMORY_FORMAT, _MEMORY_FORMATS[argument].value)
            case torch.dtype() | torch.device() | torch.layout():
                return self._foreign(str(argument), argument)
        return self._foreign(f"object {len(self.foreign)}", argument)

    def _foreign(self, text: str, argument: Any) -> AtenArgument:
        self.foreign[text] = argument
        read: list[fx.Node] = []
        if not isinstance(argument, fx.Node):
            fx.map_arg(argument, read.append)
        return AtenArgument(Kind.FOREIGN, text=text, items=list(map(self._argument, read)))
