"""A permutation as a few steps that an NPU takes directly.

An NPU transposes three axes at a time. Vela splits any more into as many as fifteen transposes,
and the time of each depends on its extents by a factor of hundreds. So the route is searched for.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tautomer.executorch._ethos_u.builder import Builder, Shape, image
from tautomer.executorch._ethos_u.tosa import Tensor

Order = tuple[int, ...]

_MOST_FACTORS = 6
_MOST_PARTS = 8
_MOST_CHANNELS = 256
_MOST_EXTENT = 65535
_MOST_STEPS_TO_PRICE = 250


@dataclass(frozen=True)
class Transpose:
    shape: Shape
    order: Order

    def __call__(self, builder: Builder, x: Tensor) -> Tensor:
        return builder.transpose(x, self.shape, self.order)


@dataclass(frozen=True)
class Regroup:
    """Slices along the middle axis of `shape`, and joins the parts again every `run` elements."""

    shape: Shape
    run: int

    def __call__(self, builder: Builder, x: Tensor) -> Tensor:
        outer, count, inner = self.shape
        rows = image(outer, count * inner)
        parts = [builder.slice(x, rows, 3, i * inner, (i + 1) * inner) for i in range(count)]
        return builder.concat(parts, [image(outer * inner // self.run, self.run)] * count, 3)


@dataclass(frozen=True)
class Shuffle:
    """Permutes the innermost axes as a convolution whose weights are 0 and 1."""

    shape: Shape
    order: Order

    def __call__(self, builder: Builder, x: Tensor) -> Tensor:
        channels = math.prod(self.shape[1:])
        picked = np.arange(channels).reshape(self.shape[1:]).transpose(self.order).ravel()
        rows = builder.rows(x, channels)
        weights = np.eye(channels)[picked].reshape(channels, 1, 1, channels)
        return builder.rescale(builder.convolve("CONV2D", rows, weights, 0, rows.shape), "INT8")


Step = Transpose | Regroup | Shuffle


def simplified(shape: Sequence[int], order: Sequence[int]) -> Transpose:
    """Returns the same permutation without unit axes, and with neighbours merged."""
    kept = [axis for axis in range(len(shape)) if shape[axis] > 1]
    runs: list[list[int]] = []
    for axis in (kept.index(each) for each in order if each in kept):
        if runs and runs[-1][-1] + 1 == axis:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    extents = (math.prod(shape[kept[axis]] for axis in run) for run in sorted(runs))
    return Transpose(tuple(extents), tuple(map(sorted(runs).index, runs)))


def _matrix_steps(rows: int, columns: int) -> list[Step]:
    return [
        Transpose((1, rows, columns), (0, 2, 1)),
        Transpose((rows, columns, 1), (1, 0, 2)),
        Transpose((rows, 1, columns), (2, 1, 0)),
        Transpose(image(rows, columns)[1:], (2, 0, 1)),
        Transpose((rows, *image(columns, 1)[1:3]), (1, 2, 0)),
    ]


class Routes:
    """The short ways from the factors of a permutation in their first order to their last."""

    def __init__(self, move: Transpose, dtype: str) -> None:
        self._move, self._dtype = move, dtype
        self._start = tuple(range(len(move.shape)))
        self._edges: dict[Order, list[tuple[Order, list[Step]]]] = {}
        self._length = 0
        if 1 < len(move.shape) <= _MOST_FACTORS:
            self._explore()

    def _size(self, factors: Order) -> int:
        return math.prod(self._move.shape[each] for each in factors)

    def _neighbours(self, order: Order) -> Iterator[tuple[Order, list[Step]]]:
        """Gives the orders that one step reaches. A step's inverse is a step too."""
        for cuts in itertools.combinations(range(len(order) + 1), 3):
            lead, a, b, trail = (order[i:j] for i, j in itertools.pairwise((0, *cuts, None)))
            n, m, k, t = map(self._size, (lead, a, b, trail))
            steps: list[Step] = []
            if not lead and not trail:
                steps += _matrix_steps(m, k)
            elif not trail:
                steps.append(Transpose((n, m, k), (0, 2, 1)))
            elif not lead:
                steps.append(Transpose((m, k, t), (1, 0, 2)))
            if m <= _MOST_PARTS:
                steps.append(Regroup((n, m, k * t), t))
            if k <= _MOST_PARTS:
                steps.append(Regroup((n * m, k, t), m * t))
            if m * k * t <= _MOST_CHANNELS and self._dtype == "INT8":
                steps.append(Shuffle((n, m, k, t), (1, 0, 2)))
            if steps:
                yield lead + b + a + trail, steps
            if trail and not lead:
                yield trail + b + a, [Transpose((m, k, t), (2, 1, 0))]

    def _distances(self, origin: Order, goal: Order, slack: int) -> dict[Order, int]:
        distances, frontier = {origin: 0}, [origin]
        for length in itertools.count(1):
            if not frontier or length > distances.get(goal, length) + slack:
                break
            reached = (after for each in frontier for after, _ in self._neighbours(each))
            frontier = [each for each in dict.fromkeys(reached) if each not in distances]
            distances.update(dict.fromkeys(frontier, length))
        return distances

    def _explore(self) -> None:
        """Keeps the steps of the shortest routes, and if those are few of those one step longer."""
        goal = self._move.order
        ahead, behind = self._distances(self._start, goal, 0), self._distances(goal, self._start, 0)
        for length in (ahead[goal], ahead[goal] + 1):
            edges = {
                order: [
                    (after, [step for step in steps if _fits(step)])
                    for after, steps in self._neighbours(order)
                    if gone + 1 + behind.get(after, length) <= length
                ]
                for order, gone in ahead.items()
                if gone + behind.get(order, length) <= length and order != goal
            }
            if self._edges and len(_steps_of(edges)) > _MOST_STEPS_TO_PRICE:
                return
            self._edges, self._length = edges, length

    def steps(self) -> list[Step]:
        return _steps_of(self._edges)

    def cheapest(self, price: Callable[[Step], float]) -> list[Step]:
        """Returns the permutation as it is, if no route has a finite price."""

        @functools.cache
        def best(order: Order, left: int) -> tuple[float, list[Step]]:
            if order == self._move.order:
                return 0, []
            ways = (
                (price(step) + cost, [step, *rest])
                for after, steps in (self._edges.get(order, ()) if left else ())
                for cost, rest in [best(after, left - 1)]
                for step in steps
            )
            return min(ways, key=lambda way: way[0], default=(math.inf, []))

        cost, steps = best(self._start, self._length)
        return steps if cost < math.inf else [self._move]


def _fits(step: Step) -> bool:
    return not isinstance(step, Transpose) or max(step.shape) <= _MOST_EXTENT


def _steps_of(edges: dict[Order, list[tuple[Order, list[Step]]]]) -> list[Step]:
    found = (step for each in edges.values() for _, steps in each for step in steps)
    return list(dict.fromkeys(found))
