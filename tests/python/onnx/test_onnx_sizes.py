"""Sums, quotients and minima of sizes, what a model implies of them, and pinned inputs."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx_checks import BUILD, assert_same, check, operators, optimize, parse, random_feed

import tautomer
from bench.onnx import runtime

PROGRAM = BUILD / "bin/optimize-egraph"
i64 = np.int64
NUMBERS = {f"n{i}": i64([i]) for i in range(4)} | {"back": i64([-1]), "end": i64([2**63 - 1])}


def check_sizes(model, *sizes):
    result = optimize(model)
    assert_same(model, result, *(random_feed(model, **each) for each in sizes))
    return operators(result)


@pytest.mark.parametrize(
    "body",
    [
        "u = Slice(t, n1, end, n1)",
        "u = Slice(t, n0, back, n1, n2)",
        "u = Slice(t, back, first, n1, back)",
        "h = Div(n, n2)  u = Slice(t, h, n, n1)",
        "h = Div(n, n2)  r = Sub(n, h)  p = Concat<axis=0>(h, r)  a, u = Split<axis=1>(t, p)",
        "a, u = Split<axis=1, num_outputs=2>(t)",
        "a = Slice(t, n0, n1, n1)  u = Concat<axis=1>(t, a)",
        "u = Pad(t, around)",
        "p = Concat<axis=0>(n0, n, n0, n0, n1, n0)  u = Pad(t, p)",
        "p = Slice(table, n0, n, n1)  u = Add(t, p)",
        "z = ConstantOfShape(s)  u = Max(t, z)",
    ],
)
def test_a_symbolic_axis_is_no_barrier(body):
    model = parse(
        f"""(float[b,16,n] x) => (float[b,16,m] y) {{
          t = Transpose<perm=[0,2,1]>(x)  s = Shape(t)  n = Gather(s, n1)  {body}
          y = Transpose<perm=[0,2,1]>(u) }}""",
        first=i64([-(2**63)]),
        around=i64([0, 1, 0, 0, 2, 0]),
        table=(1, 12, 16),
        **NUMBERS,
    )
    lengths = (7, 2, 4) if "num_outputs" in body else (7, 1, 2)
    assert "Transpose" not in check_sizes(model, *({"b": 2, "n": n} for n in lengths))


@pytest.mark.parametrize(("opset", "gathers"), [(14, 1), (15, 0)])
def test_an_extent_is_read_in_as_few_nodes_as_the_opset_allows(opset, gathers):
    text = """(float[b,4,n] x) => (float[1,m] y) {
      s = Shape(x)  n = Slice(s, n2, n3)  y = Slice(table, n0, n, n1) }"""
    left = check_sizes(parse(text, opset, table=(1, 9), **NUMBERS), {"b": 2, "n": 5})
    assert (left["Shape"], left["Gather"], left["Slice"]) == (1, gathers, 1)


def test_a_table_that_runs_out_may_still_broadcast():
    model = parse(
        """(float[n] x, float[past] cache) => (float[m] y, int64[1] s) {
          n = Shape(x)  p = Shape(cache)  e = Add(p, n)  r = Slice(table, p, e)  y = Add(x, r)
          s = Shape(r) }""",
        table=(4,),
    )
    check_sizes(model, {"n": 2, "past": 1}, {"n": 3, "past": 3}, {"n": 1, "past": 4})


def test_the_shift_of_relative_attention():
    """Rows of 2n are padded and read again as n + 1 rows of 2n - 1."""
    model = parse(
        """(float[n,n] x) => (float[a,b] y) {
          n = Shape<end=1>(x)  less = Sub(n, n1)  w = Concat<axis=1>(x, x)  flat = Reshape(w, back)
          p = Concat<axis=0>(n0, less)  padded = Pad(flat, p)  rows = Add(n, n1)
          columns = Add(n, less)  to = Concat<axis=0>(rows, columns)  r = Reshape(padded, to)
          t = Transpose(r)  c = Slice(t, n0, n, n1)  y = Transpose(c) }""",
        **NUMBERS,
    )
    assert "Transpose" not in check_sizes(model, {"n": 5}, {"n": 1}, {"n": 2})


def test_one_count_for_two_searches_of_one_mask():
    model = parse(
        """(float[4,8] x, float[4,8] z) => (float[k] y) {
          m = Greater(x, z)  i = NonZero(m)  j = NonZero(m)  ti = Transpose(i)  tj = Transpose(j)
          a = GatherND(x, ti)  b = GatherND(z, tj)  s = Shape(a)  c = Expand(b, s)
          y = Sub(a, c) }"""
    )
    left = check_sizes(model, {})
    assert (left["NonZero"], left["Shape"], left["Expand"]) == (1, 0, 0)


def test_an_extent_passes_through_32_bits():
    model = parse(
        """(float[b,n,8] x) => (float[b,n,2,4] y) {
          s = Shape<end=2>(x)  narrow = Cast<to=6>(s)  wide = Cast<to=7>(narrow)
          to = Concat<axis=0>(wide, halves)  y = Reshape(x, to) }""",
        halves=i64([2, 4]),
    )
    assert check_sizes(model, {"b": 2, "n": 3}, {"b": 1, "n": 1}) == {"Reshape": 1}


def test_a_node_that_nothing_needs_implies_nothing():
    model = parse("(float[n] x) => (int64[1] y) { dead = Squeeze(x, n0)  y = Shape(x) }", **NUMBERS)
    assert "Shape" in operators(optimize(model))


def test_a_sum_before_a_floor_keeps_its_order():
    text = """(float[64,64] x) => (float[64,1] y) {{
      t = Transpose(x)  m = ReduceSum(t, n1)  y = {}(m) }}"""
    for op_type, transposes in ("Relu", 0), ("Floor", 1):
        result = check(parse(text.format(op_type), **NUMBERS), "portable")
        assert operators(result)["Transpose"] == transposes


def test_every_sum_keeps_its_order_if_exact(tmp_path):
    text = "(float[64,64] x) => (float[64,1] y) { t = Transpose(x)  y = ReduceSum(t, n1) }"
    model, path = parse(text, **NUMBERS), tmp_path / "m.onnx"
    onnx.save(model, path)
    subprocess.run([PROGRAM, path, "-o", path, "--exact", "-q"], check=True)
    feed = random_feed(model)
    np.testing.assert_array_equal(runtime.run(str(path), feed), runtime.run(model, feed))


@pytest.fixture
def run(tmp_path):
    """Runs the command on a model with a branch on its batch, and a node that is opaque."""
    model = parse(
        """(float[b,n] x, float[b,4] z) => (float[b,m] y) {
          two = Constant<value=int64[1] {2}>()  b = Shape<end=1>(z)  c = Less(b, two)
          r = If(c) <then_branch = a () => (float[b,n] o) { o = Neg(x) },
                     else_branch = e () => (float[b,n] p) { p = Relu(x) }>
          h = Hardmax(r)  y = Concat<axis=1>(h, z) }"""
    )
    onnx.save(model, tmp_path / "in.onnx")
    command = [PROGRAM, "in.onnx", "-o", "out.onnx", "-b", "onnxruntime"]
    return lambda *flags: subprocess.run(
        [*command, *flags], cwd=tmp_path, capture_output=True, text=True
    )


def test_a_pinned_input_fixes_all_that_follows_from_it(run, tmp_path):
    assert run("--input-shape", "x:1,5").returncode == 0
    model, result = (onnx.load(tmp_path / name) for name in ("in.onnx", "out.onnx"))
    values = *result.graph.input, *result.graph.output
    shapes = [[dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in values]
    assert shapes == [[1, 5], [1, 4], [1, 9]]
    assert operators(result) == {"Neg": 1, "Hardmax": 1, "Concat": 1}
    assert_same(model, result, random_feed(result, 1), random_feed(result, 2))


def test_python_pins_inputs_and_counts_nodes_as_the_command_does(run, tmp_path):
    assert run("--input-shape", "x:1,5").returncode == 0
    model = onnx.load(tmp_path / "in.onnx")
    pinned = tautomer.optimize(model, "onnxruntime", input_shapes={"x": (1, i64(5))}, verify=True)
    assert pinned.program == onnx.load(tmp_path / "out.onnx")
    report = tautomer.optimize(model, "onnxruntime").report
    assert [(each.op, each.count) for each in report.census.opaque] == [("Hardmax", 1)]
    assert "nodes 8 -> 7 (1 opaque)" in str(report) and "around the opaque nodes" in str(report)
    with pytest.raises(TypeError, match="takes sizes by name"):
        tautomer.optimize(model, input_shapes={"x": "1,5"})


@pytest.mark.parametrize(
    "shapes, status, message",
    [
        (["x"], 2, "needs a name and sizes"),
        (["x:1,-1"], 2, "needs a name and sizes"),
        (["x:1,5", "x:1,6"], 2, "names x twice"),
        (["w:1"], 1, "there is no input `w` to give a shape; the inputs are x, z"),
        (["x:1"], 1, "it has 2 axes, not 1"),
        (["z:1,5"], 1, "its axis 1 is fixed at 4, not 5"),
        (["x:1,5", "z:2,4"], 1, "the dimension `b` is given as both 1 and 2"),
    ],
)
def test_a_shape_that_does_not_fit_is_an_error(run, shapes, status, message):
    done = run(*(f"--input-shape={shape}" for shape in shapes))
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr


def test_the_summary_counts_the_files_nodes_and_names_the_opaque_ones(run, tmp_path):
    summary = run("--report", "report.json").stdout
    assert (
        "The file's nodes went from 8 to 7. Of its 7 operations, 1 (14.3%) was opaque." in summary
    )
    assert "Opaque: 1 Hardmax, as no layout passes through the operator" in summary
    assert "proven optimal around the opaque nodes" in summary
    census = json.loads((tmp_path / "report.json").read_text())["census"]
    assert (census["nodes_after"], census["opaque"][0]["op"]) == (7, "Hardmax")
