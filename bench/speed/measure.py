"""Lowers one model with and without Tautomer, and measures both."""

from __future__ import annotations

import copy
import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import executorch.kernels.quantized  # noqa: F401
import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import tautomer.executorch
from bench.lowering import xnnpack
from bench.onnx import runtime as onnx_runtime
from bench.speed.memory import workspace_bytes
from tautomer.executorch import _runtime as runtime

Inputs = tuple[Tensor, ...]


@dataclass(frozen=True)
class Subject:
    model: nn.Module
    inputs: Sequence[Inputs]
    answers: Callable[[list[Tensor]], list[str]] = lambda _: []
    """What a user would read from the outputs for those inputs."""


@dataclass(frozen=True)
class Side:
    """One lowering. Sizes are in bytes."""

    lowering: float
    """CPU seconds."""
    delegates: int
    arena: int
    workspace: int
    size: int
    error: float
    """As a share of the largest output: against float64, or in int8 against the stock lowering."""
    answers: list[str]


@dataclass(frozen=True)
class Result:
    name: str
    stock: Side
    ours: Side
    timings: list[runtime.Timing]
    """Stock, ours, and ONNX Runtime if it ran."""
    speedups: list[runtime.Timing]
    """On one thread, and on two if that ran."""
    products: int
    """How many multiplications the model's matrix products and convolutions need."""
    grown: bool
    """The report says why the constants have grown."""


def _lower(lower: Callable[..., Any], model: nn.Module, inputs: Inputs) -> tuple[Any, float]:
    program = torch.export.export(model, inputs)
    start = time.process_time()
    lowered = lower(program, partitioner=[XnnpackPartitioner()]).to_executorch()
    return lowered, time.process_time() - start


def _outputs(pte: bytes, subject: Subject) -> list[Tensor]:
    executable = runtime.Executable(pte)
    return [executable(*inputs)[0] for inputs in subject.inputs]


def _side(lowered: Any, seconds: float, subject: Subject, expected: Sequence[Tensor]) -> Side:
    plan, outputs = lowered.executorch_program.execution_plan[0], _outputs(lowered.buffer, subject)
    pairs = zip(outputs, expected, strict=True)
    return Side(
        seconds,
        len(plan.delegates),
        sum(plan.non_const_buffer_sizes),
        workspace_bytes(lowered.buffer, subject.inputs[0]),
        len(lowered.buffer),
        max(((got - want).abs().max() / want.abs().max()).item() for got, want in pairs),
        subject.answers(outputs),
    )


def _in_float64(subject: Subject) -> list[Tensor]:
    model = copy.deepcopy(subject.model).double()
    return [
        model(*(x.double() if x.is_floating_point() else x for x in xs)) for xs in subject.inputs
    ]


def _onnx_runtime(model: nn.Module, inputs: Inputs) -> Callable[[], float]:
    program = torch.onnx.export(model, inputs, verbose=False)
    assert program is not None
    session = onnx_runtime.session(program.model_proto, onnx_runtime.ALL)
    feed = {each.name: x.numpy() for each, x in zip(session.get_inputs(), inputs, strict=True)}

    def seconds() -> float:
        start = time.thread_time()
        session.run(None, feed)
        return time.thread_time() - start

    return seconds


def _products(model: nn.Module, inputs: Inputs) -> int:
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(*inputs)
    return int(counter.get_total_flops() // 2)


def measure(
    name: str, subject: Subject, precision: str, with_onnx: bool
) -> tuple[Result, list[bytes]]:
    """Also returns the stock program and ours."""
    first, in_float = subject.inputs[0], precision == "float"
    model = subject.model if in_float else xnnpack.quantize(subject.model, subject.inputs)
    reports: list[tautomer.Report] = []
    optimizing = functools.partial(tautomer.executorch.to_edge_transform_and_lower, reports=reports)
    lowered = [
        _lower(each, model, first) for each in (exir.to_edge_transform_and_lower, optimizing)
    ]
    if not runtime.loads(bytes(lowered[0][0].buffer)):
        with xnnpack.without_pad_pass():
            lowered[0] = _lower(exir.to_edge_transform_and_lower, model, first)
    ptes = [bytes(program.buffer) for program, _ in lowered]
    with torch.no_grad():
        expected = _in_float64(subject) if in_float else _outputs(ptes[0], subject)
    stock, ours = (_side(*each, subject, expected) for each in lowered)
    peers = [_onnx_runtime(model, first)] if with_onnx and in_float else []
    timings = runtime.time_interleaved(ptes, first, copies=2, peers=peers)
    grown = any(report.grown for report in reports)
    speedups = [timings[0] / timings[1]]
    return Result(
        name, stock, ours, timings, speedups, _products(subject.model, first), grown
    ), ptes


def on_two_threads(ptes: Sequence[bytes], inputs: Inputs) -> runtime.Timing:
    stock, ours = runtime.time_interleaved(ptes, inputs, copies=2, threads=2)
    return stock / ours


def products_per_second() -> float:
    """Returns the rate of one large linear in XNNPACK."""
    model, inputs = nn.Linear(768, 768), (torch.randn(768, 768),)
    lowered, _ = _lower(exir.to_edge_transform_and_lower, model, inputs)
    (timing,) = runtime.time_interleaved([lowered.buffer], inputs)
    return _products(model, inputs) / min(timing.samples)
