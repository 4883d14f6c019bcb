"""Gives a program its inputs and outputs in the caller's layout and type."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.utils import _pytree as pytree

from tautomer._core import Error
from tautomer._fx import FAKE_TENSORS
from tautomer._fx.program import copy_program, with_graph_changed
from tautomer._fx.values import DTYPES
from tautomer._optimizer import Forms, by_name
from tautomer._report import Port, Report

_CODES = {"int8": torch.int8, "uint8": torch.uint8, "int16": torch.int16}
_QUANTIZE = "quantized_decomposed.quantize_per_tensor.default"
_DEQUANTIZE = "quantized_decomposed.dequantize_per_tensor.default"

_Call = Callable[..., Any]


@dataclass(frozen=True)
class _Form:
    """How the caller has a value."""

    order: list[int]
    """The model's axes, or none if they stay."""
    grid: tuple[Any, ...]
    """The arguments with which the model quantizes it, or none."""
    as_codes: bool

    def quantize(self, call: _Call, x: Any) -> Any:
        return call(torch.ops.quantized_decomposed.quantize_per_tensor.default, x, *self.grid)

    def dequantize(self, call: _Call, x: Any) -> Any:
        return call(torch.ops.quantized_decomposed.dequantize_per_tensor.default, x, *self.grid)

    def reorder(self, call: _Call, x: Any, back: bool = False) -> Any:
        """With a grid it moves codes, in the pattern that every back end takes for that."""
        if not self.order:
            return x
        order = sorted(self.order, key=self.order.__getitem__) if back else self.order
        x = call(
            torch.ops.aten.permute.default, self.dequantize(call, x) if self.grid else x, order
        )
        x = call(torch.ops.aten.clone.default, x, memory_format=torch.contiguous_format)
        return self.quantize(call, x) if self.grid else x

    def of_tensor(self, x: Tensor) -> Tensor:
        x = x.permute(self.order).contiguous() if self.order else x
        return self.quantize(lambda op, *args: op(*args), x) if self.as_codes else x


def _form(value: Tensor, words: str, conversions: Sequence[fx.Node], target: str) -> _Form:
    """`conversions` are the nodes next to the value, which have that target if it is quantized."""
    grids = {node.args[1:] if str(node.target) == target else () for node in conversions}
    grid = grids.pop() if len(grids) == 1 and value.dtype == torch.float32 else ()
    form = _Form([], grid, False)
    for word in (each.strip().lower() for each in words.split(",")):
        if word == "nhwc" and value.ndim < 3:
            raise Error(f"nhwc needs at least 3 axes, and it has {value.ndim}")
        if word == "nhwc":
            form = dataclasses.replace(form, order=[0, *range(2, value.ndim), 1])
        elif word not in _CODES:
            raise Error(f"unknown word `{word}`; the words are nhwc, int8, uint8 and int16")
        elif not grid:
            verb = "first quantizes" if target == _QUANTIZE else "last dequantizes"
            raise Error(f"it is no f32 tensor that the model {verb} with one scale")
        elif grid[-1] != _CODES[word]:
            raise Error(f"the model's codes are {grid[-1]}, not {word}")
        else:
            form = dataclasses.replace(form, as_codes=True)
    return form


def _port(node: fx.Node, form: _Form | None) -> Port:
    value = node.meta.get("val")
    known = isinstance(value, Tensor) and value.dtype in DTYPES
    text = f"{DTYPES[value.dtype].name}{list(value.shape)}" if value is not None and known else ""
    scale, zero_point = form.grid[:2] if form and form.as_codes else (0.0, 0)
    return Port(node.name, text or "unknown", scale, zero_point, 0.0, 0.0)


class Boundary:
    """Holds `program`, which is a changed copy if anything was asked for."""

    def __init__(
        self, program: ExportedProgram, inputs: Mapping[str, str], outputs: Mapping[str, str]
    ) -> None:
        self.program = program
        self._forms: dict[fx.Node, _Form] = {}
        if not inputs and not outputs:
            return
        if program.dialect == "EDGE":
            raise Error("inputs and outputs can be changed only before the edge dialect")
        self.program = copy_program(program)
        self._graph = self.program.graph
        signature = program.graph_signature
        placeholders = self._graph.find_nodes(op="placeholder")
        self._inputs = [node for node in placeholders if node.name in signature.user_inputs]
        kinds = (spec.kind for spec in signature.output_specs)
        self._places = [i for i, kind in enumerate(kinds) if kind == OutputKind.USER_OUTPUT]
        with FAKE_TENSORS:
            for name, words in inputs.items():
                with _naming(f"cannot change the input `{name}` to {words}"):
                    self._change_input(name, words)
            for name, words in outputs.items():
                with _naming(f"cannot change the output `{name}` to {words}"):
                    self._change_output(name, words)
        self.program = with_graph_changed(self.program)

    @property
    def has_codes(self) -> bool:
        return any(form.as_codes for form in self._forms.values())

    def described(self, report: Report) -> Report:
        """Returns `report` with the new signature."""
        if not self._forms:
            return report
        outputs = [node for node in self._outputs() if isinstance(node, fx.Node)]
        before, after = (
            tuple(_port(node, self._forms.get(node)) for node in nodes)
            for nodes in (self._inputs, outputs)
        )
        return dataclasses.replace(report, inputs=before, outputs=after)

    def _outputs(self) -> list[Any]:
        results: Any = self._graph.output_node().args[0]
        return [results[place] for place in self._places]

    def _call(self, target: Any, *args: Any, **kwargs: Any) -> fx.Node:
        node: fx.Node = self._graph.call_function(target, args, kwargs)
        node.meta["val"] = target(args[0].meta["val"], *args[1:], **kwargs)
        return node

    def _change_input(self, name: str, words: str) -> None:
        names = [node.name for node in self._inputs]
        if name not in names:
            raise Error(f"there is none; the names are {', '.join(names)}")
        node = self._inputs[names.index(name)]
        value, readers = node.meta["val"], list(node.users)
        if not isinstance(value, Tensor) or any(map(_keeps_or_writes, readers)):
            raise Error("it is no tensor, or the program returns it or writes to it")
        if name in self.program.graph_signature.user_inputs_to_mutate.values():
            raise Error("the program writes to it")
        form = self._forms[node] = _form(value, words, readers, _QUANTIZE)
        node.meta.pop("tensor_meta", None)
        node.meta["val"] = form.of_tensor(value)
        first = next(each for each in self._graph.nodes if each.op != "placeholder")
        with self._graph.inserting_before(first):
            given = form.quantize(self._call, node) if form.grid and not form.as_codes else node
            inner = form.reorder(self._call, given, back=True)
        for reader in readers:
            if form.grid:
                reader.replace_all_uses_with(inner)
                self._graph.erase_node(reader)
            else:
                reader.replace_input_with(node, inner)
        self.program._guards_code = []  # They name the old axes.
        if self.program.example_inputs is not None:
            leaves, tree = pytree.tree_flatten(self.program.example_inputs)
            place = self.program.graph.find_nodes(op="placeholder").index(node)
            place -= len(self.program.graph_signature.input_specs) - len(leaves)
            leaves[place] = form.of_tensor(leaves[place])
            self.program._example_inputs = pytree.tree_unflatten(leaves, tree)

    def _change_output(self, name: str, words: str) -> None:
        names = list(map(str, self._outputs()))
        positions = list(map(str, range(len(names))))
        if name not in names + positions:
            raise Error(f"there is none; the names are {', '.join(names)}")
        place = self._places[(names + positions).index(name) % len(names)]
        output = self._graph.output_node()
        results = list[Any](pytree.tree_leaves(output.args[0]))
        node = results[place]
        if not isinstance(node, fx.Node) or not isinstance(node.meta.get("val"), Tensor):
            raise Error("it is no tensor")
        if node in self._forms:
            raise Error("it is named twice")
        form = _form(node.meta["val"], words, [node], _DEQUANTIZE)
        with self._graph.inserting_before(output):
            moved = form.reorder(self._call, node.args[0] if form.grid else node)
            as_floats = form.grid and not form.as_codes
            results[place] = form.dequantize(self._call, moved) if as_floats else moved
        self._forms[results[place]] = form
        output.args = (tuple(results),)
        if not node.users:
            self._graph.erase_node(node)


def boundaries_of(
    methods: Mapping[str, ExportedProgram], inputs_as: Forms, outputs_as: Forms
) -> dict[str, Boundary]:
    """With several methods, a name is like "encode.x"."""
    forms = by_name(inputs_as), by_name(outputs_as)
    if len(methods) == 1:
        return {name: Boundary(program, *forms) for name, program in methods.items()}
    for name in (name for each in forms for name in each if name.partition(".")[0] not in methods):
        raise ValueError(f"'{name}' must start with a method, as in '{next(iter(methods))}.{name}'")

    def of(method: str, given: Mapping[str, str]) -> dict[str, str]:
        parts = ((*name.partition("."), words) for name, words in given.items())
        return {name: words for owner, _, name, words in parts if owner == method}

    return {
        name: Boundary(program, *(of(name, each) for each in forms))
        for name, program in methods.items()
    }


def describe(boundaries: Iterable[Boundary], reports: list[Report], first: int) -> None:
    """Gives the reports from `first` on the new signatures, one method's each."""
    for index, boundary in zip(range(first, len(reports)), boundaries, strict=False):
        reports[index] = boundary.described(reports[index])


def _keeps_or_writes(node: fx.Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return node.op == "output" or (schema is not None and schema.is_mutable)


@contextlib.contextmanager
def _naming(context: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"{context}: {error}") from None
