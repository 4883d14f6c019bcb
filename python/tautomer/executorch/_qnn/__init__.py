"""The Qualcomm back end. Nothing of it is imported until a program is lowered to it."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from executorch import exir
from torch import fx
from torch.export import ExportedProgram

from tautomer._fx.boundary import Boundary, boundaries_of, describe
from tautomer._optimizer import Backend, Forms, Optimizer, Options
from tautomer._report import Report
from tautomer.executorch._integration import Integration
from tautomer.executorch._qnn import hook


class QnnIntegration(Integration):
    def check(self, boundary: Boundary) -> None:
        if boundary.has_codes:  # FoldQDQ would drop their dequantize, and compute on the codes.
            raise ValueError(
                "on Qualcomm, inputs_as and outputs_as take only nhwc; "
                "for codes, use the back end's own TagQuantIO pass"
            )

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


def _exported(module: Any, inputs: Any) -> dict[str, ExportedProgram]:
    modules = module if isinstance(module, dict) else {"forward": module}
    examples = inputs if isinstance(inputs, dict) else dict.fromkeys(modules, inputs)
    return {name: torch.export.export(each, examples[name]) for name, each in modules.items()}


def to_edge_transform_and_lower_to_qnn(
    module: Any,
    inputs: Any,
    compiler_specs: Any,
    constant_methods: dict[str, Any] | None = None,
    dynamic_shapes: Any = None,
    *args: Any,
    reports: list[Report] | None = None,
    backend: Backend | None = None,
    inputs_as: Forms = None,
    outputs_as: Forms = None,
    **kwargs: Any,
) -> exir.EdgeProgramManager:
    """Takes the arguments of ExecuTorch's function of this name, and stands in for it.

    Each HTP partition is optimized once the back end has inserted its layout conversions.

    Args:
        reports: Receives a report on every partition that is optimized.
        backend: A profile in place of `qnn`.
        inputs_as: By name, how the caller has inputs from now on: `{"x": "nhwc"}`.
        outputs_as: The same for outputs, by name or position.
        **kwargs: Those of `tautomer.Options` are Tautomer's, and the rest ExecuTorch's.
    """
    from executorch.backends.qualcomm.utils import utils

    options: Any = {name: kwargs.pop(name) for name in Options.__annotations__ if name in kwargs}
    reports = [] if reports is None else reports
    first_report, boundaries = len(reports), {}
    integration = QnnIntegration(options, True, reports, backend)
    if inputs_as or outputs_as:
        if dynamic_shapes is not None:
            raise ValueError("on Qualcomm, inputs_as and outputs_as need fixed shapes")
        boundaries = boundaries_of(_exported(module, inputs), inputs_as, outputs_as)
        for boundary in boundaries.values():
            integration.check(boundary)
        programs = {name: each.program for name, each in boundaries.items()}
        module = {name: each.module(check_guards=False) for name, each in programs.items()}
        inputs = {name: each.example_inputs[0] for name, each in programs.items()}
    with integration.lowering():
        lowered = utils.to_edge_transform_and_lower_to_qnn(
            module, inputs, compiler_specs, constant_methods, dynamic_shapes, *args, **kwargs
        )
    describe(boundaries.values(), reports, first_report)
    return lowered
