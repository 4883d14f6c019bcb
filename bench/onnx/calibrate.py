"""Times kernels of ONNX Runtime's CPU provider, and fits the rates of its profile to them.

Fitted are the rates that a `[[kernel]]` row spells out, if its `source` says `measured as 'NAME'`.
Rows of one NAME share their rates. `element` is left as it is.
"""

from __future__ import annotations

import argparse
import copy
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tomlkit
from scipy.optimize import nnls

import tautomer
from bench.onnx import runtime
from bench.onnx.probes import Probe, probes

_PROFILE = Path(__file__).parents[2] / "backends/onnxruntime/profile.toml"
_RATES = ("launch", "byte", "run", "tile", "mac")
_COPIES = 16
_RUNS = 40


def _repeated(model: onnx.ModelProto, probe: Probe, copies: int) -> onnx.ModelProto:
    """Adds copies of the probe's kernel, but not of the layout conversions around it."""
    conversions = {"ReorderInput", "ReorderOutput", "Transpose"} - {probe.op_type}
    (kernel,) = (node for node in model.graph.node if node.op_type not in conversions)
    result = copy.deepcopy(model)
    for number in range(copies):
        node = result.graph.node.add()
        node.CopyFrom(kernel)
        node.name = f"copy {number}"
        node.output[:] = [f"{name} {number}" for name in kernel.output]
    return result


def nanoseconds(probe: Probe) -> float:
    """Returns what one more launch of the kernel adds to a run, at best."""
    model, feed = probe.build()
    fused = runtime.optimized(model, runtime.ALL)
    sessions = [runtime.session(_repeated(fused, probe, copies)) for copies in (0, _COPIES)]
    best = [float("inf")] * 2
    for _ in range(_RUNS):
        for index, session in enumerate(sessions):
            start = time.thread_time_ns()
            session.run(None, feed)
            best[index] = min(best[index], time.thread_time_ns() - start)
    return (best[1] - best[0]) / _COPIES


def _rows(profile: Any, name: str) -> list[Any]:
    return [row for row in profile["kernel"] if f"measured as '{name}'" in row.get("source", "")]


def _amounts(profile: Any, name: str, rate: str, group: list[Probe]) -> list[float]:
    """Returns how often each probe pays a rate: its cost when that is 1 and all others are 0."""
    unit = copy.deepcopy(profile)
    for row in unit["kernel"]:
        row.update(dict.fromkeys(_RATES, 0), element=0)
    for row in _rows(unit, name):
        row[rate] = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "profile.toml")
        path.write_text(tomlkit.dumps(unit))
        results = (tautomer.optimize(probe.build()[0], path, time_limit=0) for probe in group)
        return [result.report.cost_before for result in results]


def fit(profile: Any, name: str, group: list[Probe]) -> list[float]:
    """Sets the rates of the rows `name`, and returns each probe's relative error."""
    rows = _rows(profile, name)
    rates = [rate for rate in _RATES if all(rate in row for row in rows)]
    amounts = np.array([_amounts(profile.unwrap(), name, rate, group) for rate in rates]).T
    assert amounts.any(axis=1).all(), f"a probe of '{name}' runs on another row"
    relative = amounts / np.array([[nanoseconds(probe)] for probe in group])
    values = nnls(relative, np.ones(len(group)))[0]
    for row in rows:
        row.update({rate: float(f"{value:.3g}") for rate, value in zip(rates, values, strict=True)})
    return list(abs(relative @ values - 1))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.onnx.calibrate", description=__doc__)
    parser.add_argument("--profile", type=Path, default=_PROFILE, help="the profile to start from")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the fitted profile")
    options = parser.parse_args()

    profile = tomlkit.parse(options.profile.read_text())
    groups = defaultdict(list)
    for probe in probes():
        groups[probe.row].append(probe)
    every = []
    for name, group in groups.items():
        errors = fit(profile, name, group)
        print(f"{name}: {len(errors)} probes, median error {statistics.median(errors):.0%}")
        every += errors
    print(f"In all: {len(every)} probes, median error {statistics.median(every):.0%}")
    options.output.write_text(tomlkit.dumps(profile))


if __name__ == "__main__":
    main()
