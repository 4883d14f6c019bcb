"""Dynamic lengths, caches and weights that are quantized in blocks, lowered and run on XNNPACK."""

import copy
from collections import Counter

import pytest
import torch
import transformers
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.passes import MemoryPlanningPass
from executorch.extension.pybindings import portable_lib
from torch import nn, randn
from torch.export import Dim, export
from torch.nn import functional as F
from ways_in import Net

import tautomer
import tautomer.executorch
from examples import generate
from tautomer.executorch._runtime import Executable

pytestmark = pytest.mark.filterwarnings("error:.* as it is")


def lower(program, **options):
    """Returns the .pte, the operators that the runtime calls, and the reports."""
    reports = []
    lowered = tautomer.executorch.to_edge_transform_and_lower(
        program, partitioner=[XnnpackPartitioner()], reports=reports, **options
    ).to_executorch()
    calls = (node for node in lowered.exported_program().graph.nodes if node.op == "call_function")
    return (
        lowered.buffer,
        Counter(node.target.__name__.removeprefix("aten.").split(".")[0] for node in calls),
        reports,
    )


def dynamic(model, *inputs, axis=1, most=64):
    length = Dim("length", max=most)
    shapes = torch.export.ShapesCollection()
    for each in inputs:
        shapes[each] = {axis: length}
    return export(model, inputs, dynamic_shapes=shapes)


def assert_right(model, pte, calls, tolerance=1e-5):
    executable = Executable(pte)
    for inputs in calls:
        torch.testing.assert_close(
            executable(*inputs)[0], model(*inputs), atol=tolerance, rtol=tolerance
        )


def masked_attention():
    def body(m, x, mask):
        heads = m.fc(x).view(2, -1, 2, 8).transpose(1, 2)
        mixed = F.scaled_dot_product_attention(heads, heads, heads, mask[:, None, None])
        return m.out(mixed.transpose(1, 2).flatten(2))

    return Net(body, fc=nn.Linear(16, 16), out=nn.Linear(16, 16))


def masked(length, dtype=torch.float32):
    """The second sequence is masked whole."""
    return randn(2, length, 16, dtype=dtype), torch.stack(
        [torch.arange(length) < 3, torch.zeros(length) > 0]
    )


def test_attention_has_no_guard_over_its_scores_at_any_length():
    model = masked_attention()
    pte, calls, reports = lower(dynamic(model, *masked(16)))
    assert not calls["any"]
    assert len(reports) == 1 + calls["executorch_call_delegate"]
    assert_right(model, pte, map(masked, (1, 64, 2, 17)))


def test_rows_of_extreme_scores_give_what_pytorch_gives_at_any_length():
    model = Net(lambda _, scores: torch.ops.aten._safe_softmax(scores, -1))
    pte, calls, _ = lower(dynamic(model, randn(1, 16, 64, 40), axis=3))
    assert not calls["any"]
    least, inf = torch.finfo().min, torch.inf
    rows = [[-inf, -inf], [least, -inf], [least, least], [1, -inf], [inf, 0], [-inf, torch.nan]]
    for length in 2, 64:
        scores = torch.full((1, 16, 64, length), -inf)
        scores[0, 0, : len(rows), -2:] = torch.tensor(rows)
        torch.testing.assert_close(Executable(pte)(scores)[0], model(scores), equal_nan=True)


def test_half_precision_gains_from_the_exact_rules():
    model = masked_attention().half()
    pte, calls, reports = lower(dynamic(model, *masked(16, torch.half)))
    assert not calls["expand_copy"]
    assert reports[0].cost_after < reports[0].cost_before
    assert_right(model, pte, (masked(n, torch.half) for n in (1, 64)), tolerance=1e-2)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_delegate_with_a_dynamic_size_loses_its_transposes(axis):
    def body(m, x):
        y = m.first(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return m.second(m.fc(y).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def image(size):
        return (randn([size if i == axis else n for i, n in enumerate((2, 6, 8, 4))]),)

    convs = {"first": nn.Conv2d(4, 8, 1), "second": nn.Conv2d(8, 4, 3, padding=1)}
    model = Net(body, fc=nn.Linear(8, 8), **convs)
    pte, _, (_, inside) = lower(dynamic(model, *image(5), axis=axis, most=15))
    assert "permute" in inside.before
    assert "permute" not in inside.after
    assert_right(model, pte, map(image, (1, 15, 7)))


def test_sizes_that_are_sums_and_quotients():
    def body(m, past, new):
        joined = F.pad(torch.cat([past, new], 2), (2, 0))
        return m.fc(m.conv(joined).relu().transpose(1, 2)).softmax(-1)

    model = Net(body, conv=nn.Conv1d(4, 8, 3, 2), fc=nn.Linear(8, 4))
    shapes = torch.export.ShapesCollection()
    past, new = randn(1, 4, 9), randn(1, 4, 5)
    shapes[past] = shapes[new] = {2: Dim.AUTO(max=40)}
    pte, _, _ = lower(export(model, (past, new), dynamic_shapes=shapes))
    assert_right(
        model, pte, ((randn(1, 4, a), randn(1, 4, b)) for a, b in ((2, 2), (40, 40), (7, 2)))
    )


@pytest.mark.parametrize("last", [-1, slice(-1, None)])
def test_only_the_last_token_goes_through_a_tied_output_layer(last):
    def body(m, tokens):
        weight = m.embedding.weight
        return (m.fc(m.embedding(tokens)).tanh() @ weight.to(torch.float32).T)[:, last]

    model = Net(body, embedding=nn.Embedding(2000, 16), fc=nn.Linear(16, 16))
    pte, calls, reports = lower(dynamic(model, torch.arange(20)[None]))
    assert not calls["mm"]
    assert reports[0].cost_after < reports[0].cost_before / 4
    assert_right(model, pte, ((torch.arange(n)[None],) for n in (1, 64, 5)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_tied_weight_is_delegated_and_stored_once(dtype, tmp_path):
    def body(m, tokens):
        x = m.places(tokens % 8) + m.words(tokens)
        return F.linear(x.cumsum(1).tanh(), m.words.weight)

    model = Net(body, places=nn.Embedding(8, 16), words=nn.Embedding(2000, 16)).to(dtype)
    pte, calls, _ = lower(dynamic(model, torch.arange(20)[None]))
    assert calls["embedding"] == 2 and not calls["mm"]
    assert pte.count(model.words.weight.detach().numpy().tobytes()) == 1
    tokens = torch.tensor([[0, 1999, 13]])
    assert_right(model, pte, [(tokens,)], 1e-5 if dtype == torch.float32 else 2e-2)
    (path := tmp_path / "tied.pte").write_bytes(pte)
    from_file = portable_lib._load_for_executorch(str(path)).forward([tokens])[0]
    assert torch.equal(from_file, Executable(pte)(tokens)[0])


def test_costs_use_the_range_or_the_typical_size():
    program = dynamic(nn.Linear(64, 64), randn(1, 2, 64), most=4096)
    costs = [
        tautomer.optimize(program, "xnnpack", sizes=sizes).report.cost_before
        for sizes in ({"input.1": 2}, None, {"input.1": 4096})
    ]
    assert 5 * costs[0] < costs[1] < costs[2] / 5
    with pytest.raises(ValueError, match=r"no dynamic size 'length'; they are input\.1"):
        lower(program, sizes={"length": 8})


class Cache(nn.Module):
    def __init__(self, reads_old):
        super().__init__()
        self.reads_old = reads_old
        self.state = nn.Buffer(torch.zeros(2, 8, 4))

    def forward(self, x, positions):
        old = self.state.clone()
        self.state[:, positions] = x
        return self.state * 2 - old if self.reads_old else self.state * 2


@pytest.mark.parametrize("reads_old", [False, True])
def test_a_cache_is_updated_in_place_unless_its_old_value_is_read(reads_old):
    model = Cache(reads_old)
    pte, calls, _ = lower(export(copy.deepcopy(model), (randn(2, 2, 4), torch.arange(2))))
    assert bool(calls["index_put_"]) != reads_old
    assert bool(calls["copy_"]) == reads_old
    executable = Executable(pte)
    steps = [torch.tensor(pair) for pair in ((0, 1), (2, 3), (4, 5), (6, 7), (-1, 2), (5, -8))]
    outputs = [(executable(x, at)[0], model(x, at)) for at in steps for x in [randn(2, 2, 4)]]
    for got, want in outputs[4:]:  # A buffer's first contents are not defined.
        torch.testing.assert_close(got, want)


def test_a_quantized_decoder_gives_the_stock_tokens_and_copies_no_cache():
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "vocab_size": 512}
    config = transformers.LlamaConfig(
        num_attention_heads=4, num_key_value_heads=2, initializer_range=0.3, **sizes
    )
    model = transformers.LlamaForCausalLM(config)
    generate.quantize(model)
    program, reports = generate.export(model, cache=256), []
    stock = generate.to_pte(program, exir.to_edge_transform_and_lower)
    ours = generate.to_pte(
        program,
        lambda *a, **k: tautomer.executorch.to_edge_transform_and_lower(*a, reports=reports, **k),
    )
    expected, tokens = (
        list(generate.generate(Executable(p), [5, 6, 7], 12)) for p in (stock, ours)
    )
    assert tokens == expected
    assert len(set(tokens)) > 4
    cache_bytes = 2 * 256 * 16 * 4
    assert max(node.bytes for each in reports[1:] for node in each.remaining) < cache_bytes
    before = reports[0].before
    assert before["dequantize_dynamic"].cost < before["linear"].cost


def test_methods_share_a_cache_that_each_updates_in_place():
    model = Cache(reads_old=False)
    methods = {
        name: export(copy.deepcopy(model), (randn(2, count, 4), torch.arange(count)))
        for name, count in (("prefill", 8), ("decode", 1))
    }
    config = exir.ExecutorchBackendConfig(
        memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=True),
        emit_mutable_buffer_names=True,
    )
    lowered = tautomer.executorch.to_edge_transform_and_lower(
        methods, partitioner=[XnnpackPartitioner()]
    )
    pte = lowered.to_executorch(config).buffer
    program = portable_lib._load_program_from_buffer(pte)
    loaded = {name: program.load_method(name) for name in methods}
    for name, positions in (("prefill", range(8)), ("decode", [3]), ("decode", [5])):
        inputs = randn(2, len(positions), 4), torch.tensor(positions)
        torch.testing.assert_close(loaded[name](inputs)[0], model(*inputs))
