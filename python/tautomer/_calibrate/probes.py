"""Programs of one operator or a few, in several sizes, on which rates are fitted."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.nn import functional
from torchao.quantization.pt2e import quantize_pt2e

_Function = Callable[..., Any]

# Batch, channels, height and width: from 1 KiB to 2 MiB of floats.
_SHAPES = ((1, 8, 4, 8), (2, 24, 12, 20), (1, 96, 40, 48), (1, 12, 196, 224))
_CODES = (0.05, 3, -128, 127, torch.int8)

_MOVEMENT: dict[str, _Function] = {
    "to channels last": lambda x: x.permute(0, 2, 3, 1),
    "to channels first": lambda x: x.permute(0, 3, 1, 2),
    "transpose": lambda x: x.permute(0, 1, 3, 2),
    "swap rows": lambda x: x.permute(0, 2, 1, 3),
    "slice rows": lambda x: x[:, 1:-1],
    "slice columns": lambda x: x[..., 1:-1],
    "cat rows": lambda x: torch.cat([x, x[:, :2]], 1),
    "cat columns": lambda x: torch.cat([x, x[..., :2]], 3),
}
_FLOAT: dict[str, _Function] = {
    "clone": torch.clone,
    "pad": lambda x: functional.pad(x, [1, 1, 2, 2]),
    "view": lambda x: x.abs().view(-1, 8).neg(),
    "neg": torch.neg,
    "add": lambda x: x + x.abs(),
    "scale rows": lambda x: x * x[..., :1],
    "sigmoid": torch.sigmoid,
    "gelu": functional.gelu,
    "softmax": lambda x: x.softmax(-1),
    "max pool": lambda x: functional.max_pool2d(x, 2),
    "global pool": lambda x: x.mean((2, 3), keepdim=True),
}
_PORTABLE_ONLY: dict[str, _Function] = {
    "expand": lambda x: x.expand(3, -1, -1, -1, -1),
    "expand rows": lambda x: x[:, :, :1].expand(-1, -1, 8, -1),
    "select rows": lambda x: x.select(1, 1),
    "select columns": lambda x: x.select(3, 1),
    "split rows": lambda x: x.chunk(2, 1),
    "split columns": lambda x: x.chunk(2, 3),
    "pixel shuffle": lambda x: functional.pixel_shuffle(x, 2),
    "layer norm": lambda x: functional.layer_norm(x, x.shape[-1:]),
    "wide layer norm": lambda x: functional.layer_norm(x, x.shape[-2:]),
    "group norm": lambda x: functional.group_norm(x, 4),
    "mean": lambda x: x.mean(-1),
    "maximum": lambda x: x.amax(-1),
    "cube": lambda x: x**3,
    "compare": lambda x: x == 0,
    "negate": lambda x: (x > 0).logical_not(),
    "any": lambda x: (x > 0).any(-1),
    "where": lambda x: torch.where(x[..., :1] > 0, x, x),
}


class _Call(nn.Module):
    def __init__(self, function: _Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


@dataclass(frozen=True)
class Probe:
    name: str
    module: nn.Module
    inputs: tuple[Tensor, ...]
    quantized: bool = False
    crossings: int = 0
    """Between the delegate and the portable kernels, if it is there to time those."""

    def export(self) -> ExportedProgram:
        program = torch.export.export(self.module, self.inputs)
        if not self.quantized:
            return program
        scheme = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
        quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(scheme)
        observed = quantize_pt2e.prepare_pt2e(program.module(), quantizer)
        observed(*self.inputs)
        return torch.export.export(quantize_pt2e.convert_pt2e(observed), self.inputs)


def _quantize(x: Tensor) -> Any:
    return torch.ops.quantized_decomposed.quantize_per_tensor(x, *_CODES)


def _dequantize(x: Tensor) -> Any:
    return torch.ops.quantized_decomposed.dequantize_per_tensor(x, *_CODES)


def _on_codes(function: _Function, *codes: Tensor) -> Any:
    return _quantize(function(*map(_dequantize, codes)))


def _chain(x: Tensor, length: int) -> Tensor:
    """Small operators, whose time is mostly that of launching them."""
    for _ in range(length):
        x = x + x.permute(1, 0)
    return x


def _weighted(wide: bool) -> Iterator[tuple[str, nn.Module, Tensor]]:
    for channels, size in ((8, 8), (32, 16), (96, 24)):
        image = torch.randn(1, channels, size, size)
        yield "pointwise conv", nn.Conv2d(channels, 2 * channels, 1), image
        yield "conv", nn.Conv2d(channels, channels, 3, padding=1), image
        yield "depthwise conv", nn.Conv2d(channels, channels, 3, padding=1, groups=channels), image
        for side in (5, 7):
            conv = nn.Conv2d(channels, channels, side, padding=side // 2, groups=channels)
            yield f"depthwise conv of {side}", conv, image
    for rows, features in ((1, 256), (1, 768), (8, 16), (48, 96), (128, 256), (3136, 48)):
        yield "linear", nn.Linear(features, 2 * features), torch.randn(rows, features)
    if wide:
        yield "linear", nn.Linear(768, 1536), torch.randn(197, 768)
        yield "narrow linear", nn.Linear(384, 2), torch.randn(512, 384)
        yield "conv", nn.Conv2d(256, 256, 3, padding=1), torch.randn(1, 256, 14, 14)
        yield "strided conv", nn.Conv2d(3, 192, 16, 16), torch.randn(1, 3, 224, 224)


def _int8(x: Tensor) -> Iterator[Probe]:
    codes = _quantize(x)
    yield Probe("quantize", _Call(_quantize), (x,))
    yield Probe("dequantize", _Call(_dequantize), (codes,))
    functions: dict[str, tuple[_Function, int]] = {
        **{name: (function, 1) for name, function in _MOVEMENT.items() if "cat" not in name},
        "cat rows": (lambda a, b: torch.cat([a, b], 1), 2),
        "cat columns": (lambda a, b: torch.cat([a, b], 3), 2),
        "add": (torch.add, 2),
        "mul": (torch.mul, 2),
    }
    for name, (function, operands) in functions.items():
        module = _Call(functools.partial(_on_codes, function))
        yield Probe(f"int8 {name}", module, tuple(codes.clone() for _ in range(operands)))


def _crossing(x: Tensor, steps: str) -> Tensor:
    for step in steps:
        x = x.neg() if step == "d" else x.sign()
    return x


def _crossings() -> Iterator[Probe]:
    """Yields the same operators in two orders."""
    for size in (16, 1 << 17):
        for steps, count in (("d" * 9 + "p" * 9, 2), ("dp" * 9, 18)):
            module = _Call(functools.partial(_crossing, steps=steps))
            yield Probe(steps, module, (torch.randn(size),), crossings=count)


def probes(backend: str) -> Iterator[Probe]:
    torch.manual_seed(0)
    delegated = backend == "xnnpack"
    for shape in _SHAPES:
        x = torch.randn(shape)
        for name, function in (_MOVEMENT | _FLOAT | ({} if delegated else _PORTABLE_ONLY)).items():
            yield Probe(name, _Call(function), (x,))
        if delegated:
            yield Probe("view of an argument", _Call(lambda x: x.view(-1, 8)), (x,))
            yield from _int8(x)
        else:
            yield Probe("quantize", _Call(_quantize), (x,))
            yield Probe("dequantize", _Call(_dequantize), (_quantize(x),))
            # A second element type tells the rate per byte from that per element.
            yield Probe("int8 transpose", _Call(_MOVEMENT["transpose"]), (_quantize(x),))
    if delegated:
        yield from _crossings()
    for length in (8, 24):
        chain = _Call(functools.partial(_chain, length=length))
        yield Probe("chain", chain, (torch.randn(4, 4),))
    for row in (3, 12):
        yield Probe("swap rows", _Call(_MOVEMENT["swap rows"]), (torch.randn(32, 2, 32, row),))
    for matrices in ((512, 2, 4), (256, 12, 3), (1, 3, 4096)):
        x, transpose = torch.randn(1, *matrices), _MOVEMENT["transpose"]
        yield Probe("transpose", _Call(transpose), (x,))
        if delegated:
            on_codes = _Call(functools.partial(_on_codes, transpose))
            yield Probe("int8 transpose", on_codes, (_quantize(x),))
    for batch, rows, features in ((2, 8, 8), (4, 48, 16), (16, 49, 32), (6, 160, 64)):
        pair = torch.randn(batch, rows, features), torch.randn(batch, features, rows)
        yield Probe("bmm", _Call(torch.bmm), pair)
    for name, module, x in _weighted(wide=delegated):
        yield Probe(name, module.eval(), (x,))
        if delegated:
            yield Probe(f"int8 {name}", module, (x,), quantized=True)
