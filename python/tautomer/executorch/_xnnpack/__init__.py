"""XNNPACK: optimization before partitioning, and inside each delegate."""

from __future__ import annotations

import contextlib
import warnings
from dataclasses import dataclass, field

from executorch.exir.backend.partitioner import Partitioner
from executorch.exir.pass_manager import PassType

from tautomer._optimizer import Optimizer
from tautomer.executorch._integration import Integration
from tautomer.executorch._xnnpack import hook


@dataclass(frozen=True)
class XnnpackIntegration(Integration):
    _partitioners: list[Partitioner] = field(default_factory=list)
    _typical_sizes: dict[str, int] = field(default_factory=dict)

    def passes(self) -> list[PassType]:
        result = self.make_pass("xnnpack")
        result.partitioners, result.typical_sizes = self._partitioners, self._typical_sizes
        return [result]

    def partitioner(self, given: Partitioner) -> Partitioner:
        if given not in self._partitioners:
            self._partitioners.append(given)
        return given

    def lowering(self) -> contextlib.AbstractContextManager[object]:
        optimizer = Optimizer(self.profile or "xnnpack", self.options)
        if optimizer.lowering != "xnnpack":
            raise ValueError(
                f'{self.profile}: a profile for this partitioner needs lowering = "xnnpack"'
            )
        if obstacle := hook.obstacle():
            warnings.warn(f"XNNPACK's delegates are left as they are: {obstacle}", stacklevel=3)
            return contextlib.nullcontext()
        # Imported late, because it relies on the schema that was just checked.
        from tautomer.executorch._xnnpack import inside

        return hook.rewriting(
            lambda delegate: inside.optimize(
                delegate, optimizer.at(self._typical_sizes), self.reports
            )
        )
