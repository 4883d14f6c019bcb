"""Times stock and optimized `.pte` programs on ExecuTorch's runtime, on one thread."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from torch.export import ExportedProgram

import tautomer.executorch
from bench import zoo
from bench.lowering import harness, xnnpack
from bench.table import print_row
from tautomer.executorch import _runtime as runtime

# The back end and the precision.
SETTINGS = {
    "xnnpack": ("xnnpack", "float"),
    "xnnpack-int8": ("xnnpack", "int8"),
    "portable": ("portable", "float"),
}
MIN_SPEEDUP = 1.10
MIN_FASTER_MODELS = 3


def _pte(lower: Callable[..., Any], program: ExportedProgram, backend: str) -> bytes:
    partitioners = [XnnpackPartitioner()] if backend == "xnnpack" else []
    return bytes(lower(program, partitioner=partitioners).to_executorch().buffer)


def programs(name: str, backend: str, precision: str, folder: Path | None) -> tuple[bytes, bytes]:
    """Returns the stock `.pte` and ours, from `folder` if the XNNPACK benchmark left them there."""
    if folder and backend == "xnnpack":
        first, second = xnnpack.kept(folder, name, precision)
        if second.exists():
            return first.read_bytes(), second.read_bytes()
    program = xnnpack.export(name, precision)
    stock = _pte(exir.to_edge_transform_and_lower, program, backend)
    ours = _pte(tautomer.executorch.to_edge_transform_and_lower, program, backend)
    return xnnpack.loadable(stock, program), ours


def measure(name: str, backend: str, precision: str, folder: Path | None) -> list[runtime.Timing]:
    """Returns the timings of the stock program and of ours, once their outputs agree."""
    stock, ours = programs(name, backend, precision, folder)
    xnnpack.check_outputs(name, stock, ours)
    return runtime.time_interleaved([stock, ours], zoo.inputs(name))


def _spread(timing: runtime.Timing, scale: float, digits: str) -> str:
    median, lower, upper = (f"{x * scale:{digits}}" for x in (timing.median, *timing.quartiles))
    return f"{median} ({lower} to {upper})"


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--settings", nargs="+", choices=list(SETTINGS), default=list(SETTINGS))
    parser.add_argument("--programs", type=Path, metavar="FOLDER", help="of lowered .pte files")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    records, slower, faster = [], [], set()
    print_row("Model", "Back end", "Stock, ms", "With Tautomer, ms", "Speed-up")
    print_row("---", "---", *["--:"] * 3)
    for setting in arguments.settings:
        backend, precision = SETTINGS[setting]
        for name in arguments.models:
            stock, ours = measure(name, backend, precision, arguments.programs)
            speedup = stock / ours
            times = (_spread(each, 1e3, ".4g") for each in (stock, ours))
            print_row(name, setting, *times, _spread(speedup, 1, ".2f"))
            beyond_noise = speedup.median if speedup.differs_from_one else 1
            if beyond_noise < 1:
                slower.append(f"{name} ({setting})")
            elif beyond_noise >= MIN_SPEEDUP and backend == "xnnpack":
                faster.add(name)
            samples = {"stock_seconds": stock.samples, "our_seconds": ours.samples}
            records.append({"model": name, "backend": backend, "precision": precision, **samples})
            if arguments.json:
                arguments.json.write_text(json.dumps(records, indent=1))

    print(f"\nSlower beyond the noise: {', '.join(slower) or 'none'} (target: none)")
    print(
        f"At least {MIN_SPEEDUP:.2f} times faster with XNNPACK: {len(faster)} "
        f"(target: {MIN_FASTER_MODELS})"
    )
    whole = {*zoo.NAMES} <= {*arguments.models} and "xnnpack" in arguments.settings
    return 1 if slower or (whole and len(faster) < MIN_FASTER_MODELS) else 0


if __name__ == "__main__":
    sys.exit(main())
