"""Fits an Ethos-U profile to Vela's estimates of single kernels, each in its fastest spelling."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from tautomer import _core
from tautomer._calibrate import rates
from tautomer._optimizer import Optimizer
from tautomer._report import OperatorTotals
from tautomer.executorch._ethos_u import prices
from tautomer.executorch._ethos_u.builder import Builder, Shape, sizes
from tautomer.executorch._ethos_u.reader import Reader
from tautomer.executorch._ethos_u.routes import simplified
from tautomer.executorch._ethos_u.tosa import Program, Tensor
from tautomer.executorch._ethos_u.writer import Writer

_Probe = tuple[str, Callable[..., Tensor], list[Shape]]
"""A name, a function of a builder and the operands, and their shapes."""

_IMAGES = ((1, 4, 4, 96), (1, 8, 8, 48), (1, 16, 16, 64), (1, 32, 32, 24), (1, 64, 64, 12))
_FACTORS = (
    *((256, 48), (48, 256), (3, 4096), (4096, 3), (16, 96), (64, 64), (1024, 24)),
    *((48, 16, 16), (256, 2, 24), (256, 24, 2), (50, 4, 16), (16, 2, 48), (8, 64, 48)),
    *((4, 4, 4, 192), (16, 16, 3, 16), (32, 32, 2, 24), (12, 32, 8, 2)),
)
_ORDERS = (
    *((1, 0), (0, 2, 1), (1, 0, 2), (2, 1, 0)),
    *((0, 2, 1, 3), (2, 1, 0, 3), (1, 3, 0, 2), (3, 0, 2, 1), (1, 0, 3, 2)),
)
_FIVE_FACTORS = (((3, 16, 4, 16, 4), (1, 3, 0, 2, 4)), ((32, 32, 12, 2, 2), (0, 3, 1, 4, 2)))


def _convolve(outputs: int, side: int, stride: int, builder: Builder, x: Tensor) -> Tensor:
    """No outputs stand for a depthwise convolution."""
    _, height, width, channels = x.shape
    shape = (outputs, side, side, channels) if outputs else (side, side, channels, 1)
    weights = np.random.default_rng(0).normal(0, 30, shape).clip(-127, 127)
    result = (1, (height - side) // stride + 1, (width - side) // stride + 1, outputs or channels)
    sums = builder.convolve("CONV2D" if outputs else "DEPTHWISE_CONV2D", x, weights, 0, result)
    builder.operators[-1].attributes = {**builder.operators[-1].attributes, "stride": [stride] * 2}
    return builder.rescale(sums, "INT8", shift=38)


def _add(builder: Builder, *operands: Tensor) -> Tensor:
    wide = [builder.rescale(each, "INT32") for each in operands]
    return builder.rescale(builder.add("ADD", wide, operands[0].shape), "INT8", shift=31)


def _reduce(kind: str, axis: int, builder: Builder, x: Tensor) -> Tensor:
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    if kind == "REDUCE_MAX":
        return builder.add(kind, [x], shape, axis=axis, nan_mode="PROPAGATE")
    sums = builder.add(kind, [builder.rescale(x, "INT32")], shape, axis=axis)
    return builder.rescale(sums, "INT8", shift=34)


def _multiply(builder: Builder, a: Tensor, b: Tensor) -> Tensor:
    zero = Tensor.of("INT8", [0])
    sums = builder.add("MATMUL", [a, b, zero, zero], (*a.shape[:2], b.shape[2]), "INT32")
    return builder.rescale(sums, "INT8", shift=38)


def _pad(builder: Builder, x: Tensor) -> Tensor:
    _, height, width, channels = x.shape
    inputs = [x, sizes([0, 0, 1, 1, 1, 1, 0, 0]), Tensor.of("INT8", [0])]
    return builder.add("PAD", inputs, (1, height + 2, width + 2, channels))


def _half(axis: int, builder: Builder, x: Tensor) -> Tensor:
    return builder.slice(x, x.shape, axis, 0, x.shape[axis] // 2)


def _join(axis: int, builder: Builder, *parts: Tensor) -> Tensor:
    return builder.concat(parts, [each.shape for each in parts], axis)


def probes() -> Iterator[_Probe]:
    partial = functools.partial
    pairs = ((x, o) for x, o in itertools.product(_FACTORS, _ORDERS) if len(x) == len(o))
    for shape, order in (*pairs, *_FIVE_FACTORS):
        yield f"permute by {order}", simplified(shape, order), [shape]
    for shape in _IMAGES:
        channels = shape[-1]
        yield "linear", partial(_convolve, 2 * channels, 1, 1), [shape]
        yield "conv", partial(_convolve, channels, 3, 1), [shape]
        yield "patches", partial(_convolve, 48, 4, 4), [shape]
        yield "depthwise conv", partial(_convolve, 0, 3, 1), [shape]
        yield "add", _add, [shape, shape]
        yield "pad", _pad, [shape]
        yield "interleave", partial(_join, 4), [(*shape, 1)] * 2
        yield "every other", partial(_half, 4), [(*shape, 2)]
        for axis in (1, 3):
            yield f"slice of axis {axis}", partial(_half, axis), [shape]
            yield f"cat of axis {axis}", partial(_join, axis), [shape] * 2
            yield f"sum of axis {axis}", partial(_reduce, "REDUCE_SUM", axis), [shape]
            yield f"maximum of axis {axis}", partial(_reduce, "REDUCE_MAX", axis), [shape]
    for batch, rows, features in ((4, 50, 16), (24, 16, 16), (4, 64, 32)):
        yield "matmul", _multiply, [(batch, rows, features), (batch, features, rows)]


def _reader(make: Callable[..., Tensor], shapes: Sequence[Shape]) -> Reader:
    builder, inputs = Builder(), [Tensor("INT8", shape) for shape in shapes]
    output = make(builder, *inputs)
    return Reader(Program(inputs, builder.operators, [output]))


def _totals(graph: _core.Graph, pricer: Optimizer) -> list[OperatorTotals]:
    return list(pricer(graph)[1].before.values())


def measure(
    profile: Any, every: Sequence[_Probe], flags: Sequence[str]
) -> tuple[list[rates.Sample], list[float]]:
    """Returns the probes that Vela takes, and their cycles."""
    readers = [_reader(make, shapes) for _, make, shapes in every]
    writers = [Writer(reader.graph, reader) for reader in readers]
    choices: dict[Hashable, prices.Probe] = {}
    for writer in writers:
        choices.update(writer.probes())
    parts = prices.price(choices, flags)

    def fastest(writer: Writer, builder: Builder, *inputs: Tensor) -> Tensor:
        return writer.append(builder, inputs, parts)[0]

    whole = {
        index: prices.Probe(functools.partial(fastest, writer), reader.program.inputs)
        for index, (reader, writer) in enumerate(zip(readers, writers, strict=True))
    }
    cycles = {i: each for i, each in prices.price(whole, flags).items() if 0 < each < math.inf}
    features = rates.Features(profile)
    samples = [
        rates.Sample(
            f"{every[i][0]} {list(every[i][2][0])}",
            features(functools.partial(_totals, readers[i].graph)),
        )
        for i in cycles
    ]
    return samples, list(cycles.values())
