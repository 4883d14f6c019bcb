"""ExecuTorch's `to_edge_transform_and_lower`, with the optimizer in the right places."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from executorch import exir
from executorch.exir.backend.partitioner import Partitioner
from executorch.exir.pass_base import ExportedProgramPassBase, ExportedProgramPassResult
from executorch.exir.pass_manager import ExportedProgramPassManager, PassManager, PassType
from torch.export import ExportedProgram

from tautomer._fx.boundary import boundaries_of, describe
from tautomer._fx.sizes import check_names
from tautomer._optimizer import Backend, Forms, Options
from tautomer._report import Report
from tautomer.executorch._integration import Integration
from tautomer.executorch._manager import ProgramManager

if TYPE_CHECKING:
    from typing_extensions import Unpack

TransformPasses: TypeAlias = (
    Sequence[PassType] | dict[str, Sequence[PassType]] | PassManager | ExportedProgramPassManager
)

# By back-end id: the module and the name of its `Integration`. Each is imported only when its
# partitioner is given, because importing a back end may need its SDK.
_INTEGRATIONS: dict[str, tuple[str, str]] = {
    "EthosUBackend": ("tautomer.executorch._ethos_u", "EthosUIntegration"),
    "QnnBackend": ("tautomer.executorch._qnn", "QnnIntegration"),
    "XnnpackBackend": ("tautomer.executorch._xnnpack", "XnnpackIntegration"),
}


class _Managed(ExportedProgramPassBase):  # type: ignore[misc]
    """A pass manager as one pass in a list."""

    def __init__(self, manager: ExportedProgramPassManager) -> None:
        self._manager = manager

    def call(self, exported_program: ExportedProgram) -> ExportedProgramPassResult:
        return self._manager(exported_program)


def _passes_of(given: TransformPasses | None, method: str) -> list[PassType]:
    if isinstance(given, Mapping):
        return list(given.get(method, ()))
    if isinstance(given, ExportedProgramPassManager):
        return [_Managed(given)]
    return [given] if isinstance(given, PassManager) else list(given or ())


def _backend_id(partitioner: Partitioner) -> str:
    name = getattr(getattr(partitioner, "delegation_spec", None), "backend_id", "")
    return "EthosUBackend" if name == "TOSABackend" else name  # One integration serves both.


def to_edge_transform_and_lower(
    programs: ExportedProgram | dict[str, ExportedProgram],
    transform_passes: TransformPasses | None = None,
    partitioner: list[Partitioner] | dict[str, list[Partitioner]] | None = None,
    constant_methods: dict[str, Any] | None = None,
    compile_config: exir.EdgeCompileConfig | None = None,
    generate_etrecord: bool = False,
    *,
    backend: Backend | None = None,
    reports: list[Report] | None = None,
    inputs_as: Forms = None,
    outputs_as: Forms = None,
    verify: bool = False,
    **options: Unpack[Options],
) -> exir.EdgeProgramManager:
    """Takes the arguments of `executorch.exir.to_edge_transform_and_lower`, and stands in for it.

    A method with no partitioner is optimized for the portable kernels. One for a back end that
    Tautomer knows is optimized for it, after `transform_passes`. Any other partitioner sees the
    graph that it would see without Tautomer, and what it leaves is then optimized.

    Args:
        backend: A profile in place of the built-in one: for the partitioner's back end, or
            without a known partitioner for the portable kernels.
        reports: Receives a report on every graph that is optimized.
        inputs_as: By name, how the caller has inputs from now on: `{"x": "nhwc,int8"}`.
        outputs_as: The same for outputs, by name or position.
        verify: Run the result, and raise `tautomer.Error` if it gives other answers.
        **options: See `tautomer.Options`.
    """
    methods = programs if isinstance(programs, dict) else {"forward": programs}
    if wrong := [each for each in methods.values() if not isinstance(each, ExportedProgram)]:
        raise TypeError(
            f"cannot lower a {type(wrong[0]).__name__}; pass torch.export.export(model, inputs)"
        )
    if not isinstance(partitioner, dict):
        partitioner = dict.fromkeys(methods, partitioner or [])
    boundaries = boundaries_of(methods, inputs_as, outputs_as)
    methods = {name: boundary.program for name, boundary in boundaries.items()}
    check_names(list(methods.values()), options.get("sizes") or {})
    ids = {name: {_backend_id(each) for each in partitioner.get(name, [])} for name in methods}
    known = [each for each in _INTEGRATIONS if any(each in used for used in ids.values())]
    if backend is not None and len(known) > 1:
        raise ValueError(
            f"backend= is one profile, and the partitioners are of {' and '.join(known)}"
        )
    reports = [] if reports is None else reports
    first_report, settings = len(reports), (options, len(methods) > 1, reports)
    stock = Integration(*settings, None if known else backend)
    portable = stock.make_pass("portable")  # Also checks the options before anything slow happens.
    integrations: dict[str, Integration] = {
        each: getattr(importlib.import_module(module), name)(*settings, backend, verify)
        for each, (module, name) in _INTEGRATIONS.items()
        if each in known
    }
    delegated = set().union(*ids.values())
    runs_here = delegated <= {"XnnpackBackend"}
    checked = {name for name, each in integrations.items() if each.verifies_itself}
    if verify and not runs_here and not delegated <= checked:
        raise ValueError(f"verify= cannot run {' with '.join(sorted(delegated))} on this machine")
    before = {name: _passes_of(transform_passes, name) for name in methods}
    after: dict[str, list[PassType]] = {name: [] for name in methods}
    for name, used in ids.items():
        for each in used & integrations.keys():
            integrations[each].check(boundaries[name])
        if not used:
            before[name].append(portable)
        elif len(used) == 1 and used <= integrations.keys():
            integration = integrations[next(iter(used))]
            before[name] += integration.passes()
            after[name] += [] if integration.optimizes_the_rest else [portable]
        else:
            after[name].append(portable)

    def replacement(given: Partitioner) -> Partitioner:
        return integrations.get(_backend_id(given), stock).partitioner(given)

    with contextlib.ExitStack() as stack:
        for integration in integrations.values():
            stack.enter_context(integration.lowering())
        lowered = exir.to_edge_transform_and_lower(
            methods,
            before if any(before.values()) else None,
            {name: list(map(replacement, given)) for name, given in partitioner.items()},
            constant_methods,
            compile_config,
            generate_etrecord,
        )
    result = ProgramManager(lowered.transform(after) if any(after.values()) else lowered)
    describe(boundaries.values(), reports, first_report)
    if verify and runs_here:
        from tautomer.executorch import _verify

        given = methods, transform_passes, partitioner, constant_methods, compile_config
        _verify.verify(methods, result, lambda: exir.to_edge_transform_and_lower(*given))
    return result
