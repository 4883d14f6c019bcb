"""Times models side by side in ONNX Runtime, with all its optimizations on."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any

import onnx

from bench.onnx import runtime
from bench.runtime import Timing

_LOADS = 7
_ROUNDS = 3
_SAMPLE_SECONDS = 0.005


def _seconds(session: Any, feed: runtime.Feed) -> float:
    start = time.thread_time_ns()
    session.run(None, feed)
    return (time.thread_time_ns() - start) / 1e9


def time_interleaved(models: Sequence[onnx.ModelProto], feed: runtime.Feed) -> list[Timing]:
    """Each sample is the fastest of some runs on freshly loaded models, which take turns.

    Where a model's buffers happen to lie changes its speed, hence the several loads.
    """
    samples: list[list[float]] = [[] for _ in models]
    for load in range(_LOADS):
        order = sorted(range(len(models)), reverse=load % 2 == 1)
        sessions = {index: runtime.session(models[index], runtime.ALL) for index in order}
        best = {index: _seconds(session, feed) for index, session in sessions.items()}
        runs = 1 + math.ceil(_SAMPLE_SECONDS / max(best.values()))
        for index in order * _ROUNDS:
            best[index] = min(best[index], *(_seconds(sessions[index], feed) for _ in range(runs)))
        for index, seconds in best.items():
            samples[index].append(seconds)
    return [Timing(taken) for taken in samples]
