"""Fits the rates of a profile to the times of probes.

Fitted are the rates that a `[[kernel]]` row spells out, if its `source` says `measured as 'NAME'`.
Rows of one NAME share their rates, and those that give no `launch` share that of `[cost]`.
"""

from __future__ import annotations

import copy
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from scipy.optimize import nnls

from tautomer._optimizer import Optimizer
from tautomer._report import OperatorTotals

_RATES = ("launch", "byte", "element", "run", "tile", "mac")
_LAUNCH = "launch", "launch"
CALL = "", "call"
"""What running any method costs, which is no part of a profile."""

_Parameter = tuple[str, str]


@dataclass(frozen=True)
class Sample:
    name: str
    amounts: Mapping[_Parameter, float]
    """How often it pays each rate."""
    crossings: Sequence[int] | None = None
    """If it only serves to time crossings: how many it has, and the bytes of each."""


def _label(row: Any) -> str | None:
    match = re.search(r"measured as '([^']+)'", row.get("source", ""))
    return match[1] if match else None


class Features:
    """Finds how often a program pays each rate, by pricing it under profiles of ones and zeros."""

    def __init__(self, document: Any) -> None:
        profile = document.unwrap()
        self._rows = profile["kernel"]

        def pricer(rate_of: Callable[[int, str], float]) -> Any:
            variant = copy.deepcopy(profile)
            variant["fallback"] = dict.fromkeys(_RATES, 0)
            for number, row in enumerate(variant["kernel"], 1):
                row.update({rate: rate_of(number, rate) for rate in _RATES})
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "profile.toml")
                path.write_text(tomlkit.dumps(variant))
                return Optimizer(path, {}).idle()

        def unit(wanted: str) -> Any:
            return pricer(lambda _, rate: int(rate == wanted))

        self._row_numbers = pricer(lambda number, rate: number if rate == "launch" else 0)
        self._units = {rate: unit(rate) for rate in _RATES}

    def __call__(
        self, prices: Callable[[Optimizer], Iterable[OperatorTotals]]
    ) -> dict[_Parameter, float]:
        numbers = [each.cost / each.count for each in prices(self._row_numbers)]
        rows: list[Any] = [
            self._rows[int(n) - 1] if n >= 1 and n.is_integer() else {} for n in numbers
        ]
        features: Any = Counter()
        for rate, pricer in self._units.items():
            for row, totals in zip(rows, prices(pricer), strict=True):
                if (label := _label(row)) and rate in row:
                    features[label, rate] += totals.cost
                elif label and rate == "launch":
                    features[_LAUNCH] += totals.cost
        return dict(features)


def _fit_crossing(profile: Any, timed: Iterable[tuple[Sequence[int], float]]) -> None:
    """Probes of one size have the same operators, so they differ by their crossings alone."""
    by_size: dict[int, list[tuple[int, float]]] = {}
    for (count, size), time in timed:
        by_size.setdefault(size, []).append((count, time))
    prices = {
        size: max((b - a) / (many - few), 0) for size, ((few, a), (many, b)) in by_size.items()
    }
    if prices:
        launch, largest = prices[min(prices)], max(prices)
        byte = max((prices[largest] - launch) / largest, 0)
        profile["crossing"].update(launch=float(f"{launch:.3g}"), byte=float(f"{byte:.3g}"))


def fit(profile: Any, samples: Sequence[Sample], times: Sequence[float]) -> list[tuple[str, float]]:
    """Sets the rates in `profile`, and returns each probe's predicted over its measured time."""
    timed = list(zip(samples, times, strict=True))
    _fit_crossing(profile, ((each.crossings, time) for each, time in timed if each.crossings))
    names, amounts, times = zip(
        *((x.name, x.amounts, t) for x, t in timed if not x.crossings), strict=True
    )
    return list(zip(names, _fit_kernels(profile, amounts, times), strict=True))


def _fit_kernels(
    profile: Any, samples: Sequence[Mapping[_Parameter, float]], times: Sequence[float]
) -> list[float]:
    # Each equation is divided by its time, so that relative errors are minimized.
    parameters = sorted({key for sample in samples for key, amount in sample.items() if amount})
    matrix = np.array([[sample.get(key, 0) for key in parameters] for sample in samples])
    matrix = matrix / np.array(times)[:, None]
    scales = np.linalg.norm(matrix, axis=0)
    rates = nnls(matrix / scales, np.ones(len(samples)))[0] / scales
    for (label, rate), value in zip(parameters, rates, strict=True):
        for row in (profile["cost"], *profile["kernel"]):
            if _label(row) == label and rate in row:
                row[rate] = float(f"{value:.3g}")
    for row in profile["kernel"]:
        if _label(row) and "launch" in row:
            row["launch"] = max(row["launch"], profile["cost"]["launch"])
    # Probes of one element type cannot tell bytes from elements, yet no byte is moved for free.
    floor = max((row["byte"] for row in profile["kernel"] if _label(row) == "copy"), default=0)
    for row in profile["kernel"]:
        if _label(row) and "byte" in row and "element" in row:
            row["byte"] = max(row["byte"], floor)
    return list(matrix @ rates)
