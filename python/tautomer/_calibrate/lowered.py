"""A lowered program, with the graphs on which a profile prices it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import executorch.kernels.quantized  # noqa: F401
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from torch.export import ExportedProgram

from tautomer import _core
from tautomer._fx.program import optimize_program
from tautomer._optimizer import Optimizer
from tautomer._report import OperatorTotals
from tautomer.executorch import EGraphPass
from tautomer.executorch._xnnpack import hook, inside
from tautomer.executorch._xnnpack.delegate import Delegate
from tautomer.executorch._xnnpack.reader import Reader


@dataclass(frozen=True)
class Lowered:
    pte: bytes
    program: ExportedProgram
    delegates: list[_core.Graph]

    def inside(self, pricer: Optimizer) -> Iterator[OperatorTotals]:
        """Yields the price of each operator of each delegate."""
        for graph in self.delegates:
            yield from pricer(graph)[1].before.values()

    def outside(self, pricer: Optimizer) -> Iterator[OperatorTotals]:
        """Yields the price of each operator that no delegate took."""
        _, report = optimize_program(self.program, pricer)
        return (totals for op, totals in report.before.items() if "call_delegate" not in op)


def lower(
    program: ExportedProgram, backend: str, before: str | None = None, within: str | None = None
) -> Lowered:
    """Lowers `program`, optimized under the profiles given before partitioning and in delegates."""
    delegates = []

    def record(delegate: Delegate) -> Delegate:
        if within:
            delegate = inside.optimize(delegate, Optimizer(within, {}), [])
        delegates.append(Reader(delegate).graph)
        return delegate

    passes = [EGraphPass(before, shares_buffers=False)] if before else None
    partitioners = [XnnpackPartitioner()] if backend == "xnnpack" else []
    with hook.rewriting(record):
        edge = exir.to_edge_transform_and_lower(program, passes, partitioners)
    priced = copy.deepcopy(edge.exported_program())  # `to_executorch` changes it.
    return Lowered(edge.to_executorch().buffer, priced, delegates)
