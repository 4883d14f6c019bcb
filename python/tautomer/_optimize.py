"""The entry point for a whole program."""

from __future__ import annotations

import operator
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from tautomer import _answers
from tautomer._optimizer import Backend, Forms, Optimizer, Options, by_name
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


def _checked(shapes: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
    try:
        return {name: list(map(operator.index, shape)) for name, shape in shapes.items()}
    except (AttributeError, TypeError):
        example = '{"x": (1, 128)}'
        raise TypeError(f"input_shapes takes sizes by name, as in {example}: {shapes!r}") from None


@overload
def optimize(
    program: ExportedProgram,
    backend: Backend = ...,
    *,
    inputs_as: Forms = ...,
    outputs_as: Forms = ...,
    verify: bool = ...,
    **options: Unpack[Options],
) -> Result[ExportedProgram]: ...
@overload
def optimize(
    program: ModelProto,
    backend: Backend = ...,
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = ...,
    inputs_as: Forms = ...,
    outputs_as: Forms = ...,
    verify: bool = ...,
    **options: Unpack[Options],
) -> Result[ModelProto]: ...
def optimize(
    program: Any,
    backend: Backend = "portable",
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    inputs_as: Forms = None,
    outputs_as: Forms = None,
    verify: bool = False,
    **options: Unpack[Options],
) -> Result[Any]:
    """Returns the cheapest equivalent of `program` that it finds for the back end.

    Args:
        program: An `ExportedProgram` in the ATen, core ATen or edge dialect, whose weights the
            result shares, or an `onnx.ModelProto`. It is not modified.
        backend: One of `backends()`, or the path of a profile.
        input_shapes: For ONNX, by name, the only shapes that inputs take from now on.
        inputs_as: By name, how the caller has inputs from now on: `{"x": "nhwc,int8"}`.
        outputs_as: The same for outputs, by name or position.
        verify: Run both, in PyTorch on the example inputs or in ONNX Runtime on seeded ones.
        **options: See `Options`.

    Raises:
        Error: The profile or the program is not valid. The message names the line or the node.
            Or `verify` found other answers.
    """
    optimizer, forms = Optimizer(backend, options), [by_name(inputs_as), by_name(outputs_as)]
    if _is_instance(program, "torch.export", "ExportedProgram"):
        from tautomer._fx import examples
        from tautomer._fx.boundary import Boundary
        from tautomer._fx.program import optimize_to_copy

        if input_shapes:
            raise ValueError("input_shapes is for ONNX; export the module with those shapes")
        boundary = Boundary(program, *forms)
        result, report = optimize_to_copy(boundary.program, optimizer)
        if verify:
            arguments = examples.arguments_for(boundary.program)
            expected, actual = (
                examples.arrays(examples.run(each, arguments))
                for each in (boundary.program, result)
            )
            _answers.verify(expected, actual, "in PyTorch")
        return Result(result, boundary.described(report))
    if _is_instance(program, "onnx", "ModelProto"):
        from tautomer._onnx import optimize_model

        return Result(
            *optimize_model(program, optimizer, _checked(input_shapes or {}), forms, verify)
        )
    raise TypeError(
        f"cannot optimize a {type(program).__name__}; "
        "pass the result of torch.export.export or onnx.load"
    )
