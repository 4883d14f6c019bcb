"""Times models side by side in ONNX Runtime, with all its optimizations on."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any

import onnx

from bench.onnx import runtime

_SAMPLE_SECONDS = 0.005


def _seconds(session: Any, feed: runtime.Feed) -> float:
    start = time.thread_time_ns()
    session.run(None, feed)
    return (time.thread_time_ns() - start) / 1e9


def sample(
    models: Sequence[onnx.ModelProto | str], feed: runtime.Feed, loads: int = 7, rounds: int = 3
) -> list[list[float]]:
    """Returns CPU seconds by model and load: the fastest of some runs, in which models take turns.

    Where a model's buffers happen to lie changes its speed, hence the several loads.
    """
    samples: list[list[float]] = [[] for _ in models]
    for load in range(loads):
        order = sorted(range(len(models)), reverse=load % 2 == 1)
        sessions = {index: runtime.session(models[index], runtime.ALL) for index in order}
        best = {index: _seconds(session, feed) for index, session in sessions.items()}
        runs = 1 + math.ceil(_SAMPLE_SECONDS / max(best.values()))
        for index in order * rounds:
            best[index] = min(best[index], *(_seconds(sessions[index], feed) for _ in range(runs)))
        for index, seconds in best.items():
            samples[index].append(seconds)
    return samples
