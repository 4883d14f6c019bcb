"""`python -m tautomer compare`, and the function behind it."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from torch import nn

import tautomer
import tautomer.executorch
from tautomer.__main__ import main

ROOT = Path(__file__).parents[3]


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(
            sys, "argv", ["tautomer", "compare", "--seconds", "0", *map(str, arguments)]
        )
        return main(), *capsys.readouterr()

    return run


@pytest.fixture
def onnx_file(tmp_path):
    text = """<ir_version: 9, opset_import: ["": 18]> model (float[n, 8] x) => (float[n, 8] y) {
        a = Transpose(x) b = Relu(a) c = Transpose(b) y = Sigmoid(c) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_a_program_is_run_on_its_examples(command, tmp_path):
    model = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.GELU("tanh"))
    torch.export.save(torch.export.export(model, (9 * torch.randn(2, 8),)), tmp_path / "model.pt2")
    status, text, progress = command(tmp_path / "model.pt2")
    assert status == 0  # The stock lowering gets this GELU wrong, and ours agrees with PyTorch.
    assert "Lowering with Tautomer" in progress
    assert "Answers: the same" in text
    assert "layer_norm" in text.partition("Where the time goes")[2]


def test_an_onnx_file_is_run_on_given_inputs(command, onnx_file, tmp_path):
    np.savez(tmp_path / "inputs.npz", x=np.ones((3, 8), np.float32))
    status, text, _ = command(onnx_file, "--inputs", tmp_path / "inputs.npz", "--size", "n=3")
    assert status == 0
    assert ["Nodes", "4", "2"] in [line.split() for line in text.splitlines()]


def test_other_answers_are_a_failure(onnx_file, monkeypatch):
    wrong = onnx.load(onnx_file)
    wrong.graph.node[-1].op_type = "Tanh"
    report = tautomer.optimize(wrong).report
    monkeypatch.setattr(
        "tautomer._compare.onnx.optimize", lambda *_: tautomer.Result(wrong, report)
    )
    comparison = tautomer.compare(onnx_file, seconds=0)
    assert not comparison.same_answers
    assert "DIFFERENT" in str(comparison)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.onnx"], "No such file"),
        (["model.txt"], "expected a .pt2 or an .onnx"),
        (["model.onnx", "--size", "m=3"], "no dynamic size `m`; it has x.0 (n)"),
        (["model.onnx", "--backend", "my.toml"], "my.toml: cannot read: No such file"),
    ],
)
def test_an_error_names_its_cause(command, onnx_file, monkeypatch, arguments, cause):
    monkeypatch.chdir(onnx_file.parent)
    status, _, error = command(*arguments)
    assert status == 2
    assert cause in error


def test_the_lowering_takes_a_profile_and_names_mistakes(tmp_path):
    def lower(program, **options):
        partitioners = [XnnpackPartitioner()]
        tautomer.executorch.to_edge_transform_and_lower(
            program, partitioner=partitioners, **options
        )

    text = (ROOT / "backends/xnnpack/profile.toml").read_text()
    (tmp_path / "my.toml").write_text(text.replace('name = "xnnpack"', 'name = "mine"'))
    program, reports = torch.export.export(nn.Linear(4, 4), (torch.randn(2, 4),)), []
    lower(program, backend=tmp_path / "my.toml", reports=reports)
    assert [report.backend for report in reports] == ["mine", "mine"]
    with pytest.raises(ValueError, match='needs lowering = "xnnpack"'):
        lower(program, backend="portable")
    with pytest.raises(TypeError, match="did you mean 'time_limit'"):
        lower(program, timelimit=1)
    with pytest.raises(TypeError, match=r"cannot lower a Linear; pass torch\.export\.export"):
        lower(nn.Linear(4, 4))
