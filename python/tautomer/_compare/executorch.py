"""A program on ExecuTorch's runtime, lowered to XNNPACK with and without Tautomer."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from torch.utils._pytree import tree_leaves

from tautomer._compare.results import PROFILED_RUNS, Pair, Runnable, Timed, grouped
from tautomer._fx import examples
from tautomer._optimizer import Backend, Options
from tautomer._report import Report
from tautomer.executorch import _runtime, _traces, to_edge_transform_and_lower


def _loaded(lowered: Any, arguments: list[Any], outputs: int, threads: int) -> Runnable:
    """Inputs that the program overwrites come first among its outputs, and are left out."""
    plan, pte = lowered.executorch_program.execution_plan[0], lowered.buffer
    method = _runtime.Executable(pte, threads=threads)
    kinds = [type(each.instr_args).__name__ for each in plan.chains[0].instructions]
    return Runnable(
        lambda: examples.arrays(method(*arguments)[-outputs:]),
        len(pte),
        kinds.count("KernelCall"),
        sum(plan.non_const_buffer_sizes),
        kinds.count("DelegateCall"),
    )


def _profile(pte: bytes, arguments: list[Any]) -> list[Timed]:
    events = _traces.operators(_traces.record(pte, arguments, PROFILED_RUNS))

    def name(event: _traces.Event) -> str:
        kernel = re.sub(r"^native_call_| *#\d+$", "", event.name)
        return kernel if event.delegated else f"{kernel}, not delegated"

    return grouped((event.place, name(event), event.seconds) for event in events)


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
        model = torch.export.load(model)
    progress("Lowering with Tautomer")
    reports: list[Report] = []
    partitioners = [XnnpackPartitioner()]
    ours = to_edge_transform_and_lower(
        model, None, partitioners, reports=reports, backend=backend, **options
    )
    arguments = examples.arguments_for(model, inputs)
    progress("Lowering without")
    stock = exir.to_edge_transform_and_lower(model, partitioner=partitioners)
    outputs, flat = examples.run(model, arguments), tree_leaves(arguments)
    lowered = list(map(_runtime.to_executorch, (stock, ours)))
    sides = [_loaded(each, flat, len(outputs), threads) for each in lowered]
    timed = _profile(lowered[1].buffer, flat)
    return Pair(sides[0], sides[1], examples.arrays(outputs), reports, timed)
