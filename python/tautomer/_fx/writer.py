"""Builds an FX graph from the library's description, without tracing or running anything."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from tautomer._core import (
    AtenArgument,
    AtenInput,
    AtenMemoryFormat,
    AtenNode,
    AtenProgram,
    AtenValue,
    DType,
)
from tautomer._core import AtenArgumentKind as Kind
from tautomer._fx import metadata
from tautomer._fx.annotations import correct_provenance
from tautomer._fx.dialects import overload_of
from tautomer._fx.reader import TUPLE, Call, Reader
from tautomer._fx.values import TORCH_DTYPES, to_tensor

_CPU = torch.device("cpu")


def _constant_name(constant: AtenInput) -> str:
    """Names a constant by its contents, since the methods of one program share a namespace."""
    value = constant.value
    layout = [size.value for size in (*value.sizes, *value.strides)]
    digest = hashlib.blake2b(repr((value.dtype, layout)).encode(), digest_size=8)
    digest.update(constant.data())
    return f"_folded_{digest.hexdigest()}"


def _gives_tuple(target: object) -> bool:
    overload = overload_of(target)
    returns = overload._schema.returns if overload else ()
    return len(returns) > 1 or any(isinstance(item.type, torch.ListType) for item in returns)


def _device(*nodes: fx.Node) -> torch.device:
    """Returns the nodes' device. Operators accept scalars on the CPU next to tensors elsewhere."""
    vals = tree_leaves([node.meta.get("val") for node in nodes])
    return next((v.device for v in vals if isinstance(v, torch.Tensor) and not v.is_cpu), _CPU)


class Writer:
    """Holds the new `graph`, and the `constants` that it needs besides the old graph's."""

    def __init__(self, read: Reader, program: AtenProgram, lift_before: str | None) -> None:
        """Writes `program`, which descends from the one that was `read`.

        Args:
            lift_before: New constants become placeholders before the one of this name, or after
                the last if there is no such name. With None they become attributes.
        """
        self._read = read
        self._with_specs = any("spec" in call.node.meta for call in read.calls)
        self._nodes: dict[str, fx.Node] = {}
        self._attributes: dict[fx.Node, fx.Node] = {}
        self._items: list[fx.Node] = []
        self._orphans: list[fx.Node] = []
        self.graph = fx.Graph()
        self.constants: dict[str, torch.Tensor] = {}

        self._write_inputs(program.inputs, lift_before)
        for call in program.nodes:
            self._write_call(call)
        self._write_output(program.outputs)
        self._adopt_orphans()

    def _copy(self, original: fx.Node) -> fx.Node:
        node = self.graph.node_copy(original)
        node.name = original.name  # FX would rename an input called `input`.
        node.meta = metadata.of_copy(original)
        return node

    def _write_inputs(self, inputs: list[AtenInput], lift_before: str | None) -> None:
        kept = {self._read.inputs[each.origin] for each in inputs if each.origin >= 0}
        # Placeholders come first. One that was never read stays, so that the signature does.
        for original in sorted(self._read.inputs, key=lambda node: node.op != "placeholder"):
            if original in kept or not original.users:
                self._nodes[original.name] = self._copy(original)
        for constant in (each for each in inputs if each.origin < 0):
            name = _constant_name(constant)
            while name in self._nodes:
                name += "_"
            if lift_before is None:
                node = self.graph.create_node("get_attr", name)
            else:
                others = (node for node in self.graph.nodes if node.op != "placeholder")
                before = self._nodes.get(lift_before) or next(others, None)
                with (
                    self.graph.inserting_before(before) if before else self.graph.inserting_after()
                ):
                    node = self.graph.placeholder(name)
            self._describe(node, constant.value, self._read.values.make(constant.value, _CPU))
            self._nodes[name] = self._nodes[constant.value.name] = node
            self.constants[name] = to_tensor(constant)

    def _write_call(self, call: AtenNode) -> None:
        origin = self._read.calls[call.origin] if call.origin >= 0 else None
        # The origin, if it applies the same operator.
        same = origin if origin is not None and origin.target == call.target else None
        node, is_tuple = self._create(call, same)
        results = call.results

        intact = call.unchanged and same is not None and self._has_results_of(results, same)
        if intact and same is not None:
            node.meta = metadata.of_copy(same.node)
        else:
            vals = self._vals(node, results, same)
            if origin is None:
                self._orphans.append(node)
            else:
                node.meta = (metadata.of_changed if same else metadata.of_descendant)(origin.node)
            if results:
                self._describe(node, results[0], tuple(vals) if is_tuple else vals[0])
        correct_provenance(node, call)

        for index, result in enumerate(results):
            if not is_tuple:
                self._nodes[result.name] = node
                continue
            item = self.graph.create_node(
                "call_function", operator.getitem, (node, index), name=result.name
            )
            self._nodes[result.name] = item
            self._items.append(item)
            if intact and same is not None and same.items and (original := same.items[index]):
                item.meta = metadata.of_copy(original)
            else:
                item.meta = metadata.of_descendant(node)
                self._describe(item, result, node.meta["val"][index])

    def _create(self, call: AtenNode, same: Call | None) -> tuple[fx.Node, bool]:
        """Appends the call, without metadata, and says whether it gives a tuple."""
        arguments = [(each, self._argument(each.argument)) for each in call.arguments]
        args = tuple(argument for each, argument in arguments if not each.keyword)
        kwargs = {each.name: argument for each, argument in arguments if each.keyword}
        if same is not None and (
            call.unchanged or not self._read.dialect.depends_on_arguments(call.target)
        ):
            op, target = same.node.op, same.node.target
        else:
            by_name = {each.name: argument for each, argument in arguments}
            op, target = "call_function", self._read.dialect.target(call.target, by_name)
        results = call.results
        is_tuple = same.items is not None if same else _gives_tuple(target)
        name = results[0].name if results and not is_tuple else call.name
        return self.graph.create_node(op, target, args, kwargs, name or None), is_tuple

    @staticmethod
    def _has_results_of(results: list[AtenValue], call: Call) -> bool:
        return len(results) == len(call.results) and all(
            map(AtenValue.has_layout_of, results, call.results)
        )

    def _vals(self, node: fx.Node, results: list[AtenValue], same: Call | None) -> list[Any]:
        """Returns a `val` for each result: its origin's where that still holds, else a new one."""
        known: list[tuple[AtenValue, Any]] = []
        if same is not None and same.results:
            val = same.node.meta["val"]
            known = list(zip(same.results, [val] if same.items is None else val, strict=True))
        device = _device(same.node) if same else _device(*node.all_input_nodes)
        return [
            known[index][1]
            if index < len(known) and result.has_layout_of(known[index][0])
            else self._read.values.make(result, device)
            for index, result in enumerate(results)
        ]

    def _describe(self, node: fx.Node, value: AtenValue, val: object) -> None:
        node.meta.update(metadata.of_val(val, self._with_specs))
        self._read.annotations.restore(node.meta, value.encoding)

    def _write_output(self, outputs: list[AtenArgument]) -> None:
        original = self._read.module.graph.output_node()
        # Any left over are the pinned nodes.
        results = iter([self._argument(output) for output in outputs])
        node = self.graph.output(self._substitute(original.args[0], results), original.type)
        node.meta = metadata.of_copy(original)
        pinned = set(results)
        for item in self._items:
            if not item.users and item not in pinned:
                self.graph.erase_node(item)

    def _adopt_orphans(self) -> None:
        """Gives each node without an origin the provenance of a neighbour."""
        for node in reversed(self._orphans):
            users = (user for user in node.users if user.op != "output")
            neighbour = next(users, None) or next(iter(node.all_input_nodes), None)
            if neighbour is not None:
                provenance = metadata.of_descendant(neighbour)
                for each in (node, *(u for u in node.users if u.target is operator.getitem)):
                    each.meta = provenance | each.meta

    @staticmethod
    def _substitute(structure: Any, replacements: Iterator[Any]) -> Any:
        return fx.map_arg(structure, lambda _: next(replacements))

    def _argument(self, argument: AtenArgument) -> Any:
        match argument.kind:
            case Kind.VALUE:
                return self._nodes[argument.text]
            case Kind.INT:
                return argument.integer
            case Kind.LIST:
                items = map(self._argument, argument.items)
                return tuple(items) if argument.text == TUPLE else list(items)
            case Kind.FLOAT:
                return argument.real
            case Kind.BOOL:
                return bool(argument.integer)
            case Kind.STRING:
                return argument.text
            case Kind.DTYPE:
                return TORCH_DTYPES[DType(argument.integer)]
            case Kind.MEMORY_FORMAT:
                return getattr(torch, AtenMemoryFormat(argument.integer).name)
            case Kind.FOREIGN:
                return self._foreign(argument)
        return None

    def _foreign(self, argument: AtenArgument) -> Any:
        original = self._read.foreign[argument.text]
        if not isinstance(original, fx.Node):
            return self._substitute(original, map(self._argument, argument.items))
        if original not in self._attributes:
            self._attributes[original] = self._copy(original)
        return self._attributes[original]
