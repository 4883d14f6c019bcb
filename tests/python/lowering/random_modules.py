"""Small, realistic modules from a seed, and every pair of operators that XNNPACK takes.

python tests/python/lowering/random_modules.py modules|pairs FIRST_BATCH BATCHES [WAY...]
"""

import itertools
import random
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import nn, randn
from torch.nn import functional as F
from ways_in import WAYS, Net, faults, trained

from bench.lowering.xnnpack import quantize
from bench.tracing import skip_idle_retracing, skip_repeated_work

# Every extent is this, so that a wrong axis fits the shapes.
N = 4
PRECISIONS = ("float", "static", "dynamic")
MODULES_PER_BATCH = 5
PAIRS_PER_BATCH = 16


def layer(function, **parts):
    return Net(lambda m, x: function(m, x) if parts else function(x), **parts)


def viewed(module, *shape):
    """`module` on another rank."""
    return layer(lambda m, x: m.inner(x.reshape(shape)).reshape(x.shape), inner=module)


def attention():
    def body(m, x):
        q, k, v = m.qkv(x).chunk(3, -1)
        return F.scaled_dot_product_attention(q, k, v)

    return layer(body, qkv=nn.Linear(N, 3 * N))


def shared_convolution():
    def body(m, x):
        return m.first(m.conv(x)) + m.second(m.conv(x.flip(-1)))

    norms = {name: trained(nn.BatchNorm2d(N)) for name in ("first", "second")}
    return layer(body, conv=nn.Conv2d(N, N, 1), **norms)


def sliced_weight_twice():
    def body(m, x):
        y = F.conv2d(x, m.w[:N], padding=1).sigmoid()
        return F.conv_transpose2d(y, m.w[:N], padding=1)

    return layer(body, w=randn(2 * N, N, 3, 3) / 4)


def product(x, y):
    return torch.bmm(x.reshape(-1, N, N), y.reshape(-1, N, N)).reshape(x.shape) / N


# Each keeps the shape [2, N, N, N]. The delegate takes these.
DELEGATED = {
    "conv": lambda: nn.Conv2d(N, N, 3, padding=1),
    "depthwise": lambda: nn.Conv2d(N, N, 3, padding=1, groups=N, bias=False),
    "deconv": lambda: nn.ConvTranspose2d(N, N, 3, padding=1),
    "grouped_deconv": lambda: nn.ConvTranspose2d(N, N, 3, padding=1, groups=2),
    "conv1d": lambda: viewed(nn.Conv1d(N, N, 3, padding=1), 2, N, -1),
    "linear": lambda: nn.Linear(N, N),
    "linear2d": lambda: viewed(nn.Linear(N, N), -1, N),
    "addmm": lambda: viewed(
        layer(lambda m, x: torch.addmm(m.b, x, m.w), w=randn(N, N), b=randn(N)), -1, N
    ),
    "transposed_weight": lambda: layer(lambda m, x: x @ m.w.t(), w=randn(N, N)),
    "bmm": lambda: layer(lambda x: product(x, x.tanh())),
    "norm": lambda: trained(nn.BatchNorm2d(N)),
    "norm1d": lambda: viewed(trained(nn.BatchNorm1d(N)), 2, N, -1),
    "norm_of_rows": lambda: viewed(trained(nn.BatchNorm1d(N, affine=False)), -1, N),
    "prelu": lambda: layer(lambda m, x: F.prelu(x, m.slope), slope=randn(N)),
    "one_slope": nn.PReLU,
    "max_pool": lambda: nn.MaxPool2d(3, 1, 1),
    "avg_pool": lambda: nn.AvgPool2d(3, 1, 1, count_include_pad=False),
    "mean": lambda: layer(lambda x: x.mean((2, 3), keepdim=True) * x),
    "max": lambda: layer(lambda x: x.max(3, keepdim=True)[0] - x),
    "resize": lambda: layer(lambda x: F.interpolate(x, (8, 8), mode="bilinear")[..., 2:6, 1:5]),
    "softmax": lambda: nn.Softmax(-1),
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "hardtanh": lambda: nn.Hardtanh(-3, -0.5),
    "clamp": lambda: layer(lambda x: x.clamp(1, 8)),
    "leaky_relu": lambda: nn.LeakyReLU(0.2),
    "hardswish": nn.Hardswish,
    "gelu": nn.GELU,
    "tanh_gelu": lambda: nn.GELU("tanh"),
    "sigmoid": nn.Sigmoid,
    "square": lambda: layer(lambda x: x**2),
    "unary": lambda: layer(lambda x: ((-x).abs() + 1).sqrt()),
    "add": lambda: layer(lambda x: x + x.transpose(1, 3)),
    "add_constant": lambda: layer(lambda m, x: x + m.c, c=randn(1, N, 1, N)),
    "sub": lambda: layer(lambda m, x: m.c - x, c=randn(N)),
    "mul": lambda: layer(lambda x: x * x.sigmoid()),
    "scale": lambda: layer(lambda x: x * 0.5),
    "div": lambda: layer(lambda m, x: x / m.c, c=torch.rand(N, 1, 1) + 1),
    "maximum": lambda: layer(lambda m, x: torch.maximum(x, m.c), c=randn(N, N)),
    "permute": lambda: layer(lambda x: x.permute(0, 2, 3, 1)),
    "cat": lambda: layer(lambda x: torch.cat([x[:, 1:], -x[:, :1]], 1)),
    "pad": lambda: layer(lambda x: F.pad(x, (1, 0, 0, 1))[..., 1:, :N]),
    "clone": lambda: layer(lambda x: x.clone()),
}
# What XNNPACK's quantizer gives codes of their own to.
QUANTIZED = {"conv", "depthwise", "deconv", "conv1d", "linear", "linear2d", "add", "mul", "cat"}
OTHERS = {
    "attention": attention,
    "layer_norm": lambda: nn.LayerNorm(N),
    "group_norm": lambda: nn.GroupNorm(2, N),
    "silu": nn.SiLU,
    "dropout": nn.Dropout,
    "padded_avg_pool": lambda: nn.AvgPool2d(3, 1, 1),
    "same_padding": lambda: nn.Conv2d(N, N, 2, padding="same"),
    "global_pool": lambda: layer(lambda x: F.adaptive_avg_pool2d(x, 1) + x),
    "mean_of_tokens": lambda: layer(
        lambda x: x.permute(0, 2, 3, 1).mean((1, 2))[..., None, None] + x
    ),
    "shuffle": lambda: layer(lambda x: x.reshape(2, 2, 2, N, N).transpose(1, 2).reshape(x.shape)),
    "pixel_shuffle": lambda: layer(lambda x: F.pixel_shuffle(x, 2).reshape(x.shape)),
    "einsum": lambda: layer(lambda m, x: torch.einsum("bchw,dc->bdhw", x, m.w), w=randn(N, N)),
    "matrix_bias": lambda: viewed(
        layer(lambda m, x: torch.addmm(m.b[:32], x, m.w), w=randn(N, N), b=randn(40, N)), -1, N
    ),
    "tied": lambda: layer(lambda m, x: F.linear(x, m.w).tanh() @ m.w + m.w, w=randn(N, N)),
    "shared_convolution": shared_convolution,
    "sliced_weight_twice": sliced_weight_twice,
    "roll": lambda: layer(lambda x: x.roll(1, 2)),
    "stack": lambda: layer(lambda x: torch.stack(x.unbind(1)[::-1], 2)),
}
# Movement that cancels, and so leaves its neighbours side by side.
DETOURS = (
    lambda x: x.transpose(1, 2).transpose(1, 2),
    lambda x: x.reshape(2, -1).reshape(x.shape),
    lambda x: x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2),
    lambda x: torch.cat(x.split(2, 1), 1),
    lambda x: x.unsqueeze(1).expand(-1, 1, -1, -1, -1).squeeze(1),
)


def random_module(seed):
    """Returns a module and its input."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    makers = DELEGATED | OTHERS
    weights = [4 if name in ("conv", "linear", "norm", "relu", "relu6") else 1 for name in makers]
    names = draw.choices(list(makers), weights, k=draw.randint(2, 6))
    # Each step reads an earlier value, mostly the last, and may add another to its result.
    steps = [
        (
            i if draw.random() < 0.8 else draw.randint(0, i),
            draw.choice(DETOURS) if draw.random() < 0.5 else None,
            draw.randint(0, i) if draw.random() < 0.2 else None,
        )
        for i in range(len(names))
    ]
    outputs = [len(names), *draw.choices(range(1, len(names) + 1), k=draw.choice((0, 0, 1, 2)))]
    again = draw.random() < 0.15

    def forward(m, x):
        values = [x]
        for module, (source, detour, skip) in zip(m.layers, steps, strict=True):
            y = module(detour(values[source]) if detour else values[source])
            values.append(y if skip is None else y + values[skip])
        results = [values[i] if n == 0 else values[i].mT for n, i in enumerate(outputs)]
        return [*results, m.layers[-1](values[steps[-1][0]])] if again else results

    model = Net(forward, layers=nn.ModuleList(makers[name]() for name in names))
    return model, draw.choice((1, 8)) * randn(2, N, N, N)


def pair_module(pair):
    """Returns the two operators with a detour between them, and an input that they clamp."""
    draw = random.Random(" ".join(pair))
    torch.manual_seed(draw.getrandbits(32))
    first, second = (DELEGATED[name]() for name in pair)
    # The linear is what an activation is fused into.
    head = [nn.Linear(N, N)] if pair[0] in ("relu", "relu6", "hardtanh", "clamp") else []
    return nn.Sequential(*head, first, layer(draw.choice(DETOURS)), second), 8 * randn(2, N, N, N)


@dataclass(frozen=True)
class Batch:
    """Modules side by side in one program, since most of a small lowering's time is fixed."""

    make: Callable
    keys: tuple
    precision: str
    decomposed: bool = False

    def faults(self, ways):
        """Returns the faults by key. A batch that goes wrong is lowered again in halves."""
        modules, inputs = zip(*map(self.make, self.keys), strict=True)
        model = Net(
            lambda m, *xs: [each(x) for each, x in zip(m.modules_, xs, strict=True)],
            modules_=nn.ModuleList(modules),
        )
        if self.precision != "float":
            try:
                model = quantize(model, [inputs], is_dynamic=self.precision == "dynamic")
            except RuntimeError as error:
                # torchao cannot fold a batch norm into a grouped transposed convolution.
                if "must match the size of tensor" not in str(error):
                    raise
                return replace(self, precision="float").faults(ways)
        program = torch.export.export(model, inputs)
        program = program.run_decompositions() if self.decomposed else program
        half = len(self.keys) // 2
        found = faults(program, inputs, ways, excused=not half)
        if not found or not half:
            return {self.keys[0]: found} if found else {}
        halves = (replace(self, keys=keys) for keys in (self.keys[:half], self.keys[half:]))
        first, second = (each.faults(list(found)) for each in halves)
        return first | second


def module_batch(number):
    seeds = tuple(range(number * MODULES_PER_BATCH, (number + 1) * MODULES_PER_BATCH))
    draw = random.Random(number)
    return Batch(random_module, seeds, draw.choices(PRECISIONS, (4, 1, 1))[0], draw.random() < 0.25)


def pair_batches():
    """Gives every pair in float, and in each precision in which the quantizer changes it."""
    for precision in PRECISIONS:
        pairs = [
            pair
            for pair in itertools.product(DELEGATED, repeat=2)
            if precision == "float"
            or (precision == "static" and not QUANTIZED.isdisjoint(pair))
            or pair[1] in ("conv", "linear")
        ]
        random.Random(0).shuffle(pairs)
        for start in range(0, len(pairs), PAIRS_PER_BATCH):
            yield Batch(pair_module, tuple(pairs[start : start + PAIRS_PER_BATCH]), precision)


def main(kind, first, count, *ways):
    """Without `ways`, the batches take them in turn."""
    warnings.simplefilter("ignore")
    skip_repeated_work()
    skip_idle_retracing()
    batches = pair_batches() if kind == "pairs" else map(module_batch, itertools.count())
    turns, checked, failed = list(WAYS), 0, 0
    for number, batch in itertools.islice(enumerate(batches), int(first), int(first) + int(count)):
        found = batch.faults(ways or [turns[number % len(turns)]])
        checked, failed = checked + len(batch.keys), failed + len(found)
        print(f"{number}: {batch.precision}", *found.items(), sep="\n  ", flush=True)
    print(f"{checked - failed} passed, {failed} failed")
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) > 0)
