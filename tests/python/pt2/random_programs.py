"""Seeded random ATen programs, as Python source. Run this file to try many.

PYTHONPATH=. python tests/python/pt2/random_programs.py FIRST_SEED COUNT
"""

import random
import sys
import warnings

import torch
import torch.nn.functional as F
from pt2_support import Function, check_program, dq, q, quantized

from bench.pt2 import forms

NAMESPACE = {"torch": torch, "F": F, "q": q, "dq": dq, "quantized": quantized}
MAX_ELEMENTS = 3000

# Each field is filled in at random, by the method of `Step` with its name. A step that PyTorch
# rejects is drawn again.
MOVEMENT = [
    *["{x}.permute({dims})"] * 6,
    *["{x}.permute({dims}).contiguous()"] * 3,
    *["{x}.reshape({shape})"] * 3,
    "{x}.permute(0, 3, 1, 2)",
    "{x}.permute(0, 2, 3, 1)",
    "{x}.transpose({axis}, {axis})",
    "{x}.movedim({axis}, {axis})",
    "{x}.view({shape})",
    "{x}.flatten({axis})",
    "{x}.unsqueeze({axis})",
    "{x}.squeeze({axis})",
    "{x}.contiguous()",
    *["{x}.clone()", "{x}.clone(memory_format=torch.contiguous_format)"] * 2,
    "{x}.contiguous(memory_format=torch.channels_last)",
    "{x}.unsqueeze({axis}).expand(2, *[-1] * {x}.ndim)",
    "{x}.expand_as({y})",
    "{x}.repeat({repeats})",
    "{x}.repeat_interleave(2, {axis})",
    "{x}[{slices}]",
    "{x}[{slices}]",
    "{x}.select({axis}, {small})",
    "{x}.chunk(2, {axis})[{small}]",
    "{x}.unbind({axis})[{small}]",
    "torch.cat({x}.split(2, {axis})[::-1], {axis})",
    "torch.cat([{x}, {y}], {axis})",
    "torch.cat([{x}, {x}.neg()], {axis})",
    "torch.stack([{x}, {y}], {axis})",
    "F.pad({x}, [1, 0, {small}, 1], value={small})",
    "F.pad({x}, [1, 1, 0, 1], mode='reflect')",
    "{x}.flip({axis})",
    "{x}.roll(1, {axis})",
    "{x}.index_select({axis}, torch.tensor([1, 0, 1]))",
    "{x}[:, torch.tensor([-1, 0])]",
    "{x}.gather({axis}, ({x} > 0).long())",
    "F.pixel_shuffle({x}, 2)",
    "F.pixel_unshuffle({x}, 2)",
    "F.channel_shuffle({x}, 2)",
    "{x}.unfold({axis}, 2, 1)",
    "torch.einsum('...ij,...kj->...ki', {x}, {y})",
    "{x}.tril()",
    "{x}.diagonal(0, {axis}, {axis})",
    "{x}.as_strided([2, 2], [1, 2])",
]
ARITHMETIC = [
    *["{x} + {y}", "{y} - {x}", "{x} * {broadcast}", "{broadcast} - {x}"] * 2,
    *["{x}.relu()", "{x}.abs()", "{x} * 0.5", "1 - {x}", "{x}.clamp(-1, 2)", "F.hardtanh({x})"],
    *["{x}.sigmoid()", "F.gelu({x})", "F.silu({x})", "{x}.atan()", "F.leaky_relu({x}, 0.25)"],
    *["{x}.double()", "{x}.float()", "{x}.to(torch.int32)", "{x} + torch.ones_like({y})"],
    "torch.where({x} > 0, {x}, {y})",
    "torch.maximum({x}, {y})",
    "torch.atan2({x}.abs() + 1, {y})",
    "{x}.masked_fill({broadcast} > 0, 1.0)",
    "{x}.sum({axis}, keepdim={flag})",
    "{x}.mean([{axis}, {axis}], keepdim={flag})",
    "{x}.amax({axis}, keepdim={flag})",
    "{x}.max({axis}).values",
    "{x}.cumsum({axis})",
    "{x}.sort({axis}).values",
    "{x}.softmax({axis})",
    "F.glu({x}, {axis})",
    "F.layer_norm({x}, {x}.shape[-1:], {features}, {features})",
    "F.linear({x}, {matrix})",
    "F.linear({x}, {matrix}, {features})",
    "{x} @ {y}",
    "{x} @ {y}.mT",
    "{x}.mT @ {x}",
    "F.scaled_dot_product_attention({x}, {y}, {y})",
    "F.prelu({x}, {channels})",
    "F.batch_norm({x}, {channels}, {channels}.abs() + 1, {channels}, {channels})",
    "F.group_norm({x}, 1, {channels}, {channels})",
    *["F.conv2d({x}, {filters}, padding=1)", "F.conv1d({x}, {filters}, stride=2)"] * 2,
    "F.max_pool2d({x}, 2, 1)",
    "F.avg_pool2d({x}, 2, padding=1)",
    "F.adaptive_avg_pool2d({x}, 1)",
    "F.interpolate({x}, scale_factor=2)",
    "F.interpolate({x}, scale_factor=2, mode='bilinear')",
]
QUANTIZATION = [
    *["q({x}, {grid})", "dq({x}, {grid})"] * 3,
    *["dq(q({x}, 0.25, 3), 0.25, 3)"] * 2,
    "dq(q({x}, 0.125, 100, torch.uint8), 0.125, 100)",
    "q({x}, {grid}, limits=(-8, 7))",
    "quantized.quantize_per_channel({x}, {scales}, 1, -128, 127, torch.int8)",
    "quantized.dequantize_per_channel({x}, {scales}, 1, -128, 127, torch.int8)",
]
WRITES = ["{x}.relu_()", "{x}.add_({y}.clone())", "{x}.mul_(2)", "{x}[{slices}].fill_(1)"]


def draw(shape, generator):
    """Multiples of a quarter, which give ties and exact sums."""
    return torch.randint(-12, 13, tuple(shape), generator=generator) / 4


class Step(dict):
    """The fields of one step."""

    def __init__(self, program):
        self.program = program
        self.random = program.random
        names = list(program.values)
        self["x"] = names[-1] if self.random.random() < 0.7 else self.random.choice(names)
        self.sizes = list(program.values[self["x"]].shape)
        alike = [name for name in names if list(program.values[name].shape) == self.sizes]
        self["y"] = self.random.choice(alike if self.random.random() < 0.7 else names)
        self.buffers = {}

    def __missing__(self, field):
        return getattr(self, field)()

    def buffer(self, tensor):
        name = f"c{len(self.program.buffers) + len(self.buffers)}"
        self.buffers[name] = tensor
        return name

    def constant(self, *shape):
        return self.buffer(draw(shape, self.program.generator))

    def axis(self):
        return self.random.randrange(-len(self.sizes), len(self.sizes))

    def small(self):
        return self.random.randint(-1, 1)

    def flag(self):
        return self.random.random() < 0.5

    def dims(self):
        return self.random.sample(range(len(self.sizes)), len(self.sizes))

    def shape(self):
        """Splits, joins and sometimes shuffles the extents, naming them so they may be symbolic."""
        factors = []
        for axis, size in enumerate(self.sizes):
            extent = f"{self['x']}.shape[{axis}]"
            split = size % 2 == 0 and self.random.random() < 0.3
            factors += self.random.sample(["2", f"({extent} // 2)"], 2) if split else [extent]
        if self.random.random() < 0.2:
            self.random.shuffle(factors)
        return "".join(self.random.choice([", ", ", ", " * "]) + f for f in factors).lstrip(", *")

    def repeats(self):
        return [self.random.choice([1, 1, 2]) for _ in self.sizes]

    def slices(self):
        choices = [":", ":", ":", "1:", ":-1", ":2", "::2", "-2:"]
        return ", ".join(self.random.choice(choices) for _ in self.sizes)

    def grid(self):
        return self.random.choice(["0.25, 3", "0.25, 3", "0.5, 0", "0.1, -7", "0.02, -128"])

    def broadcast(self):
        shape = [size if self.flag() else 1 for size in self.sizes]
        return self.constant(*shape[self.random.randint(0, len(shape)) :])

    def features(self):
        return self.constant(self.sizes[-1])

    def channels(self):
        return self.constant(self.sizes[1])

    def matrix(self):
        return self.constant(self.random.choice([3, self.sizes[-1]]), self.sizes[-1])

    def filters(self):
        kernel = [self.random.choice([1, 3])] * (len(self.sizes) - 2)
        return self.constant(self.random.choice([2, 4]), self.sizes[1], *kernel)

    def scales(self):
        steps = torch.arange(self.sizes[1])
        return f"{self.buffer(0.125 * (1 + steps))}, {self.buffer(steps - 1)}"


class RandomProgram:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.form = self.random.choice(["aten", "aten", "core"])
        self.dynamic = self.random.random() < 0.25
        rank = self.random.choice([2, 3, 4, 4, 4, 5])
        extents = self.random.choice([[1, 2, 3, 4, 6], [2, 4], [3], [4]])
        shape = [self.random.choice(extents) for _ in range(rank)]
        self.arguments = self.random.choice([["x"], ["w", "x"]])
        self.values = {name: draw(shape, self.generator) for name in self.arguments}
        self.example = self.values["x"].clone()
        self.buffers = {}
        self.lines = []

        templates = MOVEMENT + ARITHMETIC
        templates += QUANTIZATION * self.random.choice([0, 0, 3])
        templates += WRITES * self.random.choice([0, 0, 3])
        length = self.random.randint(6, 24)
        while len(self.lines) < length:
            self._try(self.random.choice(templates))
        names = list(self.values)
        self.outputs = [*self.random.sample(names, self.random.randint(0, 3)), names[-1]]

    def _try(self, template):
        step = Step(self)
        try:
            line = template.format_map(step)
            value = eval(line, NAMESPACE | self.values | self.buffers | step.buffers)
        except (AssertionError, IndexError, RuntimeError, SyntaxError, TypeError, ValueError):
            return
        if 1 < value.numel() <= MAX_ELEMENTS and value.ndim <= 6:
            name = f"v{len(self.lines)}"
            self.lines.append(f"{name} = {line}")
            self.values[name] = value
            self.buffers |= step.buffers

    def source(self):
        body = [*self.lines, f"return {', '.join(self.outputs)}"]
        return "\n    ".join([f"def f({', '.join([*self.arguments, *self.buffers])}):", *body])

    def __str__(self):
        return (
            f"{self.form}, x: {list(self.example.shape)}, dynamic: {self.dynamic}\n{self.source()}"
        )

    def draw(self, shape=None):
        return tuple(draw(shape or self.example.shape, self.generator) for _ in self.arguments)

    def export(self):
        """Returns None where PyTorch cannot export the program, or cannot run what it exported."""
        scope = dict(NAMESPACE)
        exec(self.source(), scope)
        axes = self.random.sample(range(self.example.ndim), 2)
        dynamic = [(dict.fromkeys(axes, torch.export.Dim.AUTO),) * len(self.arguments)]
        try:
            model = Function(scope["f"], **self.buffers)
            program = forms.export(model, self.draw(), self.form, dynamic if self.dynamic else None)
            program.module()(*self.draw())
        except Exception:
            return None
        return program

    def other_inputs(self, program):
        """New values, and new sizes as far as the program takes them."""
        shapes = [self.example.shape]
        recorded = program.graph.find_nodes(op="placeholder")[-1].meta["val"].shape
        for _ in range(4 if self.dynamic else 0):
            shape = [s if isinstance(s, int) else self.random.randint(2, 8) for s in recorded]
            try:
                program.module()(*self.draw(shape))
            except Exception:
                continue
            shapes.append(shape)
        return list(map(self.draw, shapes))


def check_seed(seed):
    """Returns whether there was a program to check."""
    generated = RandomProgram(seed)
    program = generated.export()
    if program is None:
        return False
    try:
        check_program(program, generated.other_inputs(program), sensitive=True)
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {error}\n{generated}") from error
    return True


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    first, count = map(int, sys.argv[1:])
    checked = failed = 0
    for seed in range(first, first + count):
        try:
            checked += check_seed(seed)
        except AssertionError as error:
            print(error, flush=True)
            failed += 1
    print(f"{checked} programs agree, {failed} do not")
    sys.exit(1 if failed else 0)
