"""The ways to write each node of the optimizer's graph in TOSA. The plainest comes first."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tautomer.executorch._ethos_u.builder import (
    UNIT_MULTIPLIER,
    UNIT_SHIFT,
    Builder,
    Shape,
    image,
    sizes,
)
from tautomer.executorch._ethos_u.kernels import Kernel
from tautomer.executorch._ethos_u.reader import Reader
from tautomer.executorch._ethos_u.tosa import Tensor, UnsupportedError

Spelling = Callable[..., Tensor]
"""Takes a builder and the operands, in any shape."""

_MOST_TAPS = 64
_MOST_POOLED = 256
_MOST_CHANNELS = 4096


@dataclass(frozen=True)
class Call:
    op: str
    attributes: dict[str, Any]
    shapes: Sequence[Shape]
    """Of the operands."""
    result: Shape
    dtype: str
    """Of the first operand."""
    reader: Reader

    @property
    def template(self) -> Kernel:
        given = self.attributes
        index: int = given["template" if "template" in given else "requantized"]
        return self.reader.templates[index]


def _is_image(shape: Shape) -> bool:
    """An NPU works on three axes. For each position of any others, Vela repeats the operator."""
    return math.prod(shape[:-3]) == 1 and len(shape) <= 4


def _padded(shape: Sequence[int]) -> Shape:
    return (1,) * (4 - len(shape)) + tuple(shape)


def _as_images(shapes: Sequence[Shape], result: Shape) -> list[Shape]:
    """Merges outer axes that all tensors broadcast alike."""
    axes = list(zip(*((1,) * (len(result) - len(x)) + x for x in (*shapes, result)), strict=True))
    index = 0
    while len(axes) > 3 and index + 1 < len(axes):
        outer, inner = axes[index : index + 2]
        merged = tuple(a * b for a, b in zip(outer, inner, strict=True))
        if all(each in (1, merged[-1]) for each in merged):
            axes[index : index + 2] = [merged]
        else:
            index += 1
    return [_padded(shape) for shape in zip(*axes, strict=True)][:-1]


def _elementwise(call: Call) -> Iterator[Spelling]:
    kernel = call.template

    def spell(builder: Builder, *operands: Tensor) -> Tensor:
        shapes = _as_images(call.shapes, call.result)
        # Vela chains it to its operand's maker only if both see one shape.
        if len(set(shapes)) == 1 and _is_image(made := builder.source(operands[0]).shape):
            shapes = [made or (1,)] * len(shapes)
        given = zip(kernel.operands, map(builder.reshape, operands, shapes), strict=True)
        return builder.replay(kernel.after, dict(given))

    yield spell


def _convolution(call: Call) -> Iterator[Spelling]:
    (conv,), (rescale, *activation) = call.template.core, call.template.after

    def spell(builder: Builder, x: Tensor, matrix: Tensor, channels: Tensor) -> Tensor:
        weights, result, like = matrix.values.reshape(call.shapes[1]), call.result, conv
        if call.op == "linear":
            x = builder.rows(x, call.shapes[0][-1])
            weights, result = weights[:, None, None], (*x.shape[:-1], result[-1])
            plain = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1]}
            like = dataclasses.replace(conv, attributes={**conv.attributes, **plain})
        else:
            x = builder.reshape(x, call.shapes[0])
        if conv.kind == "DEPTHWISE_CONV2D":
            weights = weights.transpose(1, 2, 0, 3).reshape(*weights.shape[1:3], x.shape[-1], -1)
        bias, *scales = np.array([call.reader.channels[i] for i in channels.values.ravel()]).T
        constants = (
            Tensor.of(conv.inputs[1].dtype, weights),
            Tensor.of(conv.inputs[2].dtype, bias),
        )
        sums = builder.again(like, [x, *constants], result)
        count = None if rescale.attributes["per_channel"] else 1
        pairs = zip(rescale.inputs[1:3], scales, strict=True)
        parameters = (Tensor.of(old.dtype, new[:count]) for old, new in pairs)
        codes = builder.again(rescale, [sums, *parameters], result)
        return builder.replay(activation, {rescale.output: codes})

    yield spell


def _kernel(call: Call) -> Iterator[Spelling]:
    """A matrix product, or any operator that keeps its shapes."""
    kernel = call.template
    (core,) = kernel.core

    def spell(builder: Builder, *operands: Tensor) -> Tensor:
        shapes, result = call.shapes, call.result
        if call.op == "tosa.matmul":
            *shapes, result = ((math.prod(x[:-2]), *x[-2:]) for x in (*shapes, result))
        given = dict(zip(kernel.operands, map(builder.reshape, operands, shapes), strict=True))
        inputs = [given.get(each, each) for each in core.inputs]
        if call.op == "tosa.matmul":
            inputs[:2] = map(builder.reshape, operands, shapes)
        return builder.replay(kernel.after, {core.output: builder.again(core, inputs, result)})

    yield spell


def _around(shape: Shape, first: int, last: int) -> tuple[int, int, int]:
    """Returns the sizes of the axes before `first`, from there to `last`, and after it."""
    return (
        math.prod(shape[:first]),
        math.prod(shape[first : last + 1]),
        math.prod(shape[last + 1 :]),
    )


def _reduced(call: Call) -> tuple[int, int, int] | None:
    """Returns the sizes around the axes of a reduction, unless others lie between them."""
    axes, shape = call.attributes["axes"], call.shapes[0]
    around = _around(shape, axes[0], axes[-1])
    return around if around[1] == math.prod(shape[axis] for axis in axes) else None


def _reduce(kind: str, call: Call, builder: Builder, x: Tensor, **attributes: Any) -> Tensor:
    for axis in call.attributes["axes"]:
        shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        x = builder.add(kind, [x], shape, axis=axis, **attributes)
    return x


def _sum(call: Call) -> Iterator[Spelling]:
    kernel = call.template
    (widening,) = kernel.before

    def finish(builder: Builder, sums: Tensor) -> Tensor:
        return builder.replay(kernel.after, {kernel.core[-1].output: sums})

    def plain(builder: Builder, x: Tensor) -> Tensor:
        wide = builder.again(widening, [builder.reshape(x, call.shapes[0])], call.shapes[0])
        return finish(builder, _reduce("REDUCE_SUM", call, builder, wide))

    yield plain
    multiplier, shift, zero, _ = (each.values.item() for each in widening.inputs[1:])
    only_shifts = (multiplier, shift) == (UNIT_MULTIPLIER, UNIT_SHIFT)
    if not only_shifts or widening.attributes["input_unsigned"] or call.dtype != "INT8":
        return
    if (around := _reduced(call)) is None:
        return
    outer, count, inner = around

    def as_convolution(builder: Builder, x: Tensor) -> Tensor:
        rows, ones = builder.rows(x, count), np.ones((1, 1, 1, count))
        return finish(builder, builder.convolve("CONV2D", rows, ones, zero, (*rows.shape[:3], 1)))

    def as_depthwise(shape: Shape, taps: Shape, builder: Builder, x: Tensor) -> Tensor:
        ones, result = np.ones((*taps, inner, 1)), (1, outer, 1, inner)
        x = builder.reshape(x, shape)
        return finish(builder, builder.convolve("DEPTHWISE_CONV2D", x, ones, zero, result))

    if inner == 1 and count <= _MOST_CHANNELS:
        yield as_convolution
    if inner > 1 and count <= _MOST_TAPS:
        yield functools.partial(as_depthwise, (1, outer, count, inner), (1, count))
    if inner > 1 and outer == 1 and max((square := image(count, inner))[1:3]) <= _MOST_TAPS:
        yield functools.partial(as_depthwise, square, square[1:3])


def _maximum(call: Call) -> Iterator[Spelling]:
    propagate = {"nan_mode": "PROPAGATE"}
    yield lambda builder, x: _reduce(
        "REDUCE_MAX", call, builder, builder.reshape(x, call.shapes[0]), **propagate
    )
    if (around := _reduced(call)) is None or call.dtype != "INT8":
        return
    outer, count, inner = around

    def pooled(builder: Builder, x: Tensor, shape: Shape, kernel: list[int]) -> Tensor:
        result = (1, shape[1] // kernel[0], shape[2] // kernel[1], shape[3])
        window: Any = {"kernel": kernel, "stride": [1, 1], "pad": [0] * 4}
        return builder.add("MAX_POOL2D", [builder.reshape(x, shape)], result, **window, **propagate)

    def transposed(builder: Builder, x: Tensor) -> Tensor:
        _, height, width, _ = builder.rows(x, count).shape
        x = builder.transpose(x, (height, width, count), (0, 2, 1))
        return pooled(builder, x, (1, height, count, width), [1, count])

    if count <= _MOST_POOLED:
        yield lambda builder, x: pooled(builder, x, (1, outer, count, inner), [1, count])
    if count <= _MOST_POOLED and inner == 1:
        yield transposed


def _views(shapes: Sequence[Shape], axis: int) -> Iterator[tuple[list[Shape], int, int]]:
    """Gives shapes for tensors that differ along `axis`, with the axis in those and its unit."""
    if _is_image(shapes[0]) and axis >= len(shapes[0]) - 3:
        yield list(shapes), axis, 1
    outer, _, inner = _around(shapes[0], axis, axis)
    if inner > 1:
        yield [(1, outer, shape[axis], inner) for shape in shapes], 2, 1
    yield [image(outer, shape[axis] * inner) for shape in shapes], 3, inner


def _slice(call: Call) -> Iterator[Spelling]:
    given = call.attributes

    def spell(shape: Shape, axis: int, unit: int, builder: Builder, x: Tensor) -> Tensor:
        return builder.slice(x, shape, axis, given["start"] * unit, given["stop"] * unit)

    for (shape,), axis, unit in _views(call.shapes, given["axis"]):
        yield functools.partial(spell, shape, axis, unit)


def _cat(call: Call) -> Iterator[Spelling]:
    def spell(shapes: list[Shape], axis: int, builder: Builder, *parts: Tensor) -> Tensor:
        return builder.concat(parts, shapes, axis)

    for shapes, axis, _ in _views(call.shapes, call.attributes["axis"]):
        yield functools.partial(spell, shapes, axis)


def _pad(call: Call) -> Iterator[Spelling]:
    pads = sizes(call.attributes["pads"])
    value = Tensor.of(call.dtype, [call.attributes.get("value", 0)])
    yield lambda builder, x: builder.add(
        "PAD", [builder.reshape(x, call.shapes[0]), pads, value], call.result
    )


def _repeat(call: Call) -> Iterator[Spelling]:
    repeats = call.attributes["repeats"]
    shape = (1,) * (len(repeats) - len(call.shapes[0])) + call.shapes[0]
    yield lambda builder, x: builder.add(
        "TILE", [builder.reshape(x, shape), sizes(repeats)], call.result
    )


def _view(_: Call) -> Iterator[Spelling]:
    """Each reader takes its operands in the shape that it needs."""
    yield lambda _, x: x


_SPELLINGS: dict[str, Callable[[Call], Iterator[Spelling]]] = {
    "amax": _maximum,
    "cat": _cat,
    "clone": _view,
    "conv": _convolution,
    "linear": _convolution,
    "pad": _pad,
    "repeat": _repeat,
    "slice": _slice,
    "sum": _sum,
    "tosa.elementwise": _elementwise,
    "tosa.kernel": _kernel,
    "tosa.matmul": _kernel,
    "view": _view,
}


def spellings(call: Call) -> list[Spelling]:
    if call.op not in _SPELLINGS or call.attributes.get("step", 1) != 1:
        raise UnsupportedError(f"TOSA has no such {call.op}")
    return list(_SPELLINGS[call.op](call))
