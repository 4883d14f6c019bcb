"""The entry point for a whole program."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from tautomer._optimizer import Backend, Optimizer, Options
from tautomer._report import Report

if TYPE_CHECKING:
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


def optimize(
    program: ExportedProgram, backend: Backend = "portable", **options: Unpack[Options]
) -> Result[ExportedProgram]:
    """Returns the cheapest equivalent of `program` that it finds for the back end.

    Args:
        program: An `ExportedProgram` in the ATen, core ATen or edge dialect. It is not modified,
            and the result shares its weights.
        backend: One of `backends()`, or the path of a profile.
        **options: See `Options`.

    Raises:
        Error: The profile or the program is not valid. The message names the line or the node.
    """
    optimizer = Optimizer(backend, options)
    if _is_instance(program, "torch.export", "ExportedProgram"):
        from tautomer._fx.program import optimize_to_copy

        return Result(*optimize_to_copy(program, optimizer))
    raise TypeError(
        f"cannot optimize a {type(program).__name__}; pass the result of torch.export.export"
    )
