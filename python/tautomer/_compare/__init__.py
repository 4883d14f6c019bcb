"""Runs a model with and without Tautomer on the real runtime."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tautomer._answers import largest_difference, tolerance_for
from tautomer._compare.results import Comparison, Measurement, Runnable
from tautomer._optimizer import Backend, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

_LEAST_ROUNDS = 5


def _time_in_turn(sides: Sequence[Runnable], seconds: float) -> list[list[float]]:
    """Each sample is the median of the runs that fit in 10 ms."""

    def once(side: Runnable) -> float:
        start = time.perf_counter()
        side.run()
        return time.perf_counter() - start

    runs = min(int(0.01 / max(map(once, sides))) + 1, 100)
    samples: list[list[float]] = [[] for _ in sides]
    turns, end = list(zip(sides, samples, strict=True)), time.perf_counter() + seconds
    while len(samples[0]) < _LEAST_ROUNDS or time.perf_counter() < end:
        turns.reverse()
        for side, taken in turns:
            taken.append(statistics.median(once(side) for _ in range(runs)))
    return samples


def compare(
    model: Any,
    inputs: Any = None,
    *,
    backend: Backend | None = None,
    threads: int = 1,
    seconds: float = 2.0,
    progress: Callable[[str], object] = lambda _: None,
    **options: Unpack[Options],
) -> Comparison:
    """Returns the time, the memory and the outputs' difference, with and without Tautomer.

    Args:
        model: An `ExportedProgram` or a `.pt2` file, which is lowered to XNNPACK and run by
            ExecuTorch. Or an `onnx.ModelProto` or an `.onnx` file, which ONNX Runtime runs.
        inputs: For a program, its positional arguments; by default its examples. For ONNX, arrays
            by name; by default seeded ones.
        backend: A profile in place of `xnnpack` or `onnxruntime`.
        threads: How many the runtime may use.
        seconds: For how long to time the two, in turn.
        progress: Is told of each step as it begins.
        **options: See `Options`.
    """
    is_path = isinstance(model, (str, os.PathLike))
    suffix = os.path.splitext(model)[1].lower() if is_path else ""
    if is_path and suffix not in (".pt2", ".onnx"):
        raise ValueError(f"{os.fspath(model)}: expected a .pt2 or an .onnx file")
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if is_path:
        os.stat(model)  # Names a missing file more plainly than the frameworks do.
    if suffix == ".onnx" or type(model).__name__ == "ModelProto":
        from tautomer._compare.onnx import prepare
    else:
        from tautomer._compare.executorch import prepare
    pair = prepare(model, inputs, backend, threads, progress, options)

    progress("Running both")
    sides = pair.stock, pair.optimized
    outputs = [side.run() for side in sides]
    errors = [largest_difference(pair.expected, each) for each in outputs]
    progress("Timing both")
    stock, optimized = (
        Measurement(
            tuple(samples), side.file_bytes, side.arena_bytes, side.delegates, side.nodes, error
        )
        for side, samples, error in zip(sides, _time_in_turn(sides, seconds), errors, strict=True)
    )
    difference, tolerance = largest_difference(*outputs), tolerance_for(pair.expected)
    return Comparison(stock, optimized, difference, tolerance, pair.reports, pair.kernels)
