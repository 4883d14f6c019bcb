"""Runs the benchmarks, and writes results.json, results.md and charts.

Each part is a module that can also be run alone. The exit status is 1 if one failed or missed a
target.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import chart
from bench.optimizer import program, shapes

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Part:
    title: str
    command: str
    options: tuple[str, ...] = ("models",)
    """Those of this script that it takes."""

    @property
    def is_pipeline(self) -> bool:
        return self.command.startswith("bench.lowering.")


# These parts share their `.pte` files.
_LOWERS = ("models", "programs")
_QUICK = "--quick --one-thread"
PARTS = {
    "pretrained": Part("Pretrained models", f"bench.speed --models pretrained {_QUICK}", ()),
    "speed": Part("Speed on XNNPACK", "bench.speed", ()),
    "speed-int8": Part("Speed on XNNPACK, int8", "bench.speed --precision int8 --quick", ()),
    "speed-others": Part("Speed of other models", "bench.speed --models others small --quick", ()),
    "language": Part("Language models", "bench.language", ()),
    "cadence": Part("Cadence int8", "bench.lowering.cadence"),
    "xnnpack": Part("XNNPACK float", "bench.lowering.xnnpack --precisions float", _LOWERS),
    "xnnpack-int8": Part("XNNPACK int8", "bench.lowering.xnnpack --precisions int8", _LOWERS),
    "qnn": Part("Qualcomm int8", "bench.lowering.qnn"),
    "arm": Part("Arm's propagation", "bench.lowering.arm"),
    "ethos-u85": Part("Ethos-U85", "bench.ethos_u --npu ethos-u85-256"),
    "ethos-u55": Part("Ethos-U55", "bench.ethos_u --npu ethos-u55-128"),
    "methods": Part("Methods", "bench.optimizer.methods", ("models", "program", "cache")),
    "onnx": Part("ONNX", "bench.onnx --precisions float uint8"),
    "latency": Part("Latency", "bench.latency", _LOWERS),
    "ranking": Part("Ranking", "bench.ranking"),
    "scale": Part("Scale", "bench.optimizer.scale", ("program", "sizes")),
}


def _machine() -> dict[str, str]:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ("torch", "executorch", "torchao")
    return {
        "CPU": f"{cpu[1] if cpu else platform.machine()}, {os.cpu_count()} cores",
        "Python": platform.python_version(),
        **{package: importlib.metadata.version(package) for package in packages},
    }


def _run(part: Part, arguments: argparse.Namespace) -> dict[str, Any]:
    """Runs it in a process of its own, since the back ends patch PyTorch and each other."""
    command = [sys.executable, "-m", *part.command.split()]
    for option in part.options:
        if given := getattr(arguments, option):
            command += [f"--{option}", *map(str, given if isinstance(given, list) else [given])]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
    with tempfile.NamedTemporaryFile("r") as record:
        command += ["--json", record.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
            assert child.stdout is not None
            text = ""
            for line in child.stdout:
                print(line, end="", flush=True)
                text += line
        rows = json.loads(record.read() or "[]")
    return {"passed": child.returncode == 0, "rows": rows, "markdown": text.strip()}


def _write(results: dict[str, Any], folder: Path) -> None:
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    parts = {PARTS[name]: result for name, result in results["parts"].items()}
    sections = ["# Results", "\n".join(f"- {k}: {v}" for k, v in results["machine"].items())]
    pipelines = {
        p.title: each["rows"] for p, each in parts.items() if p.is_pipeline and each["rows"]
    }
    if rows := results["parts"].get("pretrained", {}).get("rows"):
        chart.draw_times(rows, folder / "speed.svg")
        sections.append("![Time of one run](speed.svg)")
    if pipelines:
        chart.draw(pipelines, folder / "overhead.svg")
        sections.append("![Overhead bytes](overhead.svg)")
    for part, result in parts.items():
        # A line after a table is a paragraph of its own.
        text = re.sub(r"(?<=[^|\n])\n(?=[^|\n])", "\n\n", result["markdown"])
        sections += [f"## {part.title}", text if result["rows"] else "Failed."]
    (folder / "results.md").write_text("\n\n".join(sections) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="+", metavar="NAME", help="default: the small ones")
    parser.add_argument("--full-size", action="store_true", help="use the full-size models")
    parser.add_argument("--sizes", nargs="+", type=int, default=list(shapes.SIZES), metavar="NODES")
    parser.add_argument("--output", type=Path, default=Path("build/results"), metavar="FOLDER")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="for exported models")
    program.add_arguments(parser)
    arguments = parser.parse_args()
    if arguments.full_size:
        from bench import zoo  # Slow to import.

        arguments.models = [*(arguments.models or ()), *zoo.FULL_SIZE_NAMES]

    arguments.output.mkdir(parents=True, exist_ok=True)
    results: dict[str, Any] = {"version": FORMAT_VERSION, "machine": _machine(), "parts": {}}
    with tempfile.TemporaryDirectory() as arguments.programs:
        for number, name in enumerate(arguments.parts, 1):
            print(f"\n[{number}/{len(arguments.parts)}] {PARTS[name].title}\n", flush=True)
            results["parts"][name] = _run(PARTS[name], arguments)
            _write(results, arguments.output)
    missed = [name for name, result in results["parts"].items() if not result["passed"]]
    print(f"\nWrote {arguments.output}. Failed or missed a target: {', '.join(missed) or 'none'}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
