"""The bodies of If, Loop and Scan, and the model's own functions."""

from collections import Counter

import numpy as np
import onnx
import pytest
from onnx_checks import (
    assert_same,
    attribute,
    check,
    nodes,
    operators,
    optimize,
    parse,
    random_feed,
)

import tautomer
from bench.onnx import runtime

f32, i64 = np.float32, np.int64


def everywhere(graph):
    counts = Counter(node.op_type for node in graph.node)
    bodies = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return sum(map(everywhere, bodies), counts)


def check_branches(model, *sizes):
    result = optimize(model)
    feeds = [random_feed(model, i, **each) for i, each in enumerate(sizes or [{}, {}])]
    assert_same(model, result, *(f | {"c": np.array(c)} for c in (True, False) for f in feeds))
    return result


BODIES = {
    "If": """y = If(c) <
        then_branch = a () => (float[4,4] o) { v1 = Add(u, k)  v2 = Transpose(v1)
          v3 = Relu(v2)  v4 = Transpose(v3)  o = Mul(v4, t) },
        else_branch = b () => (float[4,4] o) {
          o = If(c) <then_branch = d () => (float[4,4] q) { q = Neg(x) },
                     else_branch = e () => (float[4,4] q) { v1 = Transpose(same)
                       v2 = Sub(v1, k)  q = Transpose(v2) }> }>""",
    "Loop": """y = Loop(three, "", x) <
        body = a (int64 i, bool on, float[4,4] s) => (bool more, float[4,4] o) {
        more = Identity(on)  v0 = Transpose(s)  r = Relu(v0)  b = Transpose(r)  v1 = Mul(b, t)
        v2 = Add(v1, u)  literal = Add(v2, k)  o = Add(literal, same) }>""",
    "Scan": """y = Scan(x) <num_scan_inputs = 1, body = a (float[4] row) => (float[4] o) {
        v1 = Add(u, t)  v2 = Transpose(v1)  v3 = Mul(v2, k)  v4 = Transpose(v3)
        v5 = Add(v4, same)  o = MatMul(row, v5) }>""",
}


@pytest.mark.parametrize("op_type", BODIES)
def test_a_body_is_optimized_with_the_outer_values_that_it_reads(op_type):
    model = parse(
        f"""(float[4,4] x, bool c) => (float[4,4] y) {{
          t = Transpose(x)  u = Transpose(t)  same = Identity(u)  k = Transpose(w)
          {BODIES[op_type]} }}""",
        w=(4, 4),
        three=i64(3),
    )
    result = check_branches(model)
    assert operators(result) == {"Transpose": 1, op_type: 1}
    assert everywhere(result.graph)["Transpose"] == 1


def test_an_if_on_a_known_size_is_inlined():
    model = parse(
        """(float[2,1,n] x) => (float[2,n] y) {
          s = Shape(x)  m = Gather(s, one)  c = Equal(m, one)
          q = If(c) <then_branch = a () => (float[2,n] o) { o = Squeeze(x, axis) },
                     else_branch = b () => (float[2,n] p) { p = Flatten(x) }>
          y = Relu(q) }""",
        one=i64(1),
        axis=i64([1]),
    )
    assert operators(check(model, n=6)).keys() <= {"Squeeze", "Reshape", "Relu"}


def test_what_a_branch_needs_of_a_size_does_not_hold_outside_it():
    model = parse(
        """(float[n,4] x, bool c) => (float[4] y, int64[2] s) {
          y = If(c) <then_branch = a () => (float[4] o) { o = Squeeze(x, axis) },
                     else_branch = b () => (float[4] p) { p = ReduceSum<keepdims=0>(x, axis) }>
          s = Shape(x) }""",
        axis=i64([0]),
    )
    feeds = (random_feed(model, n=n) | {"c": np.array(n == 1)} for n in (1, 3))
    assert_same(model, optimize(model), *feeds)


def test_branches_share_a_weight_and_keep_their_own():
    model = parse(
        """(float[n,80] x, bool c) => (float[n,80] y) {
          y = If(c) <then_branch = a () => (float[n,80] o) { h = MatMul(x, w)  o = MatMul(h, v) },
                     else_branch = b () => (float[n,80] o) { o = MatMul(x, w) }> }""",
        w=(80, 80),
        v=(80, 80),
    )
    result = check_branches(model, {"n": 1}, {"n": 3})
    (node,) = result.graph.node
    scopes = result.graph, attribute(node, "then_branch"), attribute(node, "else_branch")
    assert [[t.name for t in graph.initializer] for graph in scopes] == [["w"], ["v"], []]


def test_a_body_may_give_out_an_outer_value_a_constant_and_one_value_twice():
    model = parse(
        """(float[n] x, bool c) => (float[a] y, float[b] z, int64[1] s) {
          y, z, s = If(c) <
            then_branch = a () => (float[a] o, float[b] p, int64[1] q) {
              o = Identity(x)  p = Neg(w)  q = Shape(x) },
            else_branch = b () => (float[a] o, float[b] p, int64[1] q) {
              o = Abs(x)  p = Abs(x)  q = Shape(w) }> }""",
        w=(3,),
    )
    check_branches(model, {"n": 1}, {"n": 5})


def test_a_loop_that_grows_its_state():
    model = parse(
        """(float[2,3] x, int64 n) => (float[a,b] y, int64[2] s, int64[k] lengths) {
          y, lengths = Loop(n, "", x) <
            body = a (int64 i, bool on, float[2,3] h) => (bool more, float[a,b] o, int64 l) {
            more = Identity(on)  l = Size(h)  o = Concat<axis=0>(h, x) }>
          s = Shape(y) }"""
    )
    model.graph.node[0].attribute[0].g.input[2].type.tensor_type.ClearField("shape")
    result = tautomer.optimize(model, "onnxruntime").program
    assert_same(model, result, *(random_feed(model) | {"n": np.array(n)} for n in (3, 1, 0)))


def test_no_trip_rounds_in_another_way_before_a_later_floor():
    text = """(float[1,2,4,4] x) => (float[1,2,4,4] y) {{
      y = Loop(three, "", x) <
        body = a (int64 i, bool on, float[1,2,4,4] h) => (bool more, float[1,2,4,4] o) {{
        more = Identity(on)  f = {}(h)  c = Conv(f, w)  o = Mul(c, g) }}> }}"""
    for op_type, products in ("Relu", 0), ("Floor", 1):
        model = parse(text.format(op_type), w=(2, 2, 1, 1), g=f32(0.3), three=i64(3))
        assert everywhere(check(model).graph)["Mul"] == products


def test_random_nodes_stay_in_their_branch():
    model = parse(
        """(float[4] x, bool c) => (float[4] y) {
          y = If(c) <then_branch = a () => (float[4] o) { o = RandomUniform<shape=[4]>() },
                     else_branch = b () => (float[4] p) { p = RandomUniform<shape=[4]>() }> }"""
    )
    result = optimize(model)
    assert (operators(result), everywhere(result.graph)["RandomUniform"]) == ({"If": 1}, 2)


def with_functions(text, *functions, opset=21):
    model = parse(text, domains=["local"])
    head = f'<domain: "local", opset_import: ["" : {opset}, "local" : 1]>'
    model.functions.extend(onnx.parser.parse_function(head + each) for each in functions)
    return model


def test_functions_are_inlined_with_their_attributes_and_overloads():
    model = with_functions(
        """(float[4,4] x) => (float[4,4] y) {
          a = local.Twice<k=0.5>(x)  b = local.Leak(a)  y = local.Leak(b) }""",
        "Twice <k> (a) => (b) { t = local.Leak<k: float = @k>(a)  b = local.Leak<k=2.0>(t) }",
        """Leak <k: float = 0.25> (a) => (b) {
          t = Transpose(a)  b = LeakyRelu<alpha: float = @k>(t) }""",
        "Leak (a) => (b) { t = Transpose(a)  b = Neg(t) }",
    )
    model.functions[2].overload = model.graph.node[2].overload = "negating"
    result = check(model)
    assert (operators(result), list(result.functions)) == ({"LeakyRelu": 3, "Neg": 1}, [])
    assert [attribute(node, "alpha") for node in nodes(result, "LeakyRelu")] == [0.5, 2, 0.25]


def test_a_function_of_another_opset_is_kept():
    model = with_functions(
        "(float[4] x) => (float[4] y) { y = local.F(x) }", "F (a) => (b) { b = Neg(a) }", opset=20
    )
    result = check(model)
    assert (result.functions, result.graph.node) == (model.functions, model.graph.node)


def test_a_function_that_calls_itself_is_an_error():
    model = with_functions(
        "(float[4] x) => (float[4] y) { y = local.F(x) }", "F (a) => (b) { b = local.F(a) }"
    )
    with pytest.raises(tautomer.Error, match="call each other more than"):
        tautomer.optimize(model)


def test_a_decoder_with_a_cache():
    heads = "{0}0 = MatMul(x, w)  {0}1 = Reshape({0}0, to)  {0} = Transpose<perm=[0,2,1,3]>({0}1)"
    sizes = "b = Shape<end=1>(x)  to = Concat<axis=0>(b, heads)"
    attend = """kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt)  p = Softmax(s)
      ps = Shape(p)  r = Reshape(p, ps)  o = MatMul(r, k)"""
    results = "(float[b,2,n,4] o, float[b,2,m,4] k)"
    model = parse(
        f"""(float[b,n,8] x, float[b,2,past,4] cache, bool c)
          => (float[b,2,n,4] y, float[b,2,m,4] z) {{
          y, z = If(c) <
            then_branch = a () => {results} {{
              {sizes}  {heads.format("q")}  k = Concat<axis=2>(cache, q)  {attend} }},
            else_branch = e () => {results} {{
              {sizes}  {heads.format("q")}  k = Neg(q)  {attend} }}> }}""",
        w=(8, 8),
        heads=i64([-1, 2, 4]),
    )
    result = check_branches(model, {"b": 2, "n": 3, "past": 0}, {"b": 1, "n": 1, "past": 5})
    assert "Shape" not in everywhere(result.graph)
    assert runtime.session(result, runtime.ALL)
