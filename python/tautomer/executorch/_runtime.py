"""Runs and times `.pte` programs on ExecuTorch's runtime."""

from __future__ import annotations

import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import executorch.kernels.quantized  # noqa: F401
import torch
from executorch import exir
from executorch.extension.pybindings import portable_lib


def use_threads(count: int) -> None:
    """A delegate keeps the pool that it was loaded with, so those of another pool must be gone."""
    if portable_lib._threadpool_get_thread_count() != count:
        portable_lib._unsafe_reset_threadpool(count)


def to_executorch(edge: exir.EdgeProgramManager) -> Any:
    """torchao's quantized embeddings have a kernel only once they are fused."""
    nodes = (node for name in edge.methods for node in edge.exported_program(name).graph.nodes)
    fuses = any("torchao" in str(node.target) for node in nodes)
    return edge.to_executorch(exir.ExecutorchBackendConfig(do_quant_fusion_and_const_prop=fuses))


class Executable:
    """A loaded method."""

    def __init__(self, pte: bytes, method: str = "forward", threads: int | None = 1) -> None:
        if threads is not None:
            use_threads(threads)
        self._clock = time.thread_time_ns if threads == 1 else time.perf_counter_ns
        self._pte = pte  # The runtime does not copy it.
        self._program = portable_lib._load_program_from_buffer(pte)
        self._method = self._program.load_method(method)

    def __call__(self, *inputs: object) -> list[torch.Tensor]:
        return list(self._method(inputs))

    def seconds(self, inputs: Sequence[object]) -> float:
        """Returns the time of one run without its copies: CPU time on one thread, else latency."""
        self._method.set_inputs(inputs)
        start = self._clock()
        self._method.execute()
        return (self._clock() - start) / 1e9


def loads(pte: bytes) -> bool:
    """Whether the runtime accepts the program."""
    try:
        Executable(pte)
    except RuntimeError:
        return False
    return True


@dataclass(frozen=True)
class Timing:
    """Samples, of which those at one index in two timings were taken side by side."""

    samples: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def quartiles(self) -> tuple[float, float]:
        lower, _, upper = statistics.quantiles(self.samples, n=4)
        return lower, upper

    def __truediv__(self, other: Timing) -> Timing:
        return Timing([a / b for a, b in zip(self.samples, other.samples, strict=True)])

    @property
    def differs_from_one(self) -> bool:
        """Whether a ratio is beyond the noise: both quartiles lie over 2% to one side of 1."""
        lower, upper = self.quartiles
        return lower > 1.02 or upper < 1 / 1.02


def time_interleaved(
    ptes: Sequence[bytes],
    inputs: Sequence[object],
    copies: int = 5,
    rounds: int = 4,
    threads: int = 1,
    peers: Sequence[Callable[[], float]] = (),
) -> list[Timing]:
    """Times programs in turn, each sample being the median of the runs that fit in 20 ms.

    Where a program's buffers happen to lie changes its speed, so each is loaded several times.
    Each of `peers` times one run of something else, and takes its turn after the programs.
    """
    samples: list[list[float]] = [[] for _ in (*ptes, *peers)]
    for _ in range(copies):
        loaded = (Executable(pte, threads=threads) for pte in ptes)
        timers: list[Callable[[], float]] = [
            *(functools.partial(each.seconds, inputs) for each in loaded),
            *peers,
        ]
        warm = [min(timer() for _ in range(2)) for timer in timers]
        runs = min(math.ceil(0.02 / max(*warm, 1e-6)), 200)
        turns = list(zip(timers, samples, strict=True))
        for _ in range(rounds):
            turns.reverse()
            for timer, taken in turns:
                taken.append(statistics.median(timer() for _ in range(runs)))
    return [Timing(taken) for taken in samples]
