"""Merges the rescales and the arithmetic between two int8 tensors, by trying all 256 codes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from tautomer.executorch._ethos_u import elementwise
from tautomer.executorch._ethos_u.elementwise import Codes
from tautomer.executorch._ethos_u.tosa import Dataflow, Operator, Program, Tensor

_CODES = np.arange(-128, 128)
_MOST_OPERATORS = 64


class _Tabulator:
    def __init__(self, program: Program) -> None:
        self._flow = Dataflow(program)
        self._order = {each.output: index for index, each in enumerate(program.operators)}
        self._numbers: dict[Tensor, Codes] = {}
        for each in program.operators:
            self._note_number(each)

    def _number(self, tensor: Tensor) -> Codes | None:
        """Returns the one value of all its elements, if that is known."""
        if tensor.data is not None and tensor.data.min() == tensor.data.max():
            return tensor.data.ravel()[:1].astype(np.int64) if "INT" in tensor.dtype else None
        return self._numbers.get(tensor)

    def _note_number(self, operator: Operator) -> None:
        moves = operator.kind == "RESHAPE"
        read = operator.inputs[:1] if moves else elementwise.operands(operator)
        numbers = [number for each in read if (number := self._number(each)) is not None]
        if read and len(numbers) == len(read):
            number = numbers[0] if moves else elementwise.evaluate(operator, numbers)
            if number is not None:
                self._numbers[operator.output] = number

    def _regions(self, last: Operator) -> Iterator[tuple[Tensor, list[Operator]]]:
        """Gives ever more operators that end in `last`, with the one tensor that they all read."""
        region: list[Operator] = []
        frontier = {last.output}
        while frontier and len(region) < _MOST_OPERATORS:
            latest = max(frontier, key=lambda tensor: self._order.get(tensor, -1))
            maker = self._flow.makers.get(latest)
            escapes = region and any(each not in region for each in self._flow.readers[latest])
            if maker is None or not elementwise.operands(maker) or escapes:
                return
            region.insert(0, maker)
            frontier.remove(latest)
            frontier.update(x for x in elementwise.operands(maker) if self._number(x) is None)
            if len(frontier) == 1:
                (source,) = frontier
                if source.dtype == "INT8" and source.shape == last.output.shape:
                    yield source, region.copy()

    def _table(self, source: Tensor, region: list[Operator]) -> Codes | None:
        values: dict[Tensor, Codes | None] = {source: _CODES}
        for operator in region:
            read = [values.get(each, self._number(each)) for each in elementwise.operands(operator)]
            known = [each for each in read if each is not None]
            if len(known) < len(read):
                return None
            values[operator.output] = elementwise.evaluate(operator, known)
        return values[region[-1].output]

    def merge(self, last: Operator) -> Operator:
        """Returns an operator with the same result, which does the work of the most others."""
        if last.output.dtype != "INT8" or math.prod(last.output.shape) == 1:
            return last
        for source, region in reversed(list(self._regions(last))):
            if (table := self._table(source, region)) is None:
                continue
            new = dataclasses.replace(last, inputs=[source], attributes={})
            if (table == _CODES).all():
                new.kind = "IDENTITY"
            elif len(region) == 1 and len(elementwise.operands(last)) == 1:
                break
            elif (table == _CODES.clip(table[0], table[-1])).all() and table[0] <= table[-1]:
                low, high = ([int(each) & 255] for each in table[[0, -1]])
                new.kind = "CLAMP"
                new.attributes = {"min_val": low, "max_val": high, "nan_mode": "PROPAGATE"}
            else:
                new.kind = "TABLE"
                new.inputs.append(Tensor.of("INT8", table))
            return new
        return last


def tabulated(program: Program) -> Program:
    """Makes one table of each function of one int8 tensor, such as x · x or x · sigmoid(x)."""
    tabulator, needed = _Tabulator(program), set(program.outputs)
    operators = []
    for operator in reversed(program.operators):
        if operator.output in needed:
            operators.append(tabulator.merge(operator))
            needed.update(operators[-1].inputs)
    return dataclasses.replace(program, operators=operators[::-1])
