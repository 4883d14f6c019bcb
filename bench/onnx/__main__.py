"""Compares Tautomer with other ONNX optimizers, and checks every result in ONNX Runtime.

Without files, it exports the zoo. Overhead bytes are counted twice: in the file that each
optimizer writes, and in the graph that ONNX Runtime runs after its own optimizations of that file.
"""

from __future__ import annotations

import argparse
import itertools
import json
import logging
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx
import torch

import tautomer
from bench import zoo
from bench.lowering.overhead import totals
from bench.onnx import latency, models, overhead, runtime
from bench.onnx.peers import PEERS
from bench.table import print_row
from tautomer.executorch._runtime import Timing

_STAGES = ("written", "run")
_TARGET_OVERHEAD = 0.8


@dataclass
class _Summary:
    sums: Counter[tuple[str, str]] = field(default_factory=Counter)
    rows: list[dict[str, Any]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def _count(model: onnx.ModelProto, feed: runtime.Feed) -> dict[str, Counter[str]]:
    stages = model, runtime.optimized(model, runtime.ALL)
    return {name: overhead.count(each, feed) for name, each in zip(_STAGES, stages, strict=True)}


def _by_peers(model: onnx.ModelProto, feed: runtime.Feed) -> dict[str, dict[str, Counter[str]]]:
    """A peer that fails, or whose model does not run, counts as leaving the model as it is."""
    counts = {}
    for name, optimize in PEERS.items():
        try:
            counts[name] = _count(optimize(model), feed)
        except Exception as error:
            print(f"{name} failed: {str(error)[:200]}", file=sys.stderr)
            counts[name] = _count(model, feed)
    return counts


def _check(model: onnx.ModelProto, result: onnx.ModelProto, feeds: list[runtime.Feed]) -> None:
    onnx.checker.check_model(result, full_check=True)
    expected = [runtime.run(model, feed) for feed in feeds]
    assert runtime.largest_difference(*expected) > 0, "the outputs do not depend on the inputs"
    for feed, outputs in zip(feeds, expected, strict=True):
        difference = runtime.largest_difference(outputs, runtime.run(result, feed))
        if difference > runtime.TOLERANCE:
            assert runtime.rounds_apart(model, result, feed), f"outputs differ by {difference:.1e}"
            print(f"A sum rounds to the next code: outputs {difference:.1e} apart", file=sys.stderr)


def _measure(name: str, model: onnx.ModelProto, options: argparse.Namespace, to: _Summary) -> None:
    """Prints a row of the table."""
    feeds = [models.random_feed(model, seed) for seed in (1, 2)]
    for backend in options.also:
        _check(model, tautomer.optimize(model, backend).program, feeds)
    result = tautomer.optimize(model, options.backend).program
    _check(model, result, feeds)

    original, ours = _count(model, feeds[0]), _count(result, feeds[0])
    peers = {} if options.no_peers else _by_peers(model, feeds[0])
    transposes = original["written"]["permute"], ours["written"]["permute"]
    cells = list(transposes)
    row: dict[str, Any] = {"model": name, "transposes": transposes}
    if all(node.op_type != "QuantizeLinear" for node in model.graph.node):
        to.sums.update({("float", "input"): transposes[0], ("float", "Tautomer"): transposes[1]})
    for stage in _STAGES:
        others = {"input": original, **peers}
        left = row[stage] = {
            who: totals(original[stage], each[stage])[1] for who, each in others.items()
        }
        left["best"] = min(left.values())
        left["Tautomer"] = totals(original[stage], ours[stage])[1]
        to.sums.update({(stage, who): count for who, count in left.items()})
        cells += left["input"], left["best"], left["Tautomer"]
        if left["Tautomer"] > left["best"]:
            to.faults.append(f"{name}: more overhead than the best other, as {stage}")

    before, after = map(Timing, latency.sample([model, result], feeds[0]))
    ratio = after / before
    to.rows.append(row | {"seconds": before.median, "latency": ratio.median})
    if ratio.differs_from_one and ratio.median > 1:
        to.faults.append(f"{name}: slower")
    spread = "{:.2f} to {:.2f}".format(*ratio.quartiles)
    times = f"{before.median * 1e6:,.0f}", f"{ratio.median:.2f} ({spread})"
    print_row(name, *(f"{cell:,}" for cell in cells), *times)


def _zoo(options: argparse.Namespace) -> Iterator[tuple[str, onnx.ModelProto]]:
    for name, exporter in itertools.product(options.models, options.exporters):
        model = models.export(name, exporter, options.dynamic)
        for precision in options.precisions:
            yield f"{name}, {exporter}, {precision}", models.quantize(name, model, precision)


def _conclude(summary: _Summary, max_transposes: float) -> bool:
    """Prints the totals and the faults, and returns whether all is well."""
    sums, faults = summary.sums, summary.faults
    if before := sums["float", "input"]:
        after = sums["float", "Tautomer"]
        print(f"Transpose bytes in float models: {before:,} to {after:,} ({after / before:.3f})")
        if after > max_transposes * before:
            faults.append(f"Transpose bytes miss the target of {max_transposes}")
    for stage in _STAGES:
        counts = ", ".join(f"{who} {count:,}" for (at, who), count in sums.items() if at == stage)
        ratio = sums[stage, "Tautomer"] / max(sums[stage, "best"], 1)
        print(f"Overhead bytes as {stage}: {counts} ({ratio:.3f} of the best)")
        if stage == "written" and ratio > _TARGET_OVERHEAD:
            faults.append(f"Overhead bytes as written miss the target of {_TARGET_OVERHEAD}")
    if ratios := [row["latency"] for row in summary.rows]:
        print(f"Latency ratio: geometric mean {statistics.geometric_mean(ratios):.3f}", end=", ")
        print(f"from {min(ratios):.2f} to {max(ratios):.2f}")
    print(*faults, sep="\n")
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.onnx", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    names = (*zoo.NAMES, *zoo.FULL_SIZE_NAMES)
    parser.add_argument("--models", nargs="+", choices=names, default=zoo.NAMES, metavar="NAME")
    parser.add_argument(
        "--exporters", nargs="+", choices=models.EXPORTERS, default=models.EXPORTERS
    )
    precisions = list(models.PRECISIONS)
    parser.add_argument("--precisions", nargs="+", choices=precisions, default=precisions)
    parser.add_argument("--dynamic", action="store_true", help="export with an open batch")
    parser.add_argument("--backend", default="onnxruntime", help="the profile that is measured")
    parser.add_argument(
        "--also", nargs="*", default=["xnnpack", "qnn"], help="profiles that are only checked"
    )
    parser.add_argument("--no-peers", action="store_true", help="compare with the input alone")
    parser.add_argument(
        "--max-transposes", type=float, default=1.0, help="the share of float bytes that may stay"
    )
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)

    stages = ((f"Overhead as {stage}", "Best other", "Tautomer") for stage in _STAGES)
    header = "Transpose bytes", "Tautomer", *itertools.chain(*stages), "µs", "Ratio (quartiles)"
    print_row("Model", *header)
    print_row("---", *["--:"] * len(header))
    summary = _Summary()
    files = ((path.stem, onnx.load(path)) for path in options.files)
    for name, model in files if options.files else _zoo(options):
        try:
            _measure(name, model, options, summary)
        except Exception as error:
            summary.faults.append(f"{name}: FAILED: {' '.join(str(error).split())[:300]}")
    print()
    if options.json:
        options.json.write_text(json.dumps(summary.rows))
    return 0 if _conclude(summary, options.max_transposes) else 1


if __name__ == "__main__":
    sys.exit(main())
