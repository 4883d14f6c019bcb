"""A program on ExecuTorch's runtime, lowered to XNNPACK with and without Tautomer."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable
from typing import Any

import executorch.kernels.quantized  # noqa: F401
import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.extension.pybindings import portable_lib
from torch.utils._pytree import tree_leaves

from tautomer._compare.results import Pair, Runnable, tolerance_for
from tautomer._optimizer import Backend, Options
from tautomer._report import Report
from tautomer.executorch import to_edge_transform_and_lower


def _arrays(outputs: Any) -> list[Any]:
    tensors = (torch.as_tensor(each).detach() for each in outputs if each is not None)
    return [(each.half() if each.dtype == torch.bfloat16 else each).numpy() for each in tensors]


def _loaded(edge: Any, arguments: list[Any], outputs: int) -> Runnable:
    """Inputs that the program overwrites come first among its outputs, and are left out."""
    fuses = any("torchao" in str(node.target) for node in edge.exported_program().graph.nodes)
    lowered = edge.to_executorch(exir.ExecutorchBackendConfig(do_quant_fusion_and_const_prop=fuses))
    plan, pte = lowered.executorch_program.execution_plan[0], lowered.buffer
    program = portable_lib._load_program_from_buffer(pte)
    method = program.load_method("forward")
    kinds = [type(each.instr_args).__name__ for each in plan.chains[0].instructions]

    def run(_kept: object = (pte, program)) -> list[Any]:  # The method refers to both.
        return _arrays(method(arguments)[-outputs:])

    arena = sum(plan.non_const_buffer_sizes)
    return Runnable(run, len(pte), kinds.count("KernelCall"), arena, kinds.count("DelegateCall"))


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
    if inputs is None and model.example_inputs is None:
        raise ValueError("the program has no example inputs; give some")
    given = (inputs,) if isinstance(inputs, torch.Tensor) else inputs
    args, kwargs = model.example_inputs if given is None else (tuple(given), {})
    progress("Lowering without")
    stock = exir.to_edge_transform_and_lower(model, partitioner=partitioners)

    with torch.no_grad():
        copied: Any = copy.deepcopy((model.module(), args, kwargs))
        outputs = tree_leaves(copied[0](*copied[1], **copied[2]))
    if portable_lib._threadpool_get_thread_count() != threads:
        portable_lib._unsafe_reset_threadpool(threads)
    sides = [_loaded(each, tree_leaves((args, kwargs)), len(outputs)) for each in (stock, ours)]
    expected = _arrays(outputs)
    return Pair(sides[0], sides[1], expected, tolerance_for(expected), reports)
