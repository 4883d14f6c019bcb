"""The entry point for a whole program."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from tautomer._optimizer import Backend, Optimizer, Options
from tautomer._report import Report

if TYPE_CHECKING:
    from onnx import ModelProto
    from torch.export import ExportedProgram
    from typing_extensions import Unpack

_Program = TypeVar("_Program")


@dataclass(frozen=True)
class Result(Generic[_Program]):
    """An optimized program, and the report on it."""

    program: _Program
    report: Report


def _is_instance(program: object, module: str, name: str) -> bool:
    """As `isinstance`, without importing a framework that the caller does not use."""
    return module in sys.modules and isinstance(program, getattr(sys.modules[module], name))


@overload
def optimize(
    program: ExportedProgram, backend: Backend = ..., **options: Unpack[Options]
) -> Result[ExportedProgram]: ...
@overload
def optimize(
    program: ModelProto, backend: Backend = ..., **options: Unpack[Options]
) -> Result[ModelProto]: ...
def optimize(
    program: Any, backend: Backend = "portable", **options: Unpack[Options]
) -> Result[Any]:
    """Returns the cheapest equivalent of `program` that it finds for the back end.

    Args:
        program: An `ExportedProgram` in the ATen, core ATen or edge dialect, whose weights the
            result shares, or an `onnx.ModelProto`. It is not modified.
        backend: One of `backends()`, or the path of a profile.
        **options: See `Options`.

    Raises:
        Error: The profile or the program is not valid. The message names the line or the node.
    """
    optimizer = Optimizer(backend, options)
    if _is_instance(program, "torch.export", "ExportedProgram"):
        from tautomer._fx.program import optimize_to_copy

        return Result(*optimize_to_copy(program, optimizer))
    if _is_instance(program, "onnx", "ModelProto"):
        from tautomer._onnx import optimize_model

        return Result(*optimize_model(program, optimizer))
    raise TypeError(
        f"cannot optimize a {type(program).__name__}; "
        "pass the result of torch.export.export or onnx.load"
    )
