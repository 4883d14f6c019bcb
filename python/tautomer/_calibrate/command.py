"""`python -m tautomer calibrate`."""

from __future__ import annotations

import argparse
import statistics
import sys
from pathlib import Path
from typing import Any

import tomlkit
import torch

from tautomer import _core
from tautomer._calibrate import executorch, probes, rates

_WORST = 5


def _progress(step: str) -> None:
    print(f"{step}...", end="\r" if sys.stderr.isatty() else "\n", file=sys.stderr, flush=True)


def _start(given: argparse.Namespace, built_in: str) -> Any:
    if given.profile:
        _core.Options(str(given.profile), None, None, False, False, [])  # Names any fault in it.
    text = given.profile.read_text("utf-8-sig") if given.profile else _core.profile_text(built_in)
    return tomlkit.parse(text or "")


def _on_vela(given: argparse.Namespace) -> tuple[Any, list[rates.Sample], list[float]]:
    from executorch.backends.arm.ethosu import EthosUCompileSpec

    from tautomer._calibrate import ethos_u
    from tautomer.executorch._ethos_u import vela

    spec = EthosUCompileSpec(
        given.backend, given.system_config, given.memory_mode, config_ini=given.config
    )
    profile = _start(given, vela.profile_for(given.backend))
    _progress("Compiling the probes with Vela")
    samples, cycles = ethos_u.measure(profile, list(ethos_u.probes()), spec.compiler_flags)
    if not samples:
        raise ValueError(f"Vela compiles nothing with {' '.join(spec.compiler_flags)}")
    return profile, samples, cycles


def run(given: argparse.Namespace) -> int:
    torch.set_num_threads(1)
    output: Path | None = given.output
    if output and not output.parent.is_dir():
        raise ValueError(f"{output}: there is no folder {output.parent}")
    if given.backend.startswith("ethos-u") and output and not given.read:
        profile, samples, times = _on_vela(given)
    elif given.backend not in ("portable", "xnnpack"):
        raise ValueError(
            f"cannot calibrate {given.backend} like this; give portable or xnnpack, "
            "or with -o an NPU such as ethos-u85-256"
        )
    elif given.read:
        profile = _start(given, given.backend)
        samples, times = executorch.read(given.backend, given.read)
    else:
        profile = _start(given, given.backend)
        every = probes.probes(given.backend)
        prepared = executorch.prepare(profile, given.backend, every, _progress)
        if given.write:
            executorch.write(prepared, given.backend, given.write)
            print(f"Run each N.pte in {given.write} on the device, and put its N.etdump beside it.")
            return 0
        _progress("Timing the probes")
        samples, times = [each.sample for each in prepared], executorch.measure(prepared)

    ratios = rates.fit(profile, samples, times)
    if given.host:
        profile["crossing"]["to"] = str(given.host.resolve())
    assert output
    output.write_text(tomlkit.dumps(profile))
    error = statistics.median(abs(ratio - 1) for _, ratio in ratios)
    print(f"{len(ratios)} probes, median error {error:.0%}. Predicted over measured, at worst:")
    for name, ratio in sorted(ratios, key=lambda pair: min(pair[1], 1 / (pair[1] or 1)))[:_WORST]:
        print(f"{ratio:6.2f}  {name}")
    print(f"Wrote {output}.")
    return 0
