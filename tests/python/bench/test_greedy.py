"""The greedy baseline: each pass does its job, and every result equals its input bit for bit."""

import os
from pathlib import Path

import pytest

from bench.optimizer import program, shapes

BUILD = Path(__file__).parents[3] / os.environ.get("TAUTOMER_BUILD_DIR", "build/dev")
PROGRAM = BUILD / "bin/optimizer_benchmark"
ELEMENTS = 8 * 16 * 32
X = "input x: f32[8,16,32];"
CODES = "input x: i8[8,16,32];"

# By name: the graph, and the overhead bytes per element that one run of the passes leaves.
CASES = {
    "fuse_permutes": (X + "a = permute(x, dims=[1,0,2]); y = permute(a, dims=[0,2,1])", 4),
    "around_elementwise": (
        X + "input z: f32[8,16,32]; a = permute(x, dims=[2,0,1]); b = permute(z, dims=[2,0,1]);"
        "c = add(a, b); d = relu(c); e = mul(c, d); y = permute(e, dims=[1,2,0])",
        0,
    ),
    "below_a_view": (
        X + "a = permute(x, dims=[2,0,1]); v: [32,128] = view(a); r = relu(v);"
        "y = permute(r, dims=[1,0])",
        0,
    ),
    "bmm_to_matmul": (
        "input a: f32[1,4,16,32]; input b: f32[2,4,32,32]; e: [2,4,16,32] = expand(a);"
        "u: [8,16,32] = view(e); v: [8,32,32] = view(b); m = bmm(u, v); y: [2,4,16,32] = view(m)",
        0,
    ),
    "hoist_quantize": (X + "a = permute(x, dims=[2,0,1]); y: i8 = quantize(a, scale=0.1)", 1 + 1),
    "sink_dequantize": (
        CODES + "a: f32 = dequantize(x, scale=0.1); y = permute(a, dims=[2,0,1])",
        1 + 4,
    ),
    "fuse_requantize": (
        CODES + "a: f32 = dequantize(x, scale=0.1); y: i8 = quantize(a, scale=0.3)",
        1,
    ),
    "common_subexpressions": (
        X + "a = permute(x, dims=[2,0,1]); b = permute(x, dims=[2,0,1]); y = maximum(a, b)",
        4,
    ),
    "a_permute_that_is_needed": (
        X + "input z: f32[16,8,32]; a = permute(x, dims=[1,0,2]); y = add(a, z)",
        4,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_pass(name, tmp_path):
    text, left = CASES[name]
    graph = tmp_path / "graph.tg"
    graph.write_text(f"stage inside_backend; {text}; output y")
    (result,) = program.run(PROGRAM, graph, "qnn/once", verify=True)
    assert result.overhead_bytes == left * ELEMENTS


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_more_effort_never_costs_more(shape, tmp_path):
    graph = shapes.write(shapes.SHAPES[shape], 30, tmp_path)
    results = program.run(PROGRAM, graph, "portable/.*", verify=True)
    cost = {result.method: result.cost for result in results}
    assert results[0].input_cost >= cost["once"] >= cost["fixed_point"] >= cost["best_order"]
    assert cost["exact"] <= cost["best_order"] * (1 + 1e-9)
    assert cost["exact"] < results[0].input_cost


def test_an_error_reaches_the_caller(tmp_path):
    with pytest.raises(program.Failure, match=r"missing\.tg"):
        program.run(PROGRAM, tmp_path / "missing.tg", ".*")
