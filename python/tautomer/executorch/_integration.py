"""How a back end takes part in `to_edge_transform_and_lower`."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import ClassVar

from executorch.exir.backend.partitioner import Partitioner
from executorch.exir.pass_manager import PassType

from tautomer._fx.boundary import Boundary
from tautomer._optimizer import Backend, Options
from tautomer._report import Report
from tautomer.executorch._pass import EGraphPass


@dataclass(frozen=True)
class Integration:
    """The part of one back end in one lowering. This base class changes nothing."""

    options: Options
    shares_buffers: bool
    reports: list[Report]
    """Receives a report on every graph that is optimized."""
    profile: Backend | None = None
    """The caller's, in place of the built-in one."""
    verify: bool = False

    optimizes_the_rest: ClassVar[bool] = True
    """Whether its `passes` also serve the portable kernels that run what it leaves."""
    verifies_itself: ClassVar[bool] = False
    """Whether it honours `verify`, since the runtime here cannot run its delegates."""

    def make_pass(self, backend: Backend) -> EGraphPass:
        result = EGraphPass(
            self.profile or backend, shares_buffers=self.shares_buffers, **self.options
        )
        result.reports = self.reports
        return result

    def check(self, boundary: Boundary) -> None:
        """Raises an error if the back end cannot take inputs and outputs in those forms."""

    def passes(self) -> list[PassType]:
        """Run after the caller's, before partitioning, on methods that have no other back end."""
        return []

    def partitioner(self, given: Partitioner) -> Partitioner:
        """Returns the partitioner to use in place of the caller's."""
        return given

    def lowering(self) -> contextlib.AbstractContextManager[object]:
        """Is entered for the whole of the lowering."""
        return contextlib.nullcontext()
