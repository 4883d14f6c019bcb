"""What Vela estimates for a TOSA program."""

from __future__ import annotations

import csv
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


class VelaError(Exception):
    """Vela cannot compile the program for this NPU."""


@dataclass(frozen=True)
class Layer:
    operator: str
    name: str
    """That of its result."""
    cycles: int


@dataclass(frozen=True)
class Estimate:
    cycles: int
    sram: int
    """In bytes."""
    layers: Sequence[Layer]


def profile_for(npu: str) -> str:
    """Returns the nearest built-in profile. The U65 has the U55's operators."""
    return "ethos-u55" if "u55" in npu.lower() or "u65" in npu.lower() else "ethos-u85"


def _rows(folder: Path, pattern: str) -> list[dict[str, str]]:
    (path,) = folder.glob(pattern)
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def estimate(flatbuffer: bytes, flags: Sequence[str]) -> Estimate:
    """`flags` are those of an `EthosUCompileSpec`.

    Vela gets a process of its own, since it prints from C++ and may abort.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.tosa").write_bytes(flatbuffer)
        given = " ".join(flags).split()  # As ExecuTorch splits them.
        own = ["--verbose-performance", f"--output-dir={folder}", str(folder / "model.tosa")]
        run = subprocess.run(
            [sys.executable, "-m", "ethosu.vela", *given, *own], capture_output=True, text=True
        )
        if run.returncode != 0:
            raise VelaError((run.stdout + run.stderr).strip()[-500:])
        (summary,) = _rows(folder, "*_summary_*.csv")
        layers = _rows(folder, "*_per-layer.csv")
    return Estimate(
        int(summary["cycles_total"]),
        round(float(summary["sram_memory_used"]) * 1024),
        [Layer(row["NNG Operator"], row["Name"], int(row["Op Cycles"])) for row in layers],
    )
