"""What a comparison finds, and how it is printed."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tautomer._report import Report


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
    tolerance: float
    reports: Sequence[Report]


def tolerance_for(outputs: Iterable[Any]) -> float:
    """Returns how far sums in another order may move an output, as a share of its largest value."""
    return 1e-2 if any(np.asarray(each).dtype == np.float16 for each in outputs) else 1e-4


def largest_difference(expected: Sequence[Any], actual: Sequence[Any]) -> float:
    """Returns it as a share of its output's largest value, or inf if no share describes it."""
    shares = [0.0 if len(expected) == len(actual) else np.inf]
    for want, got in zip(map(np.asarray, expected), map(np.asarray, actual), strict=False):
        if want.shape != got.shape or want.dtype.kind != "f":
            shares.append(0.0 if np.array_equal(want, got) else np.inf)
            continue
        finite = np.isfinite(want)
        if not np.array_equal(want[~finite], got[~finite], equal_nan=True):
            return float("inf")
        want, got = want[finite].astype(float), got[finite].astype(float)
        shares.append(np.abs(want - got).max(initial=0) / np.abs(want).max(initial=1e-30))
    return float(np.nan_to_num(shares, nan=np.inf, posinf=np.inf).max())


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
