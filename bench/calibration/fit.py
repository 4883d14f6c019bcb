"""Times the probes on this machine, and fits the rates of a profile to them.

Fitted are the rates that a `[[kernel]]` row spells out, if its `source` says `measured as 'NAME'`.
Rows of one NAME share their rates, and those that give no `launch` share that of `[cost]`.
"""

from __future__ import annotations

import argparse
import copy
import logging
import re
import statistics
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import executorch.kernels.quantized  # noqa: F401
import numpy as np
import tomlkit
import torch
from scipy.optimize import nnls

from bench import runtime, tracing
from bench.calibration import lowered, probes

BACKENDS = Path(__file__).parents[2] / "backends"
_RATES = ("launch", "byte", "element", "run", "tile", "mac")
_SWEEPS = 7
_LAUNCH = "launch", "launch"
_CALL = "", "call"  # What running any method costs, which is no part of a profile.

_Parameter = tuple[str, str]


def _label(row: Any) -> str | None:
    match = re.search(r"measured as '([^']+)'", row.get("source", ""))
    return match[1] if match else None


class _Features:
    """Finds how often a program pays each rate, by pricing it under profiles of ones and zeros."""

    def __init__(self, profile: Any, backend: str) -> None:
        self._rows = profile["kernel"]
        self._prices = lowered.Lowered.inside if backend == "xnnpack" else lowered.Lowered.outside

        def pricer(rate_of: Callable[[int, str], float]) -> Any:
            variant = copy.deepcopy(profile)
            variant["fallback"] = dict.fromkeys(_RATES, 0)
            for number, row in enumerate(variant["kernel"], 1):
                row.update({rate: rate_of(number, rate) for rate in _RATES})
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "profile.toml")
                path.write_text(tomlkit.dumps(variant))
                return lowered.pricer(str(path))

        def unit(wanted: str) -> Any:
            return pricer(lambda _, rate: int(rate == wanted))

        self._row_numbers = pricer(lambda number, rate: number if rate == "launch" else 0)
        self._units = {rate: unit(rate) for rate in _RATES}

    def __call__(self, program: lowered.Lowered) -> dict[_Parameter, float]:
        numbers = [each.cost / each.count for each in self._prices(program, self._row_numbers)]
        rows: list[Any] = [
            self._rows[int(n) - 1] if n >= 1 and n.is_integer() else {} for n in numbers
        ]
        features: Any = Counter({_CALL: 1})
        for rate, pricer in self._units.items():
            for row, totals in zip(rows, self._prices(program, pricer), strict=True):
                if (label := _label(row)) and rate in row:
                    features[label, rate] += totals.cost
                elif label and rate == "launch":
                    features[_LAUNCH] += totals.cost
        return dict(features)


@dataclass(frozen=True)
class Sample:
    """A probe that is ready to be timed."""

    name: str
    pte: bytes
    inputs: tuple[torch.Tensor, ...]
    features: dict[_Parameter, float]


def prepare(profile: Any, backend: str, every: Sequence[probes.Probe]) -> list[Sample]:
    features_of = _Features(profile.unwrap(), backend)
    samples = []
    for index, probe in enumerate(every, 1):
        print(f"\rLowering probe {index} of {len(every)}", end="", file=sys.stderr, flush=True)
        program = lowered.lower(probe.export(), backend)
        name = f"{probe.name} {list(probe.inputs[0].shape)}"
        samples.append(Sample(name, program.pte, probe.inputs, features_of(program)))
    print(file=sys.stderr)
    return samples


def measure(samples: Sequence[Sample]) -> list[float]:
    """Returns nanoseconds. Each probe is timed in several sweeps, in case one is disturbed."""

    def once(sample: Sample) -> float:
        (timing,) = runtime.time_interleaved([sample.pte], sample.inputs, copies=1, rounds=1)
        return timing.median * 1e9

    sweeps = [[once(sample) for sample in samples] for _ in range(_SWEEPS)]
    return [statistics.median(times) for times in zip(*sweeps, strict=True)]


def fit_crossing(profile: Any) -> None:
    """Sets what a value pays to enter or leave a delegate."""
    sizes, prices = [], []
    for *pair, crossings in probes.crossings():
        ptes = [lowered.lower(probe.export(), "xnnpack").pte for probe in pair]
        apart, mixed = runtime.time_interleaved(ptes, pair[0].inputs)
        sizes.append(pair[0].inputs[0].nbytes)
        prices.append((mixed.median - apart.median) * 1e9 / crossings)
    byte = max((prices[1] - prices[0]) / sizes[1], 0)
    profile["crossing"].update(launch=float(f"{prices[0]:.3g}"), byte=float(f"{byte:.3g}"))


def fit(
    profile: Any, samples: Sequence[dict[_Parameter, float]], nanoseconds: Sequence[float]
) -> list[float]:
    """Sets the rates in `profile`, and returns each sample's predicted over its measured time."""
    # Each equation is divided by its time, so that relative errors are minimized.
    parameters = sorted({key for sample in samples for key, amount in sample.items() if amount})
    matrix = np.array([[sample.get(key, 0) for key in parameters] for sample in samples])
    matrix = matrix / np.array(nanoseconds)[:, None]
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
    # A tile of codes can measure dearer than one of floats. The optimizer would then transpose four
    # times the bytes, for a gain within the fit's error, so codes get the rates of floats.
    for floats in (row for row in profile["kernel"] if _label(row) == "permute"):
        for row in (row for row in profile["kernel"] if _label(row) == "int8 permute"):
            row.update({rate: floats[rate] for rate in _RATES if rate in floats})
    return list(matrix @ rates)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["portable", "xnnpack"])
    parser.add_argument("--profile", type=Path, help="start from this, not the built-in profile")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the fitted profile")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    torch.set_num_threads(1)
    tracing.skip_repeated_work()
    tracing.skip_idle_retracing()

    source = arguments.profile or BACKENDS / arguments.backend / "profile.toml"
    profile = tomlkit.parse(source.read_text())
    samples = prepare(profile, arguments.backend, list(probes.probes(arguments.backend)))
    predicted = fit(profile, [sample.features for sample in samples], measure(samples))
    ratios = [(sample.name, ratio) for sample, ratio in zip(samples, predicted, strict=True)]
    if arguments.backend == "xnnpack":
        fit_crossing(profile)
    arguments.output.write_text(tomlkit.dumps(profile))
    error = statistics.median(abs(ratio - 1) for _, ratio in ratios)
    print(f"{len(ratios)} probes, median error {error:.0%}. Predicted over measured, at worst:")
    for name, ratio in sorted(ratios, key=lambda pair: min(pair[1], 1 / pair[1]))[:10]:
        print(f"{ratio:6.2f}  {name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
