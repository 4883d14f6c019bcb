"""Runs Tautomer, onnxslim, onnxsim and onnxscript's optimizer on published pretrained files.

Each goes from file to file, and is timed in CPU seconds. Tautomer's results, with and without
`--exact`, are compared with the original in ONNX Runtime at several input sizes.
"""

from __future__ import annotations

import argparse
import json
import logging
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.onnx import latency, runtime
from bench.onnx.catalog import CATALOG
from bench.onnx.peers import REWRITERS
from bench.table import print_row

# Rounding in another way adds up over a deep network.
_TOLERANCE = 1e-4


def _count_nodes(graph: onnx.GraphProto) -> int:
    bodies = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return len(graph.node) + sum(map(_count_nodes, bodies))


def _child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _by_tautomer(command: Sequence[str | Path], source: Path, target: Path) -> dict[str, Any]:
    """Returns the census of the report, and the time taken."""
    start = _child_seconds()
    flags: list[str | Path] = [source, "-o", target, "--report", "-", "--quiet"]
    done = subprocess.run([*command, *flags], check=True, stdout=subprocess.PIPE)
    return {**json.loads(done.stdout)["census"], "seconds": _child_seconds() - start}


def _by_peer(name: str, source: Path, target: Path) -> tuple[int, float]:
    """Returns the nodes that it leaves, and the time taken."""
    start = time.process_time()
    result = REWRITERS[name](onnx.load(source))
    onnx.save(result, target)
    return _count_nodes(result.graph), time.process_time() - start


def _outputs(path: Path, feeds: list[runtime.Feed], level: Any = runtime.OFF) -> list[Any]:
    session = runtime.session(str(path), level)
    return [output for feed in feeds for output in session.run(None, feed)]


def _measure(name: str, options: argparse.Namespace, folder: Path) -> list[str]:
    """Prints a row of the table, and returns what is wrong."""
    source, ours, exact = CATALOG[name].fetch(options.cache), folder / "a.onnx", folder / "b.onnx"
    command = [options.command, "--backend", options.backend]
    census = _by_tautomer(command, source, ours)
    _by_tautomer([*command, "--exact"], source, exact)
    onnx.checker.check_model(ours)
    assert census["nodes_after"] == _count_nodes(onnx.load(ours).graph)

    feeds = list(CATALOG[name].feeds(np.random.default_rng(0)))
    expected = _outputs(source, feeds)
    difference = runtime.largest_difference(expected, _outputs(ours, feeds))
    exactly = runtime.largest_difference(expected, _outputs(exact, feeds))
    peers = {peer: _by_peer(peer, source, exact) for peer in options.peers}
    before, after = latency.sample([str(source), str(ours)], feeds[0], options.loads, rounds=1)
    low, speed, high = statistics.quantiles([a / b for a, b in zip(before, after, strict=True)])

    opaque = sum(each["count"] for each in census["opaque"])
    print_row(
        name,
        f"{census['nodes_before']:,}",
        *(f"{nodes:,}" for nodes, _ in peers.values()),
        f"{census['nodes_after']:,}",
        f"{opaque} ({opaque / census['operations']:.1%})",
        f"{statistics.median(before) * 1e3:.3g}",
        f"{speed:.2f} ({low:.2f} to {high:.2f})",
        *(f"{seconds:.2f}" for _, seconds in peers.values()),
        f"{census['seconds']:.2f}",
        *(f"{each:.0e}" if each else "0" for each in (difference, exactly)),
    )
    faults = {
        "the outputs differ": max(difference, exactly) > _TOLERANCE,
        "a peer leaves fewer nodes": any(n < census["nodes_after"] for n, _ in peers.values()),
        "slower": high < 1 / 1.02,
    }
    return [f"{name}: {fault}" for fault, found in faults.items() if found]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.onnx.published", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=CATALOG, default=CATALOG, metavar="NAME")
    parser.add_argument("--peers", nargs="*", choices=REWRITERS, default=REWRITERS)
    parser.add_argument("--command", default="build/check/bin/optimize-egraph")
    parser.add_argument("--backend", default="onnxruntime")
    parser.add_argument(
        "--loads", type=int, default=7, help="how often each file is loaded and timed"
    )
    parser.add_argument("--cache", type=Path, default=Path("build/published"), help="for wheels")
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    seconds = (f"{who}, s" for who in (*options.peers, "Tautomer"))
    header = "Nodes", *options.peers, "Tautomer", "Opaque", "ms", "Speed (quartiles)", *seconds
    print_row("File", *header, "Difference", "With `--exact`")
    print_row("---", *["--:"] * (len(header) + 2))
    with tempfile.TemporaryDirectory() as folder:
        faults = [each for name in options.models for each in _measure(name, options, Path(folder))]
    print(*faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
