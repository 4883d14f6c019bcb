"""What the back ends' benchmarks share: the command line, timing, comparison and the table."""

from __future__ import annotations

import argparse
import contextlib
import gc
import io
import json
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

from bench import zoo
from bench.lowering import overhead
from bench.table import print_row as print_row
from tautomer._optimizer import Optimizer

MAX_TIME_SHARE = 0.25


class Stopwatch:
    """Adds up the CPU time of its `with` blocks, which other processes do not disturb."""

    seconds = 0.0

    def __enter__(self) -> None:
        gc.collect()  # Earlier steps' garbage is not this one's cost.
        self._start = time.process_time()

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self.seconds += time.process_time() - self._start

    def timing(self, owner: object, name: str) -> contextlib.AbstractContextManager[Any]:
        """Adds the calls of a function or a method of `owner`, within a `with` block."""
        function = getattr(owner, name)

        def timed(*args: object, **kwargs: object) -> object:
            with self:
                return function(*args, **kwargs)

        return mock.patch.object(owner, name, timed)


@dataclass(frozen=True)
class Measurement:
    """One model, lowered with and without Tautomer."""

    stock: overhead.Bytes
    ours: overhead.Bytes
    stock_seconds: float
    our_seconds: float

    @property
    def overhead(self) -> tuple[int, int]:
        return overhead.totals(self.stock, self.ours)

    @property
    def permutes(self) -> tuple[int, int]:
        return self.stock.get("permute", 0), self.ours.get("permute", 0)


@dataclass(frozen=True)
class Targets:
    """The largest ratios of our bytes to the stock pipeline's that pass."""

    geometric_mean: float = math.inf
    permute_geometric_mean: float = math.inf
    total: float = math.inf


def assert_same_outputs(
    stock: Callable[..., object],
    ours: Callable[..., object],
    inputs: Sequence[Sequence[object]],
    tolerance: float = 0.0,
) -> None:
    """Checks that both agree on each of `inputs`, to `tolerance` times the largest output.

    The outputs must also differ between the inputs, or the agreement would show nothing.
    """
    seen: list[list[torch.Tensor]] = []
    for arguments in inputs:
        # A runtime may reuse its output buffers.
        expected = [tensor.clone() for tensor in tree_leaves(stock(*arguments))]
        for want, got in zip(expected, tree_leaves(ours(*arguments)), strict=True):
            bound = tolerance * float(want.abs().max()) if want.is_floating_point() else 0
            torch.testing.assert_close(got, want, rtol=0, atol=bound)
        seen.append(expected)
    if all(all(map(torch.equal, seen[0], other)) for other in seen[1:]):
        raise AssertionError("the outputs do not depend on the inputs")


def parser(description: str | None) -> argparse.ArgumentParser:
    """Returns a parser of `--models` and `--json`, to which a benchmark may add."""
    result = argparse.ArgumentParser(description=description)
    names = zoo.NAMES + zoo.FULL_SIZE_NAMES
    result.add_argument("--models", nargs="+", choices=names, default=zoo.NAMES, metavar="NAME")
    result.add_argument("--json", type=Path, help="write the measurements to this file")
    return result


def _ratio(before: float, after: float) -> float:
    if before == 0:
        return 1.0 if after == 0 else math.inf
    return after / before


def _geometric_mean(pairs: Sequence[tuple[int, int]]) -> float:
    # One byte stands in for none, which would make the mean zero whatever the other models do.
    return statistics.geometric_mean(max(after, 1) / max(before, 1) for before, after in pairs)


@contextlib.contextmanager
def _proofs() -> Iterator[list[bool]]:
    """Gives a list that says, for each graph optimized in the block, if it was proven optimal."""
    proofs, optimize = [], Optimizer.__call__

    def recorded(optimizer: Optimizer, graph: Any) -> Any:
        optimized, report = optimize(optimizer, graph)
        proofs.append(report.proven_optimal)
        return optimized, report

    with mock.patch.object(Optimizer, "__call__", recorded):
        yield proofs


def run(
    models: Sequence[str],
    measure: Callable[[str], Measurement],
    targets: Targets,
    record: Path | None = None,
) -> bool:
    """Measures each of `models`, prints a Markdown table, and says if all targets are met."""
    torch.set_num_threads(1)
    gc.freeze()  # Scanning the imported modules again and again would slow both sides.
    print_row(
        *("Model", "Overhead bytes", "With Tautomer", "Ratio", "Permute bytes", "With Tautomer"),
        *("Stock passes, s", "Tautomer, s", "Proven"),
    )
    print_row("---", *["--:"] * 8)
    results, unproven = [], []
    for model in models:
        # Back ends print notes on single nodes, which would break the table.
        with _proofs() as proofs, contextlib.redirect_stdout(io.StringIO()):
            results.append(result := measure(model))
        if not all(proofs):
            unproven.append(model)
        print_row(
            model,
            *(f"{count:,}" for count in result.overhead),
            f"{_ratio(*result.overhead):.2f}",
            *(f"{count:,}" for count in result.permutes),
            *(f"{seconds:.2f}" for seconds in (result.stock_seconds, result.our_seconds)),
            f"{sum(proofs)} of {len(proofs)}",
        )

    overheads = [result.overhead for result in results]
    figures = {
        "Geometric mean of ratios": (_geometric_mean(overheads), targets.geometric_mean),
        "The same for permute bytes": (
            _geometric_mean([result.permutes for result in results]),
            targets.permute_geometric_mean,
        ),
        "Ratio of totals": (_ratio(*map(sum, zip(*overheads, strict=True))), targets.total),
        "Worst ratio": (max(_ratio(*pair) for pair in overheads), 1.0),
        "Share of the stock passes' time": (
            sum(r.our_seconds for r in results) / sum(r.stock_seconds for r in results),
            MAX_TIME_SHARE,
        ),
    }
    print()
    for label, (value, limit) in figures.items():
        verdict = f" (target {limit:.2f}: {'met' if value <= limit else 'MISSED'})"
        print(f"{label}: {value:.3f}{verdict if limit < math.inf else ''}")
    print(f"Not proven optimal: {', '.join(unproven) or 'none'} (target: none)", flush=True)
    if record:
        rows = [
            {"model": model, **vars(result), "overhead_bytes": result.overhead}
            for model, result in zip(models, results, strict=True)
        ]
        record.write_text(json.dumps(rows, indent=1))
    return not unproven and all(value <= limit for value, limit in figures.values())
