"""Runs `optimize-egraph` as a user does, and measures the whole process."""

from __future__ import annotations

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BACKENDS = ("portable", "xnnpack", "qnn", "cadence")


@dataclass(frozen=True)
class Outcome:
    report: dict[str, Any]
    cpu_seconds: float
    peak_bytes: int


def optimize(program: Path, source: Path, result: Path, *flags: str) -> Outcome:
    """Raises RuntimeError, with what `program` printed, if it fails."""
    with tempfile.TemporaryDirectory() as folder:
        report, usage = Path(folder, "report.json"), Path(folder, "usage")
        # A direct child would count this process's memory as its own.
        timer = ["/usr/bin/time", "--format=%U %S %M", f"--output={usage}"]
        arguments = [program, source, "-o", result, "--report", report, "--quiet", *flags]
        done = subprocess.run(
            timer + [str(each) for each in arguments], capture_output=True, text=True
        )
        if done.returncode != 0:
            raise RuntimeError(f"status {done.returncode}: {done.stderr.strip()}")
        user, system, kibibytes = usage.read_text().split()
        seconds = float(user) + float(system)
        return Outcome(json.loads(report.read_text()), seconds, int(kibibytes) * 1024)
