"""What a comparison finds, and how it is printed."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tautomer._report import Report

PROFILED_RUNS = 5
_MOST_LISTED = 10


@dataclass(frozen=True)
class Timed:
    """Kernels of one kind, as the runtime's own profiler names and times them."""

    name: str
    count: int
    seconds: float


@dataclass(frozen=True)
class Runnable:
    run: Callable[[], Sequence[Any]]
    """Returns the outputs."""
    file_bytes: int
    nodes: int
    arena_bytes: int | None = None
    delegates: int | None = None


@dataclass(frozen=True)
class Pair:
    stock: Runnable
    optimized: Runnable
    expected: Sequence[Any]
    """The outputs of the model itself: in PyTorch, or in ONNX Runtime without its optimizations."""
    reports: Sequence[Report]
    kernels: Sequence[Timed]


def grouped(events: Iterable[tuple[str, str, float]]) -> list[Timed]:
    """Each event is a step of the program, the name of its group, and its time in one run."""
    steps: dict[tuple[str, str], list[float]] = {}
    for step, name, seconds in events:
        steps.setdefault((name, step), []).append(seconds)
    groups: dict[str, list[float]] = {}
    for (name, _), times in steps.items():
        groups.setdefault(name, []).append(statistics.median(times) * len(times) / PROFILED_RUNS)
    timed = (Timed(name, len(times), sum(times)) for name, times in groups.items())
    return sorted(timed, key=lambda each: -each.seconds)


def _spread(samples: Sequence[float], scale: float, digits: str) -> str:
    lower, median, upper = (f"{x * scale:{digits}}" for x in statistics.quantiles(samples, n=4))
    return f"{median} ({lower} to {upper})"


@dataclass(frozen=True)
class Measurement:
    """One of the two programs."""

    seconds: tuple[float, ...]
    """Times of one run. Those at one index in both programs were taken side by side."""
    file_bytes: int
    arena_bytes: int | None
    """What ExecuTorch plans for the values outside delegates."""
    delegates: int | None
    nodes: int
    """Those outside delegates, or in the ONNX file."""
    error: float
    """Against the model itself, as a share of an output's largest value."""


@dataclass(frozen=True)
class Comparison:
    stock: Measurement
    optimized: Measurement
    difference: float
    """The largest between the two, as a share of an output's largest value."""
    tolerance: float
    reports: Sequence[Report]
    kernels: Sequence[Timed]
    """Of the optimized program, the slowest first."""

    def explanation(self) -> str:
        """Says where the optimized program's time goes, and why any of it is not delegated."""
        whole = sum(each.seconds for each in self.kernels) or 1
        lines = ["Where the time goes, as measured:"] + [
            f"{x.seconds / whole:>5.0%} {x.seconds * 1e3:>9.3f} ms {x.count:>5} {x.name}"
            for x in self.kernels[:_MOST_LISTED]
        ]
        # The rest of the report is on single nodes.
        return "\n".join([*lines, "", self.reports[0].explanation.partition("\nRemoved")[0]])

    @property
    def speedup(self) -> float:
        return statistics.median(self._ratios)

    @property
    def same_answers(self) -> bool:
        """Whether the optimized program agrees with the stock one, or with the model itself."""
        return min(self.difference, self.optimized.error) <= self.tolerance

    @property
    def _ratios(self) -> list[float]:
        return [a / b for a, b in zip(self.stock.seconds, self.optimized.seconds, strict=True)]

    def __str__(self) -> str:
        def cells(side: Measurement) -> dict[str, str | None]:
            return {
                "Time, ms (quartiles)": _spread(side.seconds, 1e3, ".4g"),
                "Arena, bytes": None if side.arena_bytes is None else f"{side.arena_bytes:,}",
                "File, bytes": f"{side.file_bytes:,}",
                "Delegates": None if side.delegates is None else str(side.delegates),
                "Nodes" if side.delegates is None else "Other operators": str(side.nodes),
                "Error against the model": f"{side.error:.1e}",
            }

        stock, optimized = cells(self.stock), cells(self.optimized)
        rows = [("", "Stock", "Tautomer"), *((k, v, optimized[k]) for k, v in stock.items() if v)]
        verdict = "the same" if self.same_answers else "DIFFERENT"
        return "\n".join(
            [
                *(f"{name:<24}{a:>30}{b:>30}" for name, a, b in rows),
                "",
                f"Speed-up: {_spread(self._ratios, 1, '.2f')}",
                f"Answers: {verdict}, apart by at most {self.difference:.1e} of the largest value",
            ]
        )
