"""The `xnnpack` profile says that a node is delegated exactly when the partitioner takes it."""

import itertools

import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from torch import nn, randn
from torch.export import Dim, export
from torch.nn import functional as F
from ways_in import Net, stock, trained

from tautomer.executorch import EGraphPass

SHAPES = (6, 4), (2, 4, 6), (2, 4, 6, 6)
UNARY = "abs neg ceil floor round sqrt rsqrt reciprocal exp log sin cos erf sign relu sigmoid tanh"
ACTIVATIONS = "gelu elu hardswish hardtanh leaky_relu softplus"
aten = torch.ops.aten


def calls(rank):
    """Gives functions of two tensors, over the values of each argument that could matter."""
    for name in UNARY.split():
        yield lambda x, _, name=name: getattr(torch, name)(x)
    for name in ACTIVATIONS.split():
        yield lambda x, _, name=name: getattr(F, name)(x)
    yield from (torch.mul, torch.maximum, torch.minimum, torch.pow, torch.fmod)
    for op, alpha in itertools.product((torch.add, torch.sub), (1, 2)):
        yield lambda x, y, op=op, alpha=alpha: op(x, y, alpha=alpha)
    for mode in (None, "floor", "trunc"):
        yield lambda x, y, mode=mode: torch.div(x, y, rounding_mode=mode)
    for op in (aten.add, aten.sub, aten.mul, aten.div):
        yield lambda x, _, op=op: op.Scalar(x, 3.0)
        yield lambda x, _, op=op: op.Tensor(x, 3.0)
    for exponent in (2, 2.0, 3, 0.5):
        yield lambda x, _, exponent=exponent: x**exponent
    for count, step in ((1, 1), (3, 1), (6, 1), (1, 2)):
        yield lambda x, y, count=count, step=step: torch.cat([x[..., 1::step], *[y] * count], -1)
    yield lambda x, _: torch.cat([x, x])
    yield lambda x, _: F.pad(x.clamp(max=1), (1, 2), value=3.0).mT.clone()
    for axis in range(rank):
        yield lambda x, _, axis=axis: x.softmax(axis).log_softmax(axis)
        yield lambda x, _, axis=axis: x.select(axis, 1)
        yield lambda x, _, axis=axis: x.unsqueeze(axis + 1).exp().squeeze(axis + 1)
        yield lambda x, _, axis=axis: x.sum(axis)
    for keepdim in (False, True):
        yield lambda x, _, keepdim=keepdim: x.mean((-2, -1), keepdim=keepdim)
        yield lambda x, _, keepdim=keepdim: x.mean(-1, keepdim=keepdim)
        yield lambda x, _, keepdim=keepdim: x.amax(-1, keepdim=keepdim)
    yield lambda x, _: x.max(rank - 1, keepdim=True)[0]
    yield lambda x, y: x @ y.mT
    if rank < 4:
        return
    for kernel, stride, padding, ceil in itertools.product((2, 3), (1, 3), (0, 1), (False, True)):
        sizes = kernel, stride, padding
        yield lambda x, _, sizes=sizes, ceil=ceil: F.max_pool2d(x, *sizes, ceil_mode=ceil)
        for count in (False, True):
            yield lambda x, _, rest=(*sizes, ceil, count): F.avg_pool2d(x, *rest)
    for divisor in (4, 5):
        yield lambda x, _, divisor=divisor: F.avg_pool2d(x, 2, divisor_override=divisor)
    for size in (1, 2):
        yield lambda x, _, size=size: F.adaptive_avg_pool2d(x, size)
    for mode in ("nearest", "bilinear"):
        yield lambda x, _, mode=mode: F.interpolate(x, scale_factor=2, mode=mode)


def layers(rank):
    yield from (nn.Linear(SHAPES[rank - 2][-1], 3), nn.LayerNorm(SHAPES[rank - 2][-1]))
    yield trained(nn.BatchNorm2d(4) if rank == 4 else nn.BatchNorm1d(4))
    if rank == 3:
        yield from (nn.Conv1d(4, 4, 3), nn.ConvTranspose1d(4, 2, 3))
    if rank == 4:
        yield from (
            nn.Conv2d(4, 4, 3, groups=4),
            nn.ConvTranspose2d(4, 2, 3),
            nn.PReLU(4),
            nn.PReLU(),
        )


@pytest.mark.parametrize(
    ("shape", "dtype", "dynamic"),
    [
        *((shape, torch.float, False) for shape in SHAPES),
        (SHAPES[1], torch.half, False),
        (SHAPES[1], torch.double, False),
        (SHAPES[1], torch.float, True),
    ],
)
def test_agrees_with_the_partitioner(shape, dtype, dynamic):
    def forward(net, x, y):
        return [each(x, y) for each in calls(len(shape))] + [each(x) for each in net.layers]

    model = Net(forward, layers=nn.ModuleList(layers(len(shape)))).to(dtype)
    shape = (7, *shape[1:]) if dynamic else shape
    inputs = randn(shape, dtype=dtype), randn(shape, dtype=dtype)
    sizes = {"inputs": ({0: Dim.AUTO}, {0: Dim.AUTO})} if dynamic else None
    disagreements, verdicts = [], set()

    class Compare(EGraphPass):
        def call(self, program):
            super().call(program)  # With no time it changes nothing, and prices the graph.
            (report,) = self.reports
            assert not report.repairs
            left = {node.name for node in report.unsupported}
            groups = XnnpackPartitioner().get_matched_nodes_from_configs(program)
            taken = {node for group in groups for node in group}
            for node in program.graph.nodes:
                if hasattr(node.target, "_op") and "sym_size" not in str(node.target):
                    names = {node.name, *(u.name for u in node.users if "getitem" in u.name)}
                    verdicts.add(node in taken)
                    if (node in taken) == bool(names & left):
                        disagreements.append(f"{node.format_node()}: taken is {node in taken}")
            raise StopIteration

    with pytest.raises(Exception, match="Compare"):
        stock(export(model, inputs, dynamic_shapes=sizes), [Compare("xnnpack", time_limit=0)])
    assert not disagreements, "\n".join(disagreements)
    assert verdicts == ({False} if dtype == torch.double else {False, True})
