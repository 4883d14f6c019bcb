"""Dynamic extents. A delegate's graph has only their upper bounds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch

from tautomer import _core

Extent = int | tuple[int, list[int]]
"""As `_core.Type` has it: a number, or a number times the symbols with those indices."""


class Bound(int):
    """The upper bound of a dynamic extent, which remembers that extent."""

    expression: Any
    shapes: Any

    @staticmethod
    def of(size: int | torch.SymInt, bound: int) -> int:
        if isinstance(size, int) or size.node.expr.is_Integer:
            return bound
        result = Bound(bound)
        result.expression, result.shapes = size.node.expr, size.node.shape_env
        return result

    def __deepcopy__(self, _: object) -> int:
        return self


class Extents:
    """Gives a graph a symbol for each factor of a dynamic extent."""

    def __init__(self, graph: _core.Graph, typical: Mapping[str, int]) -> None:
        self._graph = graph
        self._typical = typical
        self._indices: dict[Any, int] = {}
        self._examples: list[int] = []

    @property
    def any_dynamic(self) -> bool:
        return bool(self._indices)

    def read(self, dims: Sequence[int]) -> list[Extent]:
        return [self._factored(size) if isinstance(size, Bound) else size for size in dims]

    def write(self, shape: Sequence[Extent]) -> list[int]:
        """The runtime works out each dynamic extent before it runs, so any size will do for it."""
        return [
            size
            if isinstance(size, int)
            else size[0] * math.prod(self._examples[i] for i in size[1])
            for size in shape
        ]

    def _factored(self, size: Bound) -> Extent:
        number, rest = sympy.factor_terms(size.expression).as_coeff_Mul()
        powers = rest.as_powers_dict()
        if not all(each.is_Integer and each > 0 for each in (number, *powers.values())):
            number, powers = 1, {size.expression: 1}
        return int(number), [self._symbol(f, size) for f, n in powers.items() for _ in range(n)]

    def _symbol(self, factor: Any, size: Bound) -> int:
        if factor not in self._indices:
            hints = size.shapes.backed_var_to_val
            values = {s: self._typical.get(s.name, hints.get(s, 2)) for s in factor.free_symbols}
            self._examples.append(max(int(factor.subs(values)), 2))
            self._indices[factor] = self._graph.add_symbol(self._examples[-1])
        return self._indices[factor]


def is_static(shape: Sequence[Extent]) -> bool:
    return all(isinstance(size, int) for size in shape)
