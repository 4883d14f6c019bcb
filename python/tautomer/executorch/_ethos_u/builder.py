"""Appends TOSA operators to a list."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tautomer.executorch._ethos_u import elementwise
from tautomer.executorch._ethos_u.tosa import Operator, Tensor

Shape = tuple[int, ...]

# A rescale by 2^30 / 2^30.
UNIT_MULTIPLIER, UNIT_SHIFT = 1 << 30, 30


def sizes(values: Sequence[int]) -> Tensor:
    return Tensor.of("SHAPE", list(values))


def image(rows: int, channels: int) -> Shape:
    """Returns a shape for so many rows. The NPU's blocks fit best if it is nearly square."""
    height = max(h for h in range(1, math.isqrt(rows) + 1) if rows % h == 0)
    return 1, height, rows // height, channels


class Builder:
    def __init__(self) -> None:
        self.operators: list[Operator] = []
        self.location = ""
        """Is given to each new operator."""
        self._sources: dict[Tensor, Tensor] = {}
        self._slices: dict[Tensor, tuple[Tensor, list[int]]] = {}
        self._views: dict[tuple[Tensor, Shape], Tensor] = {}

    def add(
        self, kind: str, inputs: Sequence[Tensor], shape: Shape, dtype: str = "", **attributes: Any
    ) -> Tensor:
        output = Tensor(dtype or inputs[0].dtype, tuple(shape))
        self.operators.append(Operator(kind, list(inputs), output, attributes, self.location))
        return output

    def again(self, operator: Operator, operands: Sequence[Tensor], shape: Shape) -> Tensor:
        """Adds an operator like this one, with other first inputs."""
        inputs = [*operands, *operator.inputs[len(operands) :]]
        return self.add(operator.kind, inputs, shape, operator.output.dtype, **operator.attributes)

    def source(self, tensor: Tensor) -> Tensor:
        """Returns it in the shape in which it was computed."""
        return self._sources.get(tensor, tensor)

    def reshape(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        source, shape = self.source(tensor), tuple(shape)
        if source.shape == shape:
            return source
        if (source, shape) not in self._views:
            view = (
                self.add("RESHAPE", [source, sizes(shape)], shape)
                if source.data is None
                else Tensor(source.dtype, shape, source.data.reshape(shape))
            )
            self._views[source, shape], self._sources[view] = view, source
        return self._views[source, shape]

    def rows(self, tensor: Tensor, channels: int) -> Tensor:
        """Returns it as an image with so many channels, in the shape that it has if that is one."""
        shape = self.source(tensor).shape
        keeps = len(shape) == 4 and shape[0] == 1 and shape[-1] == channels and min(shape[1:3]) > 1
        return self.reshape(
            tensor, shape if keeps else image(math.prod(shape) // channels, channels)
        )

    def transpose(self, tensor: Tensor, shape: Shape, order: Sequence[int]) -> Tensor:
        result = tuple(shape[axis] for axis in order)
        return self.add("TRANSPOSE", [self.reshape(tensor, shape)], result, perms=list(order))

    def slice(self, tensor: Tensor, shape: Shape, axis: int, start: int, stop: int) -> Tensor:
        """Vela takes one slice into its reader, and copies for any before it. So two are joined."""
        whole, result = (
            self.reshape(tensor, shape),
            (*shape[:axis], stop - start, *shape[axis + 1 :]),
        )
        whole, earlier = self._slices.get(whole, (whole, [0] * len(shape)))
        starts = [first + start * (each == axis) for each, first in enumerate(earlier)]
        part = self.add("SLICE", [whole, sizes(starts), sizes(result)], result)
        self._slices[part] = whole, starts
        return part

    def concat(self, parts: Sequence[Tensor], shapes: Sequence[Shape], axis: int) -> Tensor:
        result = (*shapes[0][:axis], sum(each[axis] for each in shapes), *shapes[0][axis + 1 :])
        return self.add("CONCAT", list(map(self.reshape, parts, shapes)), result, axis=axis)

    def convolve(self, kind: str, tensor: Tensor, weights: Any, zero: int, shape: Shape) -> Tensor:
        """Returns sums in int32 of `tensor` less `zero`, with no bias, stride or padding."""
        constants = (
            Tensor.of("INT8", weights),
            Tensor.of("INT32", np.zeros(shape[-1])),
            Tensor.of("INT8", [zero]),
            Tensor.of("INT8", [0]),
        )
        window = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], "local_bound": False}
        return self.add(kind, [tensor, *constants], shape, "INT32", acc_type="INT32", **window)

    def rescale(
        self, tensor: Tensor, dtype: str, multiplier: int = UNIT_MULTIPLIER, shift: int = UNIT_SHIFT
    ) -> Tensor:
        numbers = (("INT32", multiplier), ("INT8", shift), (tensor.dtype, 0), (dtype, 0))
        return self.add(
            "RESCALE",
            [tensor, *(Tensor.of(each, [number]) for each, number in numbers)],
            tensor.shape,
            dtype,
            scale32=True,
            rounding_mode="SINGLE_ROUND",
            per_channel=False,
            input_unsigned=False,
            output_unsigned=False,
        )

    def replay(self, operators: Sequence[Operator], given: dict[Tensor, Tensor]) -> Tensor:
        """Adds elementwise operators again, on the tensors that stand in for theirs.

        Any other operand of theirs is a number. An operator that is listed twice is added twice.
        """
        rank = len(next(iter(given.values())).shape)
        values = dict(given)
        for operator in operators:
            operands = [
                values.get(each) or self.reshape(each, [1] * rank)
                for each in elementwise.operands(operator)
            ]
            shape = np.broadcast_shapes(*(each.shape for each in operands))
            values[operator.output] = self.again(operator, operands, shape)
        return values[operators[-1].output] if operators else next(iter(given.values()))
