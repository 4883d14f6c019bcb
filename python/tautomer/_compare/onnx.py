"""An ONNX model in ONNX Runtime's CPU provider, with and without Tautomer."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import onnx

from tautomer import _onnx_runtime
from tautomer._compare.results import PROFILED_RUNS, Pair, Runnable, Timed, grouped
from tautomer._optimize import optimize
from tautomer._optimizer import Backend, Options


def _loaded(model: onnx.ModelProto, feed: Mapping[str, Any], threads: int) -> Runnable:
    session, size = _onnx_runtime.load(model, threads)
    return Runnable(lambda: session.run(None, dict(feed)), size, len(model.graph.node))


def _profile(model: onnx.ModelProto, feed: Mapping[str, Any], threads: int) -> list[Timed]:
    with tempfile.TemporaryDirectory() as folder:
        session, _ = _onnx_runtime.load(model, threads, profile=f"{folder}/trace")
        for _ in range(PROFILED_RUNS):
            session.run(None, dict(feed))
        events = json.loads(Path(session.end_profiling()).read_text(errors="replace"))
    kernels = (each for each in events if each["name"].endswith("_kernel_time"))

    def name(event: Any) -> str:
        module = re.sub(r"(?<=[._])\d+", "*", event["name"].rpartition("/")[0])
        return f"{event['args']['op_name']}  {module.strip('/').replace('/', '.')}".strip()

    return grouped((each["name"], name(each), each["dur"] / 1e6) for each in kernels)


def prepare(
    model: Any,
    inputs: Any,
    backend: Backend | None,
    threads: int,
    progress: Callable[[str], object],
    options: Options,
) -> Pair:
    if isinstance(model, (str, os.PathLike)):
        progress(f"Reading {os.fspath(model)}")
        model = onnx.load(os.fspath(model))
    progress("Optimizing")
    result = optimize(model, backend or "onnxruntime", **options)
    sizes = options.get("sizes") or {}
    feed = _onnx_runtime.seeded_inputs(model, sizes) if inputs is None else dict(inputs)
    progress("Loading both")
    expected = _onnx_runtime.load(model, threads, optimizing=False)[0].run(None, feed)
    stock, ours = (_loaded(each, feed, threads) for each in (model, result.program))
    return Pair(stock, ours, expected, [result.report], _profile(result.program, feed, threads))
