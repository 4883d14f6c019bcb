"""The optimizer as a pass."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, TypeVar, overload

from executorch.exir.backend.partitioner import Partitioner
from executorch.exir.pass_base import ExportedProgramPassBase, ExportedProgramPassResult
from torch import fx
from torch.export import ExportedProgram
from torch.fx.passes.infra.pass_base import PassResult

from tautomer._fx import FAKE_TENSORS
from tautomer._fx.module import copy_module, optimize_module
from tautomer._fx.program import copy_program, optimize_program
from tautomer._optimizer import Backend, Optimizer, Options
from tautomer._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Graph = TypeVar("_Graph", ExportedProgram, fx.GraphModule)


def _unchanged(report: Report) -> Report:
    """Returns the report on a graph whose optimized form was turned down."""
    return dataclasses.replace(
        report,
        cost_after=report.cost_before,
        after=report.before,
        proven_optimal=False,
        lossy=(),
        removed=(),
        remaining=(),
        sources={},
        explanation="",
    )


def _fenced(given: _Graph) -> _Graph:
    """Returns `given`, or a copy with fences for XNNPACK. It may have been optimized before."""
    from tautomer.executorch._xnnpack.fences import add_fences

    copy: Any = copy_program(given) if isinstance(given, ExportedProgram) else copy_module(given)
    module = copy.graph_module if isinstance(copy, ExportedProgram) else copy
    needed = add_fences(module, given.graph) and len(copy.graph.nodes) > len(given.graph.nodes)
    return copy if needed else given


class EGraphPass(ExportedProgramPassBase):  # type: ignore[misc]
    """Optimizes for one back end, wherever ExecuTorch takes a pass.

        edge = edge.transform([EGraphPass("cadence")])

    A pass manager that hands over a bare `GraphModule` does not say which inputs are weights, so
    none is folded there.

    Attributes:
        reports: One for each graph that the pass has seen, in order.
        partitioners: For XNNPACK, those that will see the result, if not the default one.
    """

    def __init__(
        self,
        backend: Backend = "portable",
        *,
        shares_buffers: bool = True,
        **options: Unpack[Options],
    ) -> None:
        """Loads the profile.

        Args:
            backend: One of `tautomer.backends()`, or the path of a profile.
            shares_buffers: Whether another method may write to a buffer that this one only reads.
                A pass sees one method at a time, so by default it folds no buffer of the model's.
            **options: See `tautomer.Options`.
        """
        super().__init__()
        self._optimizer = Optimizer(backend, options)
        self._shares_buffers = shares_buffers
        self.reports: list[Report] = []
        self.partitioners: list[Partitioner] = []

    @overload
    def __call__(self, target: ExportedProgram) -> ExportedProgramPassResult: ...
    @overload
    def __call__(self, target: fx.GraphModule) -> PassResult: ...
    def __call__(
        self, target: ExportedProgram | fx.GraphModule
    ) -> ExportedProgramPassResult | PassResult:
        if not isinstance(target, fx.GraphModule):
            return super().__call__(target)
        optimized = optimize_module(target, self._optimizer)
        with FAKE_TENSORS:
            module = self._choose(target, optimized.module, optimized.report)
        return PassResult(module, module is not target)

    def call(self, exported_program: ExportedProgram) -> ExportedProgramPassResult:
        program, report = optimize_program(exported_program, self._optimizer, self._shares_buffers)
        with FAKE_TENSORS:
            program = self._choose(exported_program, program, report)
        return ExportedProgramPassResult(program, program is not exported_program)

    def _choose(self, before: _Graph, after: _Graph, report: Report) -> _Graph:
        if self._optimizer.backend == "xnnpack":
            from tautomer.executorch._xnnpack import review

            if after is not before and not review.accepts(before, after, self.partitioners):
                after, report = before, _unchanged(report)
            if after is before:
                after = _fenced(before)
        self.reports.append(report)
        return after
