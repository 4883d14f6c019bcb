"""Fits `portable` or `xnnpack` to times from ExecuTorch's runtime, here or on a device."""

from __future__ import annotations

import json
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tautomer._calibrate import lowered, probes, rates
from tautomer.executorch import _runtime, _traces

_FORMAT_VERSION = 1
_INDEX = "probes.json"
_SWEEPS = 7


@dataclass(frozen=True)
class Prepared:
    """A probe that is ready to be timed."""

    sample: rates.Sample
    pte: bytes
    inputs: Sequence[object]


def prepare(
    profile: Any, backend: str, every: Iterable[probes.Probe], progress: Callable[[str], object]
) -> list[Prepared]:
    features, prepared, every = rates.Features(profile), [], list(every)
    for index, probe in enumerate(every, 1):
        progress(f"Lowering probe {index} of {len(every)}")
        program = lowered.lower(probe.export(), backend)
        name = f"{probe.name} {list(probe.inputs[0].shape)}"
        amounts = features(program.inside if backend == "xnnpack" else program.outside)
        crossings = (probe.crossings, probe.inputs[0].nbytes) if probe.crossings else None
        sample = rates.Sample(name, {**amounts, rates.CALL: 1}, crossings)
        prepared.append(Prepared(sample, program.pte, probe.inputs))
    return prepared


def measure(prepared: Sequence[Prepared]) -> list[float]:
    """Returns nanoseconds. Each probe is timed in several sweeps, in case one is disturbed."""

    def once(each: Prepared) -> float:
        (timing,) = _runtime.time_interleaved([each.pte], each.inputs, copies=1, rounds=1)
        return timing.median * 1e9

    sweeps = [list(map(once, prepared)) for _ in range(_SWEEPS)]
    return [statistics.median(times) for times in zip(*sweeps, strict=True)]


def write(prepared: Sequence[Prepared], backend: str, folder: Path) -> None:
    """Writes the programs for a device, and what `read` needs to know of them."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, each in enumerate(prepared):
        (folder / f"{number:03}.pte").write_bytes(each.pte)
        amounts = [[*key, amount] for key, amount in each.sample.amounts.items()]
        rows.append(
            {"name": each.sample.name, "amounts": amounts, "crossings": each.sample.crossings}
        )
    index = {"version": _FORMAT_VERSION, "backend": backend, "probes": rows}
    (folder / _INDEX).write_text(json.dumps(index, indent=1))


def _ticks(path: Path) -> float:
    etdump = path.read_bytes()
    try:
        ticks = _traces.run_ticks(etdump)
    except Exception as error:  # ExecuTorch's reader has no class of its own.
        raise ValueError(f"{path}: this is no ETDump file") from error
    if not ticks or min(ticks) <= 0:
        raise ValueError(f"{path}: it has no timed run; build the runner with the event tracer")
    return statistics.median(ticks)


def read(backend: str, folder: Path) -> tuple[list[rates.Sample], list[float]]:
    """Returns the probes that `write` left in `folder`, and their times from its ETDump files."""
    index = json.loads((folder / _INDEX).read_bytes())
    if index.get("version") != _FORMAT_VERSION:
        raise ValueError(f"{folder / _INDEX}: this release reads version {_FORMAT_VERSION}")
    if index["backend"] != backend:
        raise ValueError(f"{folder} holds the probes of {index['backend']}, not of {backend}")
    paths = [folder / f"{number:03}.etdump" for number in range(len(index["probes"]))]
    if missing := [path.name for path in paths if not path.exists()]:
        raise ValueError(f"{folder} lacks {len(missing)} ETDump files, such as {missing[0]}")
    samples = [
        rates.Sample(
            row["name"], {(label, rate): n for label, rate, n in row["amounts"]}, row["crossings"]
        )
        for row in index["probes"]
    ]
    return samples, list(map(_ticks, paths))
