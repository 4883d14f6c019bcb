"""Inputs and outputs in the caller's layout and type, by every way in."""

import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from torch import nn

import tautomer
from bench.lowering.xnnpack import quantize
from tautomer.executorch import _runtime, to_edge_transform_and_lower

BUILD = Path(os.environ.get("TAUTOMER_BUILD_DIR", Path(__file__).parents[3] / "build/dev"))
X = torch.randn(2, 3, 6, 8, generator=torch.Generator().manual_seed(0))
BATCH = ({0: torch.export.Dim("batch", max=8)},)


def command(*arguments):
    return subprocess.run(
        [BUILD / "bin/optimize-egraph", *arguments], capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module")
def programs():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 5, 1)).eval()
    return {
        "float": torch.export.export(model, (X,), dynamic_shapes=BATCH),
        "int8": torch.export.export(quantize(model, [(X,)]), (X,)),
    }


def in_form(x, words, port):
    x = x.permute(0, 2, 3, 1).contiguous() if "nhwc" in words else x
    if "int8" not in words:
        return x
    scale, zero_point = port["scale"], port["zero_point"]
    return (torch.round(x * (1 / scale)) + zero_point).clamp(-128, 127).to(torch.int8)


def by_function(program, words, _):
    forms = {"inputs_as": {"input": words}, "outputs_as": {0: words}}
    result = tautomer.optimize(program, "xnnpack", verify=True, **forms)
    torch.export.save(result.program, file := io.BytesIO())
    return torch.export.load(file).module(), result.report.inputs[0], result.report.outputs[0]


def by_lowering(program, words, _):
    reports, forms = [], {"inputs_as": {"input": words}, "outputs_as": {0: words}}
    edge = to_edge_transform_and_lower(
        program, partitioner=[XnnpackPartitioner()], reports=reports, verify=True, **forms
    )
    method = _runtime.Executable(edge.to_executorch().buffer)
    return lambda x: method(x)[0], reports[0].inputs[0], reports[0].outputs[0]


def by_command(program, words, folder):
    torch.export.save(program, path := folder / "model.pt2")
    forms = "--input-as", f"input={words}", "--output-as", f"0={words}"
    run = command(path, "-o", path, "-b", "xnnpack", "--verify", "--report", "-", *forms)
    assert run.returncode == 0, run.stderr
    assert "Input: `input` " in run.stderr
    report = json.loads(run.stdout)
    ports = (tautomer.Port(**report[side][0]) for side in ("inputs", "outputs"))
    return torch.export.load(path).module(), *ports


@pytest.mark.parametrize("way", [by_function, by_lowering, by_command])
@pytest.mark.parametrize(
    ("precision", "words"),
    [("float", "nhwc"), ("int8", "nhwc"), ("int8", "int8"), ("int8", "nhwc,int8")],
)
def test_a_program_gives_the_same_answers_in_the_new_form(
    programs, way, precision, words, tmp_path
):
    program = programs[precision]
    run, first, last = way(program, words, tmp_path)
    x = X if precision == "int8" else torch.cat([X, -X[:1]])
    expected = in_form(program.module()(x), words, vars(last))
    # An integer kernel may be one step from PyTorch's floats.
    step = 1e-5 if precision == "float" else 1 if "int8" in words else 0.02
    torch.testing.assert_close(run(in_form(x, words, vars(first))), expected, rtol=0, atol=step)
    assert first.type.startswith("i8" if "int8" in words else "f32")


def test_the_report_says_what_a_form_would_save(programs):
    report = tautomer.optimize(programs["int8"], "xnnpack").report
    assert all(x.nhwc_saves > 0 and x.codes_save > 0 for x in (*report.inputs, *report.outputs))
    assert "The input `input` as nhwc would save" in report.explanation


@pytest.mark.parametrize(
    ("precision", "name", "words", "message"),
    [
        ("float", "image", "nhwc", "there is none; the names are input"),
        ("float", "input", "int8", "no f32 tensor that the model first quantizes"),
        ("int8", "input", "uint8", "codes are .*i.*8, not uint8"),
        ("int8", "input", "nchw", "unknown word `nchw`"),
    ],
)
def test_a_form_that_cannot_be_had_is_named(programs, precision, name, words, message, tmp_path):
    with pytest.raises(tautomer.Error, match=message) as raised:
        tautomer.optimize(programs[precision], inputs_as={name: words})
    torch.export.save(programs[precision], path := tmp_path / "model.pt2")
    run = command(path, "--input-as", f"{name}={words}")
    assert run.returncode == 1
    assert str(raised.value)[:60] in run.stderr


def test_an_onnx_model_loses_its_conversions():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        g (float[n, 3, 2, 4] x) => (float[n, 2, 4, 3] y)
        <float s = {0.5}, uint8 z = {7}> {
            q = QuantizeLinear(x, s, z)
            d = DequantizeLinear(q, s, z)
            t = Transpose<perm = [0, 2, 3, 1]>(d)
            y = Sigmoid(t)
        }""")
    result = tautomer.optimize(model, "onnxruntime", inputs_as={"x": " NHWC, uint8"}, verify=True)
    onnx.checker.check_model(result.program, full_check=True)
    assert [node.op_type for node in result.program.graph.node] == ["DequantizeLinear", "Sigmoid"]
    assert (result.report.inputs[0].scale, result.report.inputs[0].zero_point) == (0.5, 7)
    codes = np.arange(48, dtype=np.uint8).reshape(2, 2, 4, 3)
    session = onnxruntime.InferenceSession(result.program.SerializeToString())
    expected = 1 / (1 + np.exp(-0.5 * (codes - 7.0)))
    np.testing.assert_allclose(session.run(None, {"x": codes})[0], expected, atol=1e-6)


def test_a_text_graph_keeps_its_names(tmp_path):
    (path := tmp_path / "graph.tg").write_text("""
        input x: f32[1, 3, 2, 4]
        q: i8 = quantize(x, scale=0.5)
        y: f32 = dequantize(q, scale=0.25)
        output y""")
    run = command(path, "-o", "-", "--input-as", "x=nhwc", "--output-as", "y=nhwc,int8", "--verify")
    assert run.stdout.splitlines()[1:] == [
        "input x: f32[1, 2, 4, 3]",
        "y: i8[1, 2, 4, 3] = quantize(x, scale=0.5)",
        "output y",
    ]
