"""Lowering to XNNPACK, down to `.pte` files that run beside the stock ones."""

from dataclasses import dataclass

import pytest
import torch
from executorch import exir
from executorch.backends.xnnpack import xnnpack_preprocess
from executorch.backends.xnnpack.partition.config import generic_node_configs as configs
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.passes.external_constants_pass import (
    delegate_external_constants_pass_unlifted,
)
from executorch.extension.pybindings import portable_lib
from torch import nn
from torch.export import Dim, export
from torch.nn import functional
from ways_in import Net

from bench.lowering import overhead, xnnpack, xnnpack_overhead
from bench.lowering.harness import assert_same_outputs
from bench.lowering.xnnpack import TOLERANCE
from tautomer.executorch import EGraphPass, to_edge_transform_and_lower
from tautomer.executorch._runtime import Executable
from tautomer.executorch._xnnpack import hook

# A delegate or a graph that is left as it is would pass every comparison.
pytestmark = pytest.mark.filterwarnings("error:.* as (it is|they are)")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def draw(*shape, **options):
    return [(torch.randn(shape, **options),) for _ in range(3)]


@dataclass
class Lowered:
    bytes: dict
    partitions: int
    run: Executable

    @staticmethod
    def of(edge):
        program = edge.exported_program()
        counts, calls = xnnpack_overhead.count(program), xnnpack_overhead.delegate_calls(program)
        return Lowered(counts, len(calls), Executable(edge.to_executorch().buffer))


def lower(program, **partitioner):
    return to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner(**partitioner)])


def compare(model, inputs, tolerance=TOLERANCE, **export_options):
    """Returns the stock lowering and ours, having checked all that holds for every model."""
    program = export(model, inputs[0], **export_options)
    edges = (
        exir.to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]),
        lower(program),
    )
    xnnpack.check_delegation(*(edge.exported_program() for edge in edges))
    stock, ours = map(Lowered.of, edges)
    assert_same_outputs(stock.run, ours.run, inputs, tolerance)
    before, after = overhead.totals(stock.bytes, ours.bytes)
    assert after <= before
    return stock, ours


def mixer():
    """Takes and gives channels last, as XNNPACK's convolution does."""

    def forward(net, x):
        return net.mix(net.conv(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)) + x

    return Net(forward, conv=nn.Conv2d(8, 8, 3, padding=1, groups=8), mix=nn.Linear(8, 8))


def shuffler():
    def forward(net, x):
        kept, changed = net.first(x).chunk(2, 1)
        joined = torch.cat([kept, net.branch(changed).relu()], 1)
        return net.last(joined.view(1, 2, 4, 6, 6).transpose(1, 2).reshape(1, 8, 6, 6))

    convs = {"first": (6, 8), "branch": (4, 4), "last": (8, 5)}
    return Net(forward, **{name: nn.Conv2d(*sizes, 1) for name, sizes in convs.items()})


def attention():
    def forward(net, x):
        q, k, v = net.qkv(x).view(1, -1, 3, 2, 4).permute(2, 0, 3, 1, 4).unbind(0)
        heads = (q @ k.transpose(2, 3)).softmax(-1) @ v
        return net.out(heads.transpose(1, 2).reshape(1, -1, 8))

    return Net(forward, qkv=nn.Linear(8, 24), out=nn.Linear(8, 8))


def upscaler():
    layers = nn.Conv2d(3, 12, 3), nn.PixelShuffle(2), nn.PReLU(3), nn.Conv2d(3, 2, 1)
    layers[2].weight.data = torch.tensor([0.1, 0.5, -0.3])
    return nn.Sequential(*layers).eval().requires_grad_(False)


def pooler():
    def forward(net, x):
        y = functional.max_pool2d(net.conv(x), 2).permute(0, 2, 3, 1)
        y = functional.pad(functional.leaky_relu(y * net.scale), [0, 0, 1, 0, 0, 2], value=0.5)
        return y[:, 1:].clamp(-0.2, 0.6)

    return Net(forward, conv=nn.Conv2d(3, 4, 1), scale=nn.Parameter(torch.randn(4, 1, 4)))


def saved(stock, ours):
    before, after = overhead.totals(stock.bytes, ours.bytes)
    return before - after


def test_permutes_cancel_against_the_delegates_transposes():
    stock, ours = compare(mixer().half(), draw(2, 5, 7, 8, dtype=torch.half), tolerance=0)
    assert stock.bytes["permute"] > 0 == ours.bytes["permute"]


def test_partitions_join_once_a_split_is_sliced():
    inputs = draw(1, 6, 6, 6)
    stock, ours = compare(xnnpack.quantize(shuffler(), inputs), inputs, tolerance=0)
    assert stock.partitions > 1 == ours.partitions
    assert saved(stock, ours) > 0


def test_attention_moves_codes_instead_of_floats():
    inputs = draw(1, 6, 8)
    stock, ours = compare(xnnpack.quantize(attention(), inputs), inputs)
    assert ours.bytes["permute"] < stock.bytes["permute"] / 2


def test_a_large_linear_without_a_bias_stays_one():
    reports = []
    program = export(nn.Linear(384, 384, bias=False), (torch.zeros(1, 1500, 384),))
    to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()], reports=reports)
    assert [set(report.after) for report in reports] == [{"linear"}] * 2


def test_layouts_pass_through_pads_slices_and_activations():
    assert saved(*compare(pooler(), draw(1, 3, 8, 8))) > 0


def test_dynamic_quantization_stays_in_one_piece():
    def forward(net, x):
        return net.linear(x.transpose(0, 1).relu().transpose(0, 1)).transpose(0, 2).neg().mT

    inputs = draw(3, 5, 8)
    model = xnnpack.quantize(Net(forward, linear=nn.Linear(8, 6)), inputs, is_dynamic=True)
    stock, ours = compare(model, inputs, tolerance=0)
    assert ours.bytes["permute"] < stock.bytes["permute"]


def test_dynamic_shapes_are_optimized_before_partitioning():
    model = Net(lambda net, x: net.linear(x.permute(2, 0, 1).relu().permute(1, 2, 0)))
    model.linear = nn.Linear(8, 4)
    inputs = [(torch.randn(batch, 3, 8),) for batch in (9, 9, 2, 5)]
    shapes = {"inputs": ({0: Dim("batch", min=2, max=9)},)}
    stock, ours = compare(model, inputs, dynamic_shapes=shapes)
    assert stock.bytes["permute"] > 0 == ours.bytes["permute"]


def test_channels_last_arguments_keep_their_order():
    inputs = [(x.to(memory_format=torch.channels_last),) for (x,) in draw(1, 3, 6, 7)]
    model = upscaler()
    assert_same_outputs(model, Lowered.of(lower(export(model, inputs[0]))).run, inputs, TOLERANCE)


def test_a_cache_is_written_between_runs():
    def forward(net, x):
        net.cache.copy_(torch.cat([net.cache[:, 1:], net.key(x)], 1))
        return (x @ net.cache.transpose(1, 2)).transpose(1, 2).sigmoid().transpose(1, 2)

    model = Net(forward, key=nn.Linear(8, 8), cache=nn.Buffer(torch.zeros(2, 2, 8)))
    program, inputs = export(model, draw(2, 1, 8)[0]), draw(2, 1, 8)
    ours = Lowered.of(lower(program))
    for each in (model, ours.run):  # The runtime does not initialize a buffer.
        each(*inputs[0]), each(*inputs[1])
    assert_same_outputs(model, ours.run, inputs, TOLERANCE)


def test_outputs_that_turn_out_equal_stay_apart():
    def forward(net, x):
        y = net.conv(x.permute(0, 3, 1, 2))
        return y.permute(0, 2, 3, 1), y.flatten(2).mT.reshape(1, 4, 5, 3), y

    model, inputs = Net(forward, conv=nn.Conv2d(2, 3, 1)), draw(1, 4, 5, 2)
    assert_same_outputs(model, Lowered.of(lower(export(model, inputs[0]))).run, inputs, TOLERANCE)


def test_a_softmax_that_comes_to_follow_a_convolution_keeps_its_axis():
    def forward(net, x):
        return net.conv(x).view(1, 16, 4).softmax(-1).view(1, 4, 4, 4)

    model, inputs = Net(forward, conv=nn.Conv2d(3, 4, 1)), draw(1, 3, 4, 4)
    step = EGraphPass("xnnpack")
    edge = exir.to_edge_transform_and_lower(
        export(model, inputs[0]), [step], [XnnpackPartitioner()]
    )
    assert step.reports[0].cost_after < step.reports[0].cost_before
    assert_same_outputs(model, Lowered.of(edge).run, inputs, TOLERANCE)


def quantize(x, scale):
    return torch.ops.quantized_decomposed.quantize_per_tensor(x, scale, 3, -128, 127, torch.int8)


def dequantize(x, scale):
    return torch.ops.quantized_decomposed.dequantize_per_tensor(x, scale, 3, -128, 127, torch.int8)


def test_float_arithmetic_does_not_become_an_integer_kernel():
    def forward(_, x, y):
        def operands():
            return (dequantize(each, scale).mT for each, scale in ((x, 0.03), (y, 0.07)))

        results = torch.add(*operands()), torch.mul(*operands()), torch.cat([*operands()])
        return [quantize(each.mT, 0.06) for each in results]

    codes = torch.arange(-128, 128, dtype=torch.int8).expand(256, 256)
    pair = codes.contiguous(), codes.T.contiguous()
    stock, ours = compare(Net(forward), [pair, pair[::-1]])
    assert ours.bytes["permute"] < stock.bytes["permute"]


@pytest.mark.parametrize("batch", [(3,), (2, 3)], ids=["next to it", "a view apart"])
def test_a_product_takes_in_a_dequantize_as_in_the_stock_lowering(batch):
    ops, grid = torch.ops.quantized_decomposed, (0.03, 0, -128, 127, torch.int8)

    def forward(_, x, codes):
        # After a view XNNPACK knows the shape, and drops a further view that keeps it.
        viewed = ops.dequantize_per_tensor(codes, *grid).view(*batch, 32, 16)
        scaled = ops.dequantize_per_tensor(ops.quantize_per_tensor(viewed, *grid), *grid)
        x = x.mT.neg().mT
        return x @ scaled if x.ndim == 4 else torch.bmm(x, scaled)

    codes = torch.randint(-128, 128, (*batch, 512), dtype=torch.int8)
    inputs = [(x, codes) for (x,) in draw(*batch, 8, 32)]
    stock, ours = compare(Net(forward), inputs, tolerance=0)
    assert ours.bytes["permute"] < stock.bytes["permute"]


def test_nothing_is_written_for_the_delegate_that_the_given_partitioner_leaves():
    model = Net(lambda _, x: x.permute(1, 0, 2).neg().permute(2, 1, 0).select(0, 1))
    only = {"configs": [configs.NegConfig, configs.PermuteConfig]}
    edge = lower(export(model, draw(4, 5, 6)[0]), **only)
    assert xnnpack_overhead.outside_operators(edge.exported_program()) == {"aten::select_copy": 1}


def test_weights_in_a_file_of_their_own_stay_there(tmp_path):
    model, inputs = mixer(), draw(1, 5, 7, 8)
    module = export(model, inputs[0]).module()
    delegate_external_constants_pass_unlifted(module, lambda _: "weights")
    edge = lower(export(module, inputs[0]))
    assert xnnpack_overhead.count(edge.exported_program())["permute"] == 0
    final = edge.to_executorch()
    assert model.mix.weight.numpy().tobytes() not in final.buffer
    final.write_tensor_data_to_file(tmp_path)
    (tmp_path / "model.pte").write_bytes(final.buffer)
    loaded = portable_lib._load_for_executorch(
        str(tmp_path / "model.pte"), str(tmp_path / "weights.ptd")
    )
    assert_same_outputs(model, lambda *each: loaded.forward(each), inputs, TOLERANCE)


def test_each_method_is_lowered_for_its_own_partitioner():
    model, inputs, reports = mixer(), draw(1, 5, 7, 8), []
    names = "delegated", "plain"
    final = to_edge_transform_and_lower(
        {name: export(model, inputs[0]) for name in names},
        partitioner={"delegated": [XnnpackPartitioner()]},
        reports=reports,
    ).to_executorch()
    assert sorted(report.backend for report in reports) == ["portable", "xnnpack", "xnnpack"]
    for name in names:
        assert_same_outputs(model, Executable(final.buffer, name), inputs, TOLERANCE)


def test_another_schema_gets_a_warning_and_stock_delegates(monkeypatch):
    monkeypatch.setitem(hook._FIELDS, "XNNCopy", "input_id output_id")
    with pytest.warns(UserWarning, match="this ExecuTorch has another XNNCopy"):
        edge = lower(export(mixer(), draw(1, 5, 7, 8)[0]))
    assert xnnpack_overhead.count(edge.exported_program())["permute"] > 0


def test_executorch_is_restored_after_an_error():
    def fail(_):
        raise KeyError("a pass of the caller's")

    def hooked():
        return (
            xnnpack_preprocess.serialize_xnnpack_binary,
            xnnpack_preprocess.XnnpackBackend.preprocess,
        )

    before = hooked()
    with pytest.raises(Exception, match="fail"):
        program = export(nn.ReLU(), draw(2)[0])
        to_edge_transform_and_lower(program, [fail], [XnnpackPartitioner()])
    assert hooked() == before
