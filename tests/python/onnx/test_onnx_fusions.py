"""What ONNX Runtime fuses in a model, it still fuses once the model is optimized."""

import numpy as np
import pytest
from onnx_checks import check, operators, parse

import tautomer
from bench.onnx import runtime

f32, i64 = np.float32, np.int64
CONSTANTS = {
    "half": f32(0.5),
    "one": f32(1),
    "two": f32(2),
    "three": f32(3),
    "root": f32(2**0.5),
    "cubic": f32(0.044715),
    "slope": f32((2 / np.pi) ** 0.5),
    "eps": f32(1e-5),
    "gain": (32,),
    "bias": (32,),
    "w": (32, 32),
}


def fused(model):
    return operators(runtime.optimized(model, runtime.ALL))


def assert_still_fused(model, kernel, backend="onnxruntime", **sizes):
    result = check(model, backend, **sizes)
    assert fused(result)[kernel] >= fused(model)[kernel] > 0
    return result


def layer_norm(x, y):
    """As it is written before opset 17."""
    return f"""{y}0 = ReduceMean<axes=[-1]>({x})  {y}1 = Sub({x}, {y}0)  {y}2 = Pow({y}1, two)
      {y}3 = ReduceMean<axes=[-1]>({y}2)  {y}4 = Add({y}3, eps)  {y}5 = Sqrt({y}4)
      {y}6 = Div({y}1, {y}5)  {y}7 = Mul({y}6, gain)  {y} = Add({y}7, bias)"""


# From `t` to `u`.
GROUPS = [
    ("Gelu", "a = Div(t, root) b = Erf(a) c = Add(b, one) d = Mul(t, c) u = Mul(d, half)"),
    ("Gelu", "a = Div(t, root) b = Erf(a) c = Add(b, one) d = Mul(t, half) u = Mul(d, c)"),
    (
        "FastGelu",
        """a = Pow(t, three) b = Mul(a, cubic) c = Add(t, b) d = Mul(c, slope) e = Tanh(d)
        f = Add(e, one) g = Mul(t, half) u = Mul(g, f)""",
    ),
    ("QuickGelu", "a = Sigmoid(t) u = Mul(t, a)"),
    ("LayerNormalization", layer_norm("t", "u")),
    (
        "SimplifiedLayerNormalization",
        """a = Pow(t, two) b = ReduceMean<axes=[-1]>(a) c = Add(b, eps) d = Sqrt(c) e = Div(t, d)
        u = Mul(e, gain)""",
    ),
    ("SkipLayerNormalization", "a = Relu(t) b = Add(a, t) u = LayerNormalization(b, gain, bias)"),
    ("Gemm", "a = MatMul(t, w) u = Add(bias, a)"),
    (
        "SimplifiedLayerNormalization",
        """a = Pow(t, two) b = ReduceMean<axes=[-1]>(a) c = Add(b, eps) d = Sqrt(c) e = Div(one, d)
        f = Mul(t, e) u = Mul(gain, f)""",
    ),
    ("FusedMatMul", "a = MatMul(t, w) u = Mul(a, half)"),
]


@pytest.mark.parametrize("kernel, body", GROUPS, ids=[group[0] for group in GROUPS])
def test_a_group_changes_its_layout_as_a_whole(kernel, body):
    """Windows are cut out of an image before the group, and put back after it."""
    model = parse(
        f"""(float[4,2,4,2,32] x) => (float[4,2,4,2,32] y) {{
          n = Neg(x)  p = Transpose<perm=[0,2,1,3,4]>(n)  t = Reshape(p, windows)  {body}
          r = Reshape(u, image)  z = Transpose<perm=[0,2,1,3,4]>(r)  y = Neg(z) }}""",
        17,
        windows=i64([16, 4, 32]),
        image=i64([4, 4, 2, 2, 32]),
        **CONSTANTS,
    )
    assert "Transpose" not in operators(assert_still_fused(model, kernel))


MEAN = "ReduceMean<axes=[-1]>"
UNFUSED = [
    ("Gelu", "a = Mul(t, inverse) b = Erf(a) c = Add(b, one) d = Mul(t, c) u = Mul(d, half)"),
    ("Gelu", "a = Div(t, root) b = Erf(a) c = Add(b, one) d = Mul(half, c) u = Mul(d, t)"),
    (
        "FastGelu",
        """q = Mul(t, t) a = Mul(t, q) b = Mul(a, cubic) c = Add(t, b) d = Mul(c, slope) e = Tanh(d)
        f = Add(e, one) g = Mul(t, half) u = Mul(g, f)""",
    ),
    (
        "LayerNormalization",
        f"""m = {MEAN}(t) c = Sub(t, m) p = Mul(c, c) v = {MEAN}(p) e = Add(v, eps) s = Sqrt(e)
        n = Div(c, s) g = Mul(n, gain) u = Add(g, bias)""",
    ),
    (
        "SimplifiedLayerNormalization",
        f"""p = Pow(t, two) v = {MEAN}(p) e = Add(v, eps) s = Sqrt(e) r = Reciprocal(s)
        n = Mul(t, r) u = Mul(gain, n)""",
    ),
]


@pytest.mark.parametrize("opset", [13, 17])
@pytest.mark.parametrize("kernel, body", UNFUSED, ids=[group[0] for group in UNFUSED])
def test_a_group_is_respelt_so_that_it_fuses(kernel, body, opset):
    text = f"(float[b,s,32] x) => (float[b,s,32] y) {{ t = Neg(x) {body} y = Neg(u) }}"
    model = parse(text, opset, inverse=f32(0.5**0.5), **CONSTANTS)
    assert kernel not in fused(model)
    assert fused(check(model, b=2, s=5)) == {"Neg": 2, kernel: 1}
    assert operators(tautomer.optimize(model, "onnxruntime", exact=True).program) == operators(
        model
    )


PARAMETERS = {
    "codes": np.arange(-512, 512).astype(np.int8).reshape(32, 32),
    "packed": np.arange(512).astype(np.uint8).reshape(32, 1, 16),
    "zero": np.int8(0),
    "offset": np.uint8(3),
    **CONSTANTS,
}


@pytest.mark.parametrize(
    "body",
    [
        "u = com.microsoft.Gelu(t)",
        "u = com.microsoft.FastGelu(t, bias)",
        "u = com.microsoft.SkipLayerNormalization(t, t, gain, bias)",
        "u = com.microsoft.MatMulNBits<K=32, N=32, bits=4, block_size=32>(t, packed, gain)",
        """q = Cast<to=2>(t)  i = MatMulInteger(q, codes, offset, zero)  f = Cast<to=1>(i)
        m = Mul(f, half)  u = Add(bias, m)""",
    ],
)
def test_rows_change_places_around_the_runtimes_own_operators(body):
    model = parse(
        f"""(float[b,s,32] x) => (float[b,s,32] y) {{
          a = Abs(x)  t = Transpose<perm=[1,0,2]>(a)  {body}  y = Transpose<perm=[1,0,2]>(u) }}""",
        17,
        ["com.microsoft"],
        **PARAMETERS,
    )
    assert "Transpose" not in operators(check(model, b=3, s=5))


@pytest.mark.parametrize(
    "node, depth",
    [
        ("com.microsoft.Attention<num_heads=4>(x, w, all)", 3 * 256 + 2 * 128),
        ("com.microsoft.MultiHeadAttention<num_heads=4>(x, memory, memory)", 2 * 512),
        ("Attention<q_num_heads=4, kv_num_heads=4>(x, memory, memory)", 2 * 512),
    ],
)
def test_fused_attention_costs_what_its_products_do(node, depth):
    def cost(text, **constants):
        model = parse(text, 23, ["com.microsoft"], **constants)
        return tautomer.optimize(model, "onnxruntime").report.cost_after

    result = "=> (float[1,128,256] y)"
    inputs = "(float[1,128,256] x, float[1,512,256] memory)"
    attention = cost(f"{inputs} {result} {{ y = {node} }}", w=(256, 768), all=(768,))
    product = cost(f"(float[1,128,{depth}] x) {result} {{ y = MatMul(x, w) }}", w=(depth, 256))
    assert attention == pytest.approx(product, rel=0.02)


def test_a_product_of_codes_made_at_run_time():
    model = parse(
        """(float[b,s,32] x) => (float[b,s,32] y) {
          q, scale, z = DynamicQuantizeLinear(x)  i = MatMulInteger(q, codes, z, zero)
          f = Cast<to=1>(i)  both = Mul(scale, half)  m = Mul(f, both)  y = Add(bias, m) }""",
        13,
        **PARAMETERS,
    )
    assert fused(check(model, b=2, s=5)) == {"DynamicQuantizeMatMul": 1}


def test_a_transpose_stays_with_its_product():
    """On its own, it would be cheaper before the Concat."""
    model = parse(
        """(float[b,s,32] x, float[b,s,32] q) => (float[b,s,t] y) {
          k = Concat<axis=1>(x, x)  t = Transpose<perm=[0,2,1]>(k)  y = MatMul(q, t) }"""
    )
    assert "Transpose" not in fused(assert_still_fused(model, "FusedMatMul", b=2, s=5))


def test_no_other_operand_is_read_transposed():
    """Heads split by a transpose of whole matrices are priced lower, but the product is slower."""
    model = parse(
        """(float[1,64,384] x, float[6,32,64] k) => (float[6,64,32] y) {
          h = Reshape(x, heads)  p = Transpose<perm=[0,2,1,3]>(h)  q = Reshape(p, batch)
          t = Transpose<perm=[0,2,1]>(k)  y = MatMul(q, t) }""",
        heads=i64([1, 64, 6, 64]),
        batch=i64([6, 64, 64]),
    )
    result = runtime.optimized(check(model), runtime.ALL)
    (product,) = (node for node in result.graph.node if node.op_type == "FusedMatMul")
    assert [each.name for each in product.attribute if each.i] == ["transB"]


def test_each_convolution_keeps_its_activation():
    model = parse(
        """(float[1,4,8,8] x) => (float[1,8,8,8] y) {
          a = Conv(x, v)  b = Relu(a)  c = Conv(x, w)  d = Relu(c)  y = Concat<axis=1>(b, d) }""",
        v=(4, 4, 1, 1),
        w=(4, 4, 1, 1),
    )
    assert "Relu" not in fused(check(model))


def head(name, perm):
    return f"""{name}0 = MatMul(n, w{name})  {name}1 = Add({name}0, b{name})
      {name}2 = Reshape({name}1, heads)  {name} = Transpose<perm={perm}>({name}2)"""


@pytest.mark.parametrize("batch, length", [("b", "s"), (1, "s"), ("b", 8)])
def test_attention_as_bert_is_exported(batch, length):
    model = parse(
        f"""(float[{batch},{length},32] x, int64[{batch},{length}] mask)
          => (float[{batch},{length},32] y) {{
          t = Transpose(x)  u = Transpose(t)  {layer_norm("u", "n")}
          {head("q", [0, 2, 1, 3])}  {head("k", [0, 2, 3, 1])}  {head("v", [0, 2, 1, 3])}
          m0 = Unsqueeze<axes=[1]>(mask)  m1 = Unsqueeze<axes=[2]>(m0)  m2 = Cast<to=1>(m1)
          m3 = Sub(one, m2)  m = Mul(m3, hidden)
          s0 = MatMul(q, k)  s1 = Div(s0, scale)  s2 = Add(s1, m)  s3 = Softmax<axis=3>(s2)
          c0 = MatMul(s3, v)  c1 = Transpose<perm=[0,2,1,3]>(c0)  c2 = Reshape(c1, joined)
          o0 = MatMul(c2, w)  o1 = Add(o0, bias)  o2 = Add(o1, n)
          {layer_norm("o2", "y")} }}""",
        12,
        heads=i64([0, 0, 4, 8]),
        joined=i64([0, 0, 32]),
        scale=f32(8**0.5),
        hidden=f32(-10000),
        **{f"w{name}": (32, 32) for name in "qkv"},
        **{f"b{name}": (32,) for name in "qkv"},
        **CONSTANTS,
    )
    assert_still_fused(model, "Attention", b=2, s=8)


def size(value, result, axis):
    """One extent, counted from the back."""
    return f"""{result}0 = Shape({value})  {result}1 = Slice({result}0, from{-axis}, to{-axis}, i0)
      {result} = Squeeze<axes=[0]>({result}1)"""


def projection(x, y, weight):
    """GPT-2's `Conv1D`."""
    return f"""{y}0 = Shape({x})  {y}1 = Gather<axis=0>({y}0, s0)  {y}2 = Gather<axis=0>({y}0, s1)
      {y}3 = Unsqueeze<axes=[0]>({y}1)  {y}4 = Unsqueeze<axes=[0]>({y}2)
      {size(x, f"{y}n", -1)}  {y}5 = Unsqueeze<axes=[0]>({y}n)  {y}6 = Concat<axis=0>(from1, {y}5)
      {y}7 = Reshape({x}, {y}6)  {y}8 = Gemm({y}7, w{weight}, b{weight})
      {y}9 = Concat<axis=0>({y}3, {y}4, i{weight})  {y} = Reshape({y}8, {y}9)"""


def test_attention_as_gpt2_was_exported():
    model = parse(
        f"""(float[b,s,32] x) => (float[b,s,32] y) {{
          u = Add(x, bias)  {layer_norm("u", "n")}  {projection("n", "p", 96)}
          q0, k0, v0 = Split<axis=2, split=[32,32,32]>(p)
          q1 = Reshape(q0, heads)  q = Transpose<perm=[0,2,1,3]>(q1)
          k1 = Reshape(k0, heads)  k = Transpose<perm=[0,2,3,1]>(k1)
          v1 = Reshape(v0, heads)  v = Transpose<perm=[0,2,1,3]>(v1)
          a0 = MatMul(q, k)  a1 = Div(a0, scale)  {size("a1", "rows", -2)}  {size("a1", "keys", -1)}
          m0 = Sub(keys, rows)  m1 = Unsqueeze<axes=[0]>(m0)  m2 = Unsqueeze<axes=[0]>(keys)
          m3 = Slice(causal, m1, m2, i2, i1)  m4 = Slice(m3, i0, m2, i3, i1)  m = Cast<to=9>(m4)
          a2 = Where(m, a1, hidden)  a = Softmax<axis=3>(a2)
          c0 = MatMul(a, v)  c1 = Transpose<perm=[0,2,1,3]>(c0)  c = Reshape(c1, joined)
          {projection("c", "o", 32)}  r = Add(u, o)  {layer_norm("r", "l")}
          t = Transpose(l)  e = Relu(t)  y = Transpose(e) }}""",
        12,
        heads=i64([0, 0, 4, -1]),
        joined=i64([0, 0, -1]),
        scale=f32(8**0.5),
        hidden=f32(-10000),
        causal=np.tril(np.ones([1, 1, 16, 16], np.uint8)),
        **{f"s{n}": i64(n) for n in (0, 1)},
        **{f"i{n}": i64([n]) for n in (0, 1, 2, 3, 32, 96)},
        from1=i64([-1]),
        to1=i64([2**62]),
        from2=i64([-2]),
        to2=i64([-1]),
        **{f"w{n}": (32, n) for n in (32, 96)},
        **{f"b{n}": (n,) for n in (32, 96)},
        **CONSTANTS,
    )
    assert operators(assert_still_fused(model, "Attention", b=2, s=8))["Transpose"] == 4


def test_attention_as_distilbert_was_exported():
    model = parse(
        f"""(float[b,s,32] x, float[c,t] mask) => (float[b,s,32] y) {{
          {layer_norm("x", "n")}  n8 = Shape(n)  b0 = Gather<axis=0>(n8, s0)
          l0 = Gather<axis=0>(n8, s1)  b1 = Unsqueeze<axes=[0]>(b0)  l1 = Unsqueeze<axes=[0]>(l0)
          {head("q", [0, 2, 1, 3])}  {head("k", [0, 2, 3, 1])}  {head("v", [0, 2, 1, 3])}
          a0 = Div(q, scale)  a1 = MatMul(a0, k)  m0 = Equal(mask, zero)
          to = Concat<axis=0>(b1, i1, i1, l1)  m1 = Reshape(m0, to)  a2 = Shape(a1)
          m = Expand(m1, a2)  a3 = Where(m, hidden, a1)  a = Softmax<axis=3>(a3)
          c0 = MatMul(a, v)  c1 = Transpose<perm=[0,2,1,3]>(c0)  b2 = Unsqueeze<axes=[0]>(b0)
          joined = Concat<axis=0>(b2, any, i32)  c2 = Reshape(c1, joined)
          o0 = MatMul(c2, w)  o1 = Add(o0, bias)  o2 = Add(o1, n)  {layer_norm("o2", "z")}
          t = Transpose(z)  e = Relu(t)  y = Transpose(e) }}""",
        12,
        heads=i64([0, -1, 4, 8]),
        scale=f32(8**0.5),
        hidden=f32(-np.inf),
        zero=f32(0),
        any=i64([-1]),
        **{f"s{n}": i64(n) for n in (0, 1)},
        **{f"i{n}": i64([n]) for n in (1, 32)},
        **{f"w{name}": (32, 32) for name in "qkv"},
        **{f"b{name}": (32,) for name in "qkv"},
        **CONSTANTS,
    )
    assert operators(assert_still_fused(model, "Attention", b=2, s=8, c=2, t=8))["Transpose"] == 4


@pytest.mark.parametrize("backend", ["onnxruntime", "xnnpack", "qnn"])
@pytest.mark.parametrize("codes", [np.uint8, np.int8])
@pytest.mark.parametrize(
    "kernel, node",
    [
        ("QLinearConv", "Conv(t, k)"),
        ("QLinearMatMul", "MatMul(t, m)"),
        ("QLinearAdd", "Add(t, e)"),
        ("QLinearSigmoid", "Sigmoid(t)"),
    ],
)
def test_quantized_groups_between_movement(backend, codes, kernel, node):
    def round_trip(value, result, scale="s"):
        return f"""{value}q = QuantizeLinear({value}, {scale}, z)
          {result} = DequantizeLinear({value}q, {scale}, z)"""

    model = parse(
        f"""(float[1,8,64] x, float[1,8,8,8] i) => (float[1,512] y) {{
          {round_trip("x", "a")}  b = Transpose<perm=[0,2,1]>(a)  {round_trip("b", "c")}
          d = Reshape(c, cube)  {round_trip("d", "t")}  {round_trip("i", "e")}
          k = DequantizeLinear(kq, s)  m = DequantizeLinear(mq, s)  u = {node}
          {round_trip("u", "f", "wide")}  g = Flatten(f)  {round_trip("g", "y", "wide")} }}""",
        17,
        s=f32(1 / 16),
        wide=f32(1 / 4),
        z=codes(100),
        cube=i64([1, 8, 8, 8]),
        kq=np.arange(-32, 32, dtype=np.int8).reshape(8, 8, 1, 1),
        mq=np.arange(-32, 32, dtype=np.int8).reshape(8, 8),
    )
    assert_still_fused(model, kernel, backend)
