"""The Qualcomm back end's real quantizer, passes and op builders, with a stand-in for the SDK."""

import copy

import pytest
import torch
from torch import nn

from bench.lowering import overhead
from bench.lowering.harness import assert_same_outputs
from bench.lowering.qnn import emulator, pipeline, sdk
from tautomer.executorch import to_edge_transform_and_lower, to_edge_transform_and_lower_to_qnn
from tautomer.executorch._qnn import hook

pytestmark = pytest.mark.filterwarnings("error:Tautomer leaves")

INPUTS = [(torch.randn(1, 8, 4, 6, generator=torch.Generator().manual_seed(s)),) for s in range(3)]


class Block(nn.Module):
    """Its own permutes undo those that the back end puts around the convolutions."""

    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(8, 8, 1)
        self.norm = nn.LayerNorm(8)
        self.gain = nn.Parameter(torch.rand(8, 1, 1) + 0.5)
        self.second = nn.Conv2d(8, 8, 1)

    def forward(self, x):
        x = self.first(x)
        return self.second(x + self.gain * self.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2))


class Attention(nn.Module):
    """Has outputs that are computed in another order than they are returned."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(8, 12, 1)

    def forward(self, x):
        tokens = self.conv(x).flatten(2).transpose(1, 2)
        query, key, value = tokens.split(4, dim=2)
        scores = (query @ key.transpose(1, 2)).softmax(-1)
        return torch.cat([scores @ value, -query], 2).transpose(1, 2).mean(2), scores


class Shuffle(nn.Module):
    """The shuffle goes when the cat interleaves its operands."""

    def __init__(self):
        super().__init__()
        self.left, self.right, self.last = (
            nn.Conv2d(8, 4, 1),
            nn.Conv2d(8, 4, 1),
            nn.Conv2d(8, 2, 1),
        )

    def forward(self, x):
        y = torch.cat([self.left(x), self.right(x)], 1).view(1, 2, 4, 4, 6).transpose(1, 2)
        return self.last(nn.functional.pad(y.reshape(1, 8, 4, 6), (1, 0, 0, 2)))


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = Block()
        self.register_buffer("total", torch.zeros(1, 192))

    def forward(self, x):
        self.total.add_(self.block(x).flatten(1))
        return self.total.sigmoid()


def build(kind):
    torch.manual_seed(0)
    return kind().eval()


def lower_both(model, **kwargs):
    reports = []
    ours = pipeline.lower(
        model, INPUTS[0], to_edge_transform_and_lower_to_qnn, reports=reports, **kwargs
    )
    # After ours, so that a hook left behind would show as a lack of gain.
    return pipeline.lower(model, INPUTS[0], **kwargs), ours, reports


def assert_better(stock, ours):
    stock, ours = stock.exported_program(), ours.exported_program()
    assert_same_outputs(emulator.Program(stock), emulator.Program(ours), INPUTS)
    before, after = overhead.totals(pipeline.count(stock), pipeline.count(ours))
    assert after < before
    assert sdk.delegates(ours).keys() == sdk.delegates(stock).keys()
    assert overhead.count(ours) == overhead.count(stock)


def transposes(edge):
    return [op for op in pipeline.delegated(edge.exported_program()) if op.type == "Transpose"]


@pytest.fixture(scope="module")
def block():
    model = pipeline.quantize(build(Block), INPUTS)
    return model, *lower_both(model)


def test_a_caller_with_channels_last_needs_no_transpose(block):
    model, stock, _, _ = block
    reports, forms = [], {"inputs_as": {"x": "nhwc"}, "outputs_as": {0: "nhwc"}}
    entry = to_edge_transform_and_lower_to_qnn
    ours = pipeline.lower(model, INPUTS[0], entry, reports=reports, **forms)
    assert not transposes(ours)
    assert reports[0].inputs[0].type == "f32[1, 4, 6, 8]"

    (y,) = emulator.Program(ours.exported_program())(INPUTS[0][0].permute(0, 2, 3, 1).contiguous())
    (expected,) = emulator.Program(stock.exported_program())(*INPUTS[0])
    torch.testing.assert_close(y.permute(0, 3, 1, 2), expected)


def test_a_caller_with_codes_is_refused(block):
    forms = {"inputs_as": {"x": "uint8"}}
    with pytest.raises(ValueError, match="TagQuantIO"):
        pipeline.lower(block[0], INPUTS[0], to_edge_transform_and_lower_to_qnn, **forms)


def test_only_the_transposes_of_the_input_and_the_output_stay(block):
    _, stock, ours, _ = block
    assert_better(stock, ours)
    assert len(transposes(ours)) == 2


def test_the_emulator_agrees_with_pytorch(block):
    model, stock, _, _ = block
    expected = model(*INPUTS[1])
    (emulated,) = emulator.Program(stock.exported_program())(*INPUTS[1])
    step = (expected.max() - expected.min()).item() / 255
    torch.testing.assert_close(emulated, expected, rtol=0, atol=3 * step)


def test_each_partition_is_reported_and_the_program_serializes(block):
    _, _, ours, (report,) = block
    assert report.backend == "qnn"
    assert report.cost_after < report.cost_before
    assert not report.unsupported
    assert b"QnnBackend" in copy.deepcopy(ours).to_executorch().buffer


def test_attention_in_16_bits_keeps_its_outputs_in_order():
    model = pipeline.quantize(build(Attention), INPUTS, pipeline.QuantDtype.use_16a8w)
    assert_better(*lower_both(model)[:2])


def test_a_channel_shuffle_and_a_pad():
    stock, ours, _ = lower_both(pipeline.quantize(build(Shuffle), INPUTS))
    assert_better(stock, ours)
    assert len(transposes(ours)) == 2


def test_a_partition_with_a_dynamic_size_is_left_out():
    reports = []
    edge = pipeline.lower(
        nn.Sequential(nn.ReLU()),
        INPUTS[0],
        to_edge_transform_and_lower_to_qnn,
        fp16=True,
        dynamic_shapes=({2: torch.export.Dim("height", max=8)},),
        reports=reports,
    )
    assert [op.type for op in pipeline.delegated(edge.exported_program())] == ["Relu"]
    assert not reports


def test_a_mutable_buffer_in_half_precision():
    assert_better(*lower_both(build(Cached), fp16=True)[:2])


def test_several_partitions():
    model = pipeline.quantize(nn.Sequential(build(Block), nn.Tanh(), nn.Conv2d(8, 2, 1)), INPUTS)
    stock, ours, reports = lower_both(model, skip_node_op_set={"aten.tanh.default"})
    assert len(reports) == 2
    assert_better(stock, ours)


def test_a_partitioner_given_to_the_general_entry_point():
    from executorch.backends.qualcomm._passes.qnn_pass_manager import get_qnn_pass_manager_cls
    from executorch.backends.qualcomm.partition.qnn_partitioner import QnnPartitioner
    from executorch.backends.qualcomm.utils.qnn_manager_lifecycle import QnnManagerContext
    from executorch.backends.qualcomm.utils.utils import qnn_edge_config

    model, specs = build(Block), pipeline.compiler_specs(fp16=True)
    passes = get_qnn_pass_manager_cls()()
    program = passes.transform_for_export_pipeline(torch.export.export(model, INPUTS[0]))
    with sdk.mocked(), QnnManagerContext({"forward": specs}):
        ours = to_edge_transform_and_lower(
            program,
            passes.get_to_edge_transform_passes(program),
            partitioner=[QnnPartitioner(specs)],
            compile_config=qnn_edge_config(),
        )
    assert len(transposes(ours)) == 2
    with torch.no_grad():
        assert_same_outputs(model, emulator.Program(ours.exported_program()), INPUTS, 1e-5)


def test_an_unknown_pass_gets_the_stock_lowering_and_a_warning(block, monkeypatch):
    model, stock, _, _ = block
    monkeypatch.setattr(hook, "_KNOWN_PASSES", hook._KNOWN_PASSES - {"FoldQDQ"})
    with pytest.warns(UserWarning, match="unknown pass FoldQDQ"):
        ours = pipeline.lower(model, INPUTS[0], to_edge_transform_and_lower_to_qnn)
    assert pipeline.count(ours.exported_program()) == pipeline.count(stock.exported_program())


def test_builders_that_take_no_new_constants_get_the_stock_lowering(monkeypatch):
    target = "executorch.backends.qualcomm.builders.utils.is_parameter"
    monkeypatch.setattr(target, lambda node, _: node.op == "placeholder")
    with pytest.warns(UserWarning, match="no new constants"):
        assert not hook.is_available()
