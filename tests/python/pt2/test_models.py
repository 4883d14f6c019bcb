"""Real architectures keep their results, names, metadata and weights."""

import pytest
import torch
from pt2_support import PROGRAM, UNOPTIMIZED, check_program, randn

from bench import zoo
from bench.lowering import overhead
from bench.pt2 import command, forms


def check_model(name, form):
    program = forms.export(zoo.build(name), zoo.inputs(name), form)
    return program, check_program(program, [zoo.inputs(name, seed=1)])


@pytest.mark.parametrize(
    ("name", "form", "share"),
    [("vit", "aten", 0.7), ("conformer", "core", 0.5), ("convnext", "q8", 0.9)],
)
def test_a_model_gives_the_same_outputs_with_fewer_permutes(name, form, share):
    program, results = check_model(name, form)
    before, after = (overhead.count(p)["permute"] for p in (program, results["portable"]))
    assert after <= share * before


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(4, 4, 1)
        self.gate = torch.nn.PReLU(4)
        self.gain = torch.nn.Parameter(randn(5, 6, 4))
        self.offset = torch.nn.Buffer(randn(4, 1, 1), persistent=False)

    def forward(self, image):
        y = self.gate(self.conv(image)) + self.offset
        return (y.permute(0, 2, 3, 1) * self.gain).permute(0, 3, 1, 2)


def test_names_metadata_and_untouched_weights_survive():
    program = torch.export.export(Block().eval(), (randn(2, 4, 5, 6),))
    for node in program.graph.nodes:
        node.meta["custom"] = {"was": node.name}
    results = check_program(program)

    def nodes(program):
        keys = ("custom", "stack_trace", "torch_fn")
        calls = (node for node in program.graph.nodes if node.op == "call_function")
        return {node.name: (node.target, *map(node.meta.get, keys)) for node in calls}

    assert nodes(results[UNOPTIMIZED]) == nodes(program)
    assert results[UNOPTIMIZED].graph_signature == program.graph_signature

    optimized = results["portable"]
    for name in ("conv2d", "add"):
        assert nodes(optimized)[name] == nodes(program)[name]
    assert all(custom and trace for _, custom, trace, _ in nodes(optimized).values())
    assert optimized.graph_signature.user_outputs == program.graph_signature.user_outputs
    assert optimized.graph_signature.non_persistent_buffers == ("offset",)
    untouched = {name: tensor for name, tensor in program.state_dict.items() if name != "gain"}
    torch.testing.assert_close(optimized.state_dict, untouched, rtol=0, atol=0)
    assert isinstance(optimized.state_dict["conv.weight"], torch.nn.Parameter)
    torch.testing.assert_close(optimized.example_inputs, program.example_inputs)


def test_the_result_can_be_decomposed_and_saved_again(tmp_path):
    model, image = Block().eval(), randn(2, 4, 5, 6)
    source, result = tmp_path / "in.pt2", tmp_path / "out.pt2"
    torch.export.save(torch.export.export(model, (image,)), source, extra_files={"note": "kept"})
    command.optimize(PROGRAM, source, result)
    extra_files = {"note": ""}
    optimized = torch.export.load(result, extra_files=extra_files)
    assert extra_files == {"note": "kept"}
    optimized.validate()
    torch.export.save(optimized.run_decompositions(), source)
    torch.testing.assert_close(torch.export.load(source).module()(image), model(image))
