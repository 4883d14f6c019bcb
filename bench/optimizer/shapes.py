"""Writes deep and wide graphs of any size as `.tg` files. All have movement that can be removed."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

_TOKENS, _HEADS, _HEAD, _CACHED = 16, 4, 8, 32
_WIDTH = _HEADS * _HEAD
_CHANNELS, _SIDE = 8, 12
_IMAGE = [1, _CHANNELS, _SIDE, _SIDE]
_CHANNELS_LAST, _CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


class Text:
    """A graph being written. Each method returns the name of the value that it defines."""

    def __init__(self) -> None:
        self.nodes = 0
        self._lines = ["tg 1"]

    def __str__(self) -> str:
        return "\n".join(self._lines) + "\n"

    def _define(self, keyword: str, rest: str) -> str:
        name = f"v{len(self._lines)}"
        self._lines.append(f"{keyword}{name}{rest}")
        return name

    def input(self, shape: Sequence[int]) -> str:
        return self._define("input ", f": f32{list(shape)}")

    def weight(self, *shape: int, dtype: str = "f32") -> str:
        return self._define("const ", f": {dtype}{list(shape)} = random({len(self._lines)})")

    def __call__(self, op: str, *operands: str, result: object = None, **attributes: object) -> str:
        self.nodes += 1
        arguments = ", ".join([*operands, *(f"{key}={each}" for key, each in attributes.items())])
        return self._define("", f"{f': {result}' if result else ''} = {op}({arguments})")

    def view(self, x: str, *shape: int) -> str:
        return self("view", x, result=list(shape))

    def output(self, *values: str) -> None:
        self._lines.append(f"output {', '.join(values)}")


def _linear(g: Text, x: str, inputs: int = _WIDTH, outputs: int = _WIDTH) -> str:
    """As core ATen spells it."""
    weight = g("permute", g.weight(outputs, inputs), dims=[1, 0])
    product = g("addmm", g.view(x, _TOKENS, inputs), weight, g.weight(outputs))
    return g.view(product, 1, _TOKENS, outputs)


def _heads(g: Text, x: str) -> str:
    return g("permute", g.view(_linear(g, x), 1, _TOKENS, _HEADS, _HEAD), dims=[0, 2, 1, 3])


def _matmul(g: Text, a: str, b: str, m: int, k: int, n: int) -> str:
    """As core ATen spells it."""
    a = g.view(g("expand", a, result=[1, _HEADS, m, k]), _HEADS, m, k)
    b = g.view(g("expand", b, result=[1, _HEADS, k, n]), _HEADS, k, n)
    return g.view(g("bmm", a, b), 1, _HEADS, m, n)


def _rotate(g: Text, x: str, cos: str, sin: str) -> str:
    low = g("slice", x, axis=3, start=0, stop=_HEAD // 2)
    high = g("slice", x, axis=3, start=_HEAD // 2, stop=_HEAD)
    return g("add", g("mul", x, cos), g("mul", g("cat", g("neg", high), low, axis=3), sin))


def _norm(g: Text, x: str, width: int = _WIDTH) -> str:
    return g("layer_norm", x, g.weight(width), g.weight(width), rank=1, eps=1e-5)


def _transformer(g: Text, more: Callable[[int], bool], cached: bool) -> None:
    keys = _CACHED + _TOKENS if cached else _TOKENS
    x, mask = g.input([1, _TOKENS, _WIDTH]), g.input([1, 1, _TOKENS, keys])
    cos, sin = (g.input([1, 1, _TOKENS, _HEAD]) for _ in range(2))
    caches: list[str] = []
    layers = 0
    while more(layers):
        layers += 1
        normed = _norm(g, x)
        q, k = (_rotate(g, _heads(g, normed), cos, sin) for _ in range(2))
        v = _heads(g, normed)
        if cached:
            k, v = (g("cat", g.input([1, _HEADS, _CACHED, _HEAD]), new, axis=2) for new in (k, v))
            caches += [k, v]
        k = g("mul", g("permute", k, dims=[0, 1, 3, 2]), other=_HEAD**-0.5)
        scores = g("softmax", g("add", _matmul(g, q, k, _TOKENS, _HEAD, keys), mask), axis=3)
        mixed = g("permute", _matmul(g, scores, v, _TOKENS, keys, _HEAD), dims=[0, 2, 1, 3])
        x = g("add", x, _linear(g, g.view(g("clone", mixed), 1, _TOKENS, _WIDTH)))
        hidden = g("gelu", _linear(g, _norm(g, x), _WIDTH, 4 * _WIDTH))
        x = g("add", x, _linear(g, hidden, 4 * _WIDTH, _WIDTH))
    g.output(x, *caches)


def transformer(g: Text, nodes: int) -> None:
    """Deep: layers that all read one mask and one rotary table."""
    _transformer(g, lambda _: g.nodes < nodes, cached=False)


def kv_cache(g: Text, nodes: int) -> None:
    """Deep and wide: the same, with two more inputs and outputs for each layer."""
    _transformer(g, lambda _: g.nodes < nodes, cached=True)


def decoder(g: Text, layers: int) -> None:
    """A given number of the layers of `kv_cache`."""
    _transformer(g, lambda done: done < layers, cached=True)


def _conv(g: Text, x: str, inputs: int = _CHANNELS) -> str:
    return g("conv", x, g.weight(_CHANNELS, inputs, 1, 1), g.weight(_CHANNELS))


def _normed_image(g: Text, x: str) -> str:
    normed = _norm(g, g("permute", x, dims=_CHANNELS_LAST), _CHANNELS)
    return g("relu", g("permute", normed, dims=_CHANNELS_FIRST))


def residual(g: Text, nodes: int) -> None:
    """Deep: convolutions and channels-last norms, on one residual stream."""
    x = g.input(_IMAGE)
    while g.nodes < nodes:
        x = g("add", x, _normed_image(g, _normed_image(g, _conv(g, x))))
    g.output(x)


def quantized(g: Text, nodes: int) -> None:
    """Deep: int8 convolutions, with a channel shuffle in floats after each."""
    codes = g("quantize", g.input(_IMAGE), result="i8", scale=0.05)
    while g.nodes < nodes:
        weight = g("dequantize", g.weight(_CHANNELS, _CHANNELS, 1, 1, dtype="i8"), scale=0.005)
        x = g("relu", g("conv", g("dequantize", codes, scale=0.05), weight))
        x = g("dequantize", g("quantize", x, result="i8", scale=0.05), scale=0.05)
        x = g("permute", g.view(x, 2, _CHANNELS // 2, _SIDE, _SIDE), dims=[1, 0, 2, 3])
        codes = g("quantize", g.view(g("clone", x), *_IMAGE), result="i8", scale=0.05)
    g.output(g("dequantize", codes, scale=0.05))


def chain(g: Text, nodes: int) -> None:
    """Deep: two permutes that cancel only once one has passed through every other node."""
    x = g("permute", g.input(_IMAGE), dims=_CHANNELS_LAST)
    while g.nodes < nodes - 1:
        x = g("tanh", g("mul", x, other=1.5))
    g.output(g("permute", x, dims=_CHANNELS_FIRST))


def branches(g: Text, nodes: int) -> None:
    """Wide: parallel branches from one value, which meet in a tree of sums."""
    x = g("permute", g.input(_IMAGE), dims=_CHANNELS_LAST)
    ends: list[str] = []
    while g.nodes + len(ends) < nodes:
        branch = g("sigmoid", g("mul", x, g.weight(_CHANNELS)))
        ends.append(_normed_image(g, _conv(g, g("permute", branch, dims=_CHANNELS_FIRST))))
    for first in range(0, 2 * len(ends) - 2, 2):
        ends.append(g("add", ends[first], ends[first + 1]))
    g.output(ends[-1])


def skips(g: Text, nodes: int) -> None:
    """Wide: a U-Net, in which each value of the first half is read again in the second."""
    x = g.input(_IMAGE)
    kept = []
    while g.nodes < nodes // 3:
        kept.append(x := _normed_image(g, _conv(g, x)))
    for skip in reversed(kept):
        joined = g("cat", x, _normed_image(g, skip), axis=1)
        x = _normed_image(g, _conv(g, joined, 2 * _CHANNELS))
    g.output(x)


SHAPES = {
    shape.__name__: shape
    for shape in (transformer, residual, quantized, chain, kv_cache, branches, skips)
}
SIZES = (1_000, 10_000, 100_000)


def write(shape: Callable[[Text, int], None], size: int, folder: Path) -> Path:
    shape(text := Text(), size)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{shape.__name__}.{size}.tg"
    path.write_text(str(text))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, metavar="NODES")
    arguments = parser.parse_args()
    for name in arguments.shapes:
        for size in arguments.sizes:
            print(write(SHAPES[name], size, arguments.folder))


if __name__ == "__main__":
    main()
