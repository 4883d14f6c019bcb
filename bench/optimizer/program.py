"""Runs `optimizer_benchmark`, the Google Benchmark program, and reads its results."""

from __future__ import annotations

import argparse
import json
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


class Failure(Exception):
    """The program reported an error, crashed or ran out of time."""


@dataclass(frozen=True)
class Result:
    """One method, on one graph, for one back end."""

    graph: str
    backend: str
    method: str
    seconds: float
    """CPU time."""
    added_memory: int
    """The most bytes that the method had resident, beyond the input graph."""
    process_memory: int
    input_nodes: int
    input_cost: float
    input_overhead_bytes: int
    nodes: int
    cost: float
    overhead_bytes: int
    enodes: int
    proven: bool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = Path("build/release/bin/optimizer_benchmark")
    parser.add_argument("--program", type=Path, default=default, help="default: %(default)s")


def run(
    program: Path, graph: Path, pattern: str, verify: bool = False, timeout: float | None = None
) -> list[Result]:
    """Runs the cases whose name, `backend/method`, matches the regular expression."""
    with tempfile.NamedTemporaryFile("r") as output:
        command = [str(program), str(graph), *["--verify"] * verify, "--benchmark_min_time=0.05"]
        command += [f"--benchmark_filter=^({pattern})$", f"--benchmark_out={output.name}"]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
        except subprocess.TimeoutExpired:
            raise Failure(f"{graph.name}: not done after {timeout:g} s") from None
        if done.returncode < 0:
            raise Failure(f"{graph.name}: {signal.strsignal(-done.returncode)}")
        if done.returncode > 0:
            raise Failure(done.stderr.strip().splitlines()[-1])
        cases = json.load(output)["benchmarks"]
    results = []
    for case in cases:
        case["graph"] = graph.stem
        case["backend"], case["method"] = case["name"].split("/")
        case["seconds"] = case["cpu_time"] * _SECONDS[case["time_unit"]]
        kinds: dict[str, Any] = {"str": str, "int": int, "float": float, "bool": bool}
        fields = Result.__annotations__.items()
        results.append(Result(**{name: kinds[kind](case[name]) for name, kind in fields}))
    return results


def record(results: Sequence[Result], path: Path | None) -> None:
    if path:
        path.write_text(json.dumps([asdict(result) for result in results], indent=1))
