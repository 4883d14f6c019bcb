"""Takes reshapes and transposes out from between operators that the NPU runs as one."""

from __future__ import annotations

import dataclasses

from tautomer.executorch._ethos_u import elementwise
from tautomer.executorch._ethos_u.tosa import Dataflow, Operator, Program, Tensor

_MOVES = ("RESHAPE", "TRANSPOSE")


def _is_function(operator: Operator) -> bool:
    return len(elementwise.operands(operator)) == 1


def _widens(operator: Operator) -> bool:
    return _is_function(operator) and operator.inputs[0].dtype != operator.output.dtype == "INT32"


def _swapped(first: Operator, second: Operator) -> tuple[Operator, Operator]:
    """Returns two operators that give the second's result, in the other order."""
    source, result = first.inputs[0], second.output
    between = (
        Tensor(source.dtype, result.shape)
        if second.kind in _MOVES
        else Tensor(result.dtype, source.shape)
    )
    return (
        dataclasses.replace(second, inputs=[source, *second.inputs[1:]], output=between),
        dataclasses.replace(first, inputs=[between, *first.inputs[1:]], output=result),
    )


def with_adjacent_kernels(program: Program) -> Program:
    """A function of one tensor goes up to its maker. One that widens goes down to its reader."""
    flow = Dataflow(program)
    shared = {tensor for tensor, readers in flow.readers.items() if len(readers) > 1}
    makers: dict[Tensor, Operator] = {}
    operators: list[Operator] = []

    def add(operator: Operator) -> None:
        before = makers.get(operator.inputs[0]) if operator.inputs else None
        sinks = before is not None and operator.kind in _MOVES and _widens(before)
        rises = (
            before is not None
            and before.kind in _MOVES
            and before.output not in shared
            and _is_function(operator)
            and not _widens(operator)
        )
        if before is not None and (sinks or rises):
            earlier, operator = _swapped(before, operator)
            add(earlier)
        makers[operator.output] = operator
        operators.append(operator)

    for operator in program.operators:
        add(operator)
    return dataclasses.replace(program, operators=operators).pruned()
