"""The optimizer as a pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, overload

from executorch.exir.backend.partitioner import Partitioner
from executorch.exir.pass_base import ExportedProgramPassBase, ExportedProgramPassResult
from torch import fx
from torch.export import ExportedProgram
from torch.fx.passes.infra.pass_base import PassResult

from tautomer._fx.module import optimize_module
from tautomer._fx.program import optimize_program
from tautomer._fx.sizes import typical_sizes
from tautomer._optimizer import Backend, Optimizer, Options
from tautomer._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _declined(partitioners: Sequence[Partitioner]) -> set[str]:
    """Returns the operators that XNNPACK's partitioner can take, and none of these does."""
    from executorch.backends.xnnpack.partition.config import ALL_PARTITIONER_CONFIGS

    configs = (each.target_partitioner_configs.values() for each in partitioners)
    taken = {c.target_name for each in configs for c in each if c.enabled_precision_types}
    return {config.target_name for config in ALL_PARTITIONER_CONFIGS} - taken


class EGraphPass(ExportedProgramPassBase):  # type: ignore[misc]
    """Optimizes for one back end, wherever ExecuTorch takes a pass.

        edge = edge.transform([EGraphPass("cadence")])

    A pass manager that hands over a bare `GraphModule` does not say which inputs are weights, so
    none is folded there.

    Attributes:
        reports: One for each graph that the pass has seen, in order.
        partitioners: For XNNPACK, those that will see the result, if not the default one.
        typical_sizes: By symbol, the sizes at which it has priced those graphs.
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
        self.typical_sizes: dict[str, int] = {}

    @overload
    def __call__(self, target: ExportedProgram) -> ExportedProgramPassResult: ...
    @overload
    def __call__(self, target: fx.GraphModule) -> PassResult: ...
    def __call__(
        self, target: ExportedProgram | fx.GraphModule
    ) -> ExportedProgramPassResult | PassResult:
        if not isinstance(target, fx.GraphModule):
            return super().__call__(target)
        optimized = optimize_module(target, self._for_partitioners())
        self.reports.append(optimized.report)
        return PassResult(optimized.module, optimized.module is not target)

    def call(self, exported_program: ExportedProgram) -> ExportedProgramPassResult:
        optimizer = self._for_partitioners()
        self.typical_sizes.update(typical_sizes(exported_program, optimizer.sizes))
        program, report = optimize_program(exported_program, optimizer, self._shares_buffers)
        self.reports.append(report)
        return ExportedProgramPassResult(program, program is not exported_program)

    def _for_partitioners(self) -> Optimizer:
        if not self.partitioners or self._optimizer.lowering != "xnnpack":
            return self._optimizer
        return self._optimizer.without(_declined(self.partitioners))
