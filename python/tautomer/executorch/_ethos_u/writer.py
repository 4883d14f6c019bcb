"""Translates an optimized graph back into a TOSA program."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from tautomer import _core
from tautomer.executorch._ethos_u import prices, routes
from tautomer.executorch._ethos_u.builder import Builder
from tautomer.executorch._ethos_u.reader import DTYPES, Reader
from tautomer.executorch._ethos_u.spellings import Call, Spelling, spellings
from tautomer.executorch._ethos_u.tosa import Program, Tensor, numpy_type

Cycles = Mapping[Hashable, float]

_NAMES = {ours: theirs for theirs, ours in DTYPES.items()}
# Vela may fuse a node's plainest spelling with its neighbours, which a price alone does not show.
_LEAST_GAIN = 1.25


class Writer:
    def __init__(self, graph: _core.Graph, reader: Reader) -> None:
        self._graph, self._reader = graph, reader
        self._routes = functools.cache(routes.Routes)

    @functools.cached_property
    def _calls(self) -> list[tuple[_core.Node, Call]]:
        def call(node: _core.Node) -> Call:
            operands, (result,) = list(map(self._like, node.operands)), node.results
            shapes, dtype = [x.shape for x in operands], operands[0].dtype if operands else ""
            attributes: dict[str, Any] = node.attributes
            return Call(node.op, attributes, shapes, self._like(result).shape, dtype, self._reader)

        return [(node, call(node)) for node in self._graph.nodes()]

    def _like(self, index: int) -> Tensor:
        """Returns a new tensor with the value's type, and its elements if it is a constant."""
        value = self._graph.value(index)
        shape: Any = value.type.shape
        tensor = Tensor(_NAMES[value.type.dtype], tuple(shape))
        if value.is_constant:
            tensor.data = np.frombuffer(value.data(), numpy_type(tensor.dtype)).reshape(shape)
        return tensor

    def _routes_of(self, call: Call) -> routes.Routes:
        return self._routes(routes.simplified(call.shapes[0], call.attributes["dims"]), call.dtype)

    def probes(self) -> dict[Hashable, prices.Probe]:
        """Returns every choice that there is, for Vela to price."""
        probes: dict[Hashable, prices.Probe] = {}
        for node, call in self._calls:
            if call.op == "permute":
                for step in self._routes_of(call).steps():
                    operand = Tensor(call.dtype, step.shape)
                    probes[step, call.dtype] = prices.Probe(step, [operand])
            elif len(ways := spellings(call)) > 1:
                operands = list(map(self._like, node.operands))
                for number, way in enumerate(ways):
                    probes[_key(call, number)] = prices.Probe(way, operands)
        return probes

    def _cheapest(self, call: Call, cycles: Cycles) -> list[Spelling]:
        """Returns the spellings to apply, one after the other."""
        if call.op == "permute":
            route = self._routes_of(call)
            return [*route.cheapest(lambda step: cycles.get((step, call.dtype), math.inf))]
        ways = spellings(call)
        each = [cycles.get(_key(call, number), math.inf) for number in range(len(ways))]
        each[0] /= _LEAST_GAIN
        return [ways[each.index(min(each))]]

    def append(
        self,
        builder: Builder,
        inputs: Sequence[Tensor],
        cycles: Cycles,
        plain: Collection[str] = (),
    ) -> list[Tensor]:
        """Returns the outputs, in any shape. The `plain` operators take their first spelling."""
        tensors = dict(zip(self._graph.inputs(), inputs, strict=True))

        def tensor(index: int) -> Tensor:
            return tensors.get(index) or tensors.setdefault(index, self._like(index))

        for node, call in self._calls:
            if node.origin >= 0:
                builder.location = self._reader.locations[node.origin]
            operands = list(map(tensor, node.operands))
            for spelling in self._cheapest(call, {} if call.op in plain else cycles):
                operands = [spelling(builder, *operands)]
            (tensors[node.results[0]],) = operands
        return list(map(tensor, self._graph.outputs()))

    def program(self, cycles: Cycles | None = None, plain: Collection[str] = ()) -> Program:
        old, builder = self._reader.program, Builder()
        results = self.append(builder, old.inputs, cycles or {}, plain)
        outputs: list[Tensor] = []
        for result, like in zip(results, old.outputs, strict=True):
            output = builder.reshape(result, like.shape)
            source = builder.source(output)
            if source.data is not None or source in (*old.inputs, *map(builder.source, outputs)):
                output = builder.add("IDENTITY", [output], like.shape)
            output.name = like.name
            outputs.append(output)
        return dataclasses.replace(old, operators=builder.operators, outputs=outputs).pruned()


def _key(call: Call, number: int) -> Hashable:
    """Is equal for spellings that take the same time."""
    given = {name: value for name, value in call.attributes.items() if name != "template"}
    kinds = [each.kind for each in call.template.operators] if call.op == "sum" else []
    return repr((call.op, given, call.shapes, call.dtype, kinds, number))
