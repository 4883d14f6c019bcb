"""The Qualcomm back end. Nothing of it is imported until a program is lowered to it."""

from __future__ import annotations

import contextlib
from typing import Any

from executorch import exir
from torch import fx
from torch.export import ExportedProgram

from tautomer._optimizer import Backend, Optimizer, Options
from tautomer._report import Report
from tautomer.executorch._integration import Integration
from tautomer.executorch._qnn import hook


class QnnIntegration(Integration):
    def lowering(self) -> contextlib.AbstractContextManager[object]:
        optimizer = Optimizer(self.profile or "qnn", self.options)
        if optimizer.lowering != "qnn":
            raise ValueError(
                f'{self.profile}: a profile for this partitioner needs lowering = "qnn"'
            )
        if not hook.is_available():
            return contextlib.nullcontext()
        from tautomer.executorch._qnn.partition import optimize_partition

        def transform(module: fx.GraphModule, program: ExportedProgram) -> None:
            if report := optimize_partition(module, program, optimizer):
                self.reports.append(report)

        return hook.after_preprocess(transform)


def to_edge_transform_and_lower_to_qnn(
    *args: Any, reports: list[Report] | None = None, backend: Backend | None = None, **kwargs: Any
) -> exir.EdgeProgramManager:
    """Takes the arguments of ExecuTorch's function of this name, and stands in for it.

    Each HTP partition is optimized once the back end has inserted its layout conversions.

    Args:
        reports: Receives a report on every partition that is optimized.
        backend: A profile in place of `qnn`.
        **kwargs: Those of `tautomer.Options` are Tautomer's, and the rest ExecuTorch's.
    """
    from executorch.backends.qualcomm.utils import utils

    options: Any = {name: kwargs.pop(name) for name in Options.__annotations__ if name in kwargs}
    with QnnIntegration(options, True, [] if reports is None else reports, backend).lowering():
        return utils.to_edge_transform_and_lower_to_qnn(*args, **kwargs)
