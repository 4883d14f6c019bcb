"""Each operator between two transposes that cancel, in the opsets that spell it differently."""

import ml_dtypes
import numpy as np
import pytest
from onnx_checks import attribute, check, nodes, operators, parse

import tautomer

f32, i64 = np.float32, np.int64
OPSETS = [11, 12, 13, 17, 18, 21, 24]
CONSTANTS = {
    "zero": f32(0),
    "one": f32(1),
    "row": (16,),
    "first": i64([0]),
    "second": i64([1]),
    "axis": i64(1),
    "bounds": i64([1, 2]),
    "ends": i64([6, 13]),
    "axes": i64([0, 2]),
    "pads": i64([1, 0, 2, 0, 3, 1]),
    "indices": i64([3, -1, 0]),
    "tiles": i64([1, 2, 1]),
    "sizes": i64([4, 12]),
}
UNARY = "Abs Neg Sign Floor Ceil Round Exp Sin Cos Erf Relu Sigmoid Tanh Softplus Softsign Atan"
BINARY = "Add Sub Mul Div Max Min"

# The nodes from `t` to `u`, and the opsets in which they are valid.
CASES = [
    *((f"u = {op}(t)", 11, 99) for op in UNARY.split()),
    *((f"u = {op}(row, t)", 11, 99) for op in BINARY.split()),
    ("e = Exp(t)  u = Sum(t, e, t)", 11, 99),
    ("e = Exp(t)  u = Mean(e, t)", 11, 99),
    ("u = LeakyRelu(t)", 11, 99),
    ("u = LeakyRelu<alpha=0.3>(t)", 11, 99),
    ("u = HardSigmoid(t)", 11, 99),
    ("u = Elu<alpha=0.5>(t)", 11, 99),
    ("u = Selu<gamma=2.0>(t)", 11, 99),
    ("u = HardSwish(t)", 14, 99),
    ("u = Mish(t)", 18, 99),
    ('u = Gelu<approximate="tanh">(t)', 20, 99),
    ("u = Swish(t)", 24, 99),
    ("u = Mod<fmod=1>(t, row)", 11, 99),
    ("u = Clip(t, zero, one)", 11, 99),
    ('u = Clip(t, "", one)', 11, 99),
    ("c = Less(t, row)  u = Where(c, t, zero)", 11, 99),
    ("u = Softmax<axis=1>(t)", 13, 99),
    ("u = CumSum(t, axis)", 11, 99),
    ("u = ReduceMean<axes=[1]>(t)", 11, 17),
    ("u = ReduceMean(t, second)", 18, 99),
    ("u = ReduceSum<axes=[0, -1]>(t)", 11, 12),
    ("u = ReduceSum(t, axes)", 13, 99),
    ("u = ReduceMin<axes=[1]>(t)", 11, 17),
    ("i = ArgMax<axis=-1>(t)  u = Cast<to=1>(i)", 11, 99),
    ("u = Slice(t, bounds, ends, axes)", 11, 99),
    ("u = Pad(t, pads, one)", 11, 99),
    ("u = Gather<axis=1>(t, indices)", 11, 99),
    ("a, b = Split<axis=-1, split=[4, 12]>(t)  u = Concat<axis=2>(b, a)", 11, 12),
    ("a, b = Split<axis=-1>(t, sizes)  u = Concat<axis=2>(b, a)", 13, 99),
    ("a, b, c = Split<axis=2, num_outputs=3>(t)  u = Concat<axis=2>(c, a)", 18, 99),
]


@pytest.mark.parametrize("body, oldest, newest", CASES, ids=[case[0] for case in CASES])
def test_transposes_cancel_around(body, oldest, newest):
    for opset in (each for each in OPSETS if oldest <= each <= newest):
        model = parse(
            f"""(float[16,16,16] x) => (float[a,b,c] y) {{
              t = Transpose<perm=[1,2,0]>(x)  {body}  y = Transpose<perm=[2,0,1]>(u) }}""",
            opset,
            **CONSTANTS,
        )
        # At ONNX Runtime's measured rates, a transpose can be cheaper than a strided kernel.
        backend = "portable" if "ReduceSum" in body or "Gather<" in body else "onnxruntime"
        assert "Transpose" not in operators(check(model, backend)), f"opset {opset}"


@pytest.mark.parametrize(
    "node",
    [
        'Conv<auto_pad="SAME_UPPER", strides=[2,2]>(t, w)',
        'Conv<auto_pad="SAME_LOWER", strides=[2,3]>(t, w)',
        'Conv<auto_pad="VALID", dilations=[2,1]>(t, w)',
        "Conv<pads=[0,1,2,3]>(t, w, channels)",
        "ConvTranspose<strides=[2,2], output_padding=[1,0], pads=[1,0,0,1]>(t, w)",
        "ConvTranspose<strides=[2,2], output_shape=[16,17]>(t, w)",
        "MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(t)",
        "MaxPool<kernel_shape=[2,2], strides=[3,3], pads=[1,1,1,1], ceil_mode=1>(t)",
        'MaxPool<kernel_shape=[2,3], auto_pad="SAME_LOWER">(t)',
        "AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(t)",
        "AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(t)",
        "GlobalAveragePool(t)",
        "GlobalMaxPool(t)",
        "BatchNormalization<epsilon=0.5>(t, channels, channels, channels, positive)",
        "InstanceNormalization(t, channels, positive)",
        "Resize(t, empty, scales)",
        'Resize<nearest_mode="ceil">(t, empty, scales)',
        'Resize<mode="linear", coordinate_transformation_mode="align_corners">(t, empty, scales)',
        'Resize<mode="cubic">(t, empty, scales)',
        'Pad<mode="reflect">(t, pads)',
        'Pad<mode="edge">(t, pads)',
        "DepthToSpace<blocksize=2>(t)",
        'DepthToSpace<blocksize=2, mode="CRD">(t)',
        "SpaceToDepth<blocksize=2>(t)",
    ],
)
@pytest.mark.parametrize("opset", [11, 22])
@pytest.mark.parametrize("height", [8, "h"])
def test_windows_keep_their_meaning(node, opset, height):
    model = parse(
        f"""(float[2,4,{height},8] x) => (float[a,b,c,d] y, int64[4] s) {{
          p = Transpose(x)  t = Transpose(p)  y = {node}  s = Shape(y) }}""",
        opset,
        w=(4, 4, 3, 3),
        channels=(4,),
        positive=f32([1, 2, 3, 4]),
        empty=f32([]),
        scales=f32([1, 1, 2, 3]),
        pads=i64([0, 0, 1, 2, 0, 0, 3, 0]),
    )
    assert "Transpose" not in operators(check(model, h=8))


@pytest.mark.parametrize("flags", ["", "transA=1", "transB=1", "transA=1, transB=1", "alpha=2.0"])
@pytest.mark.parametrize("bias", [(8,), (8, 1), (8, 8), ()])
def test_gemm(flags, bias):
    model = parse(
        f"""(float[8,8] x) => (float[8,8] y) {{
          t = Transpose(x)  y = Gemm{f"<{flags}>" if flags else ""}(t, w, b) }}""",
        w=(8, 8),
        b=bias,
    )
    check(model)


@pytest.mark.parametrize("codes", ["int4", "uint4", "int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize("scales", [0.25, [0.1, 0.2, 0.3]])
def test_codes_of_every_width(codes, scales):
    model = parse(
        """(float[3,3,3] x) => (float[3,3,3] y) {
          t = Transpose<perm=[1,2,0]>(x)  q = QuantizeLinear(t, s, z)
          d = DequantizeLinear(q, s, z)  y = Transpose<perm=[2,0,1]>(d) }""",
        s=f32(scales),
        z=(10 * np.array(scales)).astype(getattr(ml_dtypes, codes, codes)),
    )
    assert operators(check(model)) == {"QuantizeLinear": 1, "DequantizeLinear": 1}


def test_a_packed_constant_is_permuted():
    model = parse(
        """(float[3,3] x) => (float[3,3] y) {
          t = Transpose(x)  d = DequantizeLinear(w, s)  m = Mul(t, d)  y = Transpose(m) }""",
        w=np.arange(-4, 5).reshape(3, 3).astype(ml_dtypes.int4),
        s=f32(0.5),
    )
    assert "Transpose" not in operators(check(model))


def test_blocked_codes_stay_with_their_reader():
    model = parse(
        """(float[4,32] x, float[32,8] a) => (float[4,8] y, float[32,8] z) {
          p = Transpose(x)  t = Transpose(p)  d = DequantizeLinear<axis=0, block_size=16>(w, s)
          y = MatMul(t, d)  q = QuantizeLinear<axis=0, block_size=16, output_dtype=22>(a, s)
          z = DequantizeLinear<axis=0, block_size=16>(q, s) }""",
        w=np.arange(-128, 128, dtype=np.int8).reshape(32, 8),
        s=(2, 8),
    )
    result = check(model)
    assert operators(result) == {"DequantizeLinear": 2, "QuantizeLinear": 1, "MatMul": 1}
    assert list(nodes(result, "MatMul")[0].input) == ["x", "d"]


@pytest.mark.parametrize("opset", [11, 12])
def test_only_types_that_the_opset_allows(opset):
    """MaxPool takes codes from opset 12 on."""
    model = parse(
        """(uint8[1,8,32,32] x) => (float[1,8,16,16] y) {
          d = DequantizeLinear(x, s, z)  y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(d) }""",
        opset,
        s=f32(0.1),
        z=np.uint8(3),
    )
    assert check(model).graph.node[0].op_type == ("MaxPool" if opset == 12 else "DequantizeLinear")


def test_slices_of_several_axes_are_one_node():
    model = parse(
        """(float[8,8] x) => (float[4,4] y) {
          t = Slice(x, one, end, zero, two)  y = Slice(t, zero, end, one, two) }""",
        zero=i64([0]),
        one=i64([1]),
        two=i64([2]),
        end=i64([8]),
    )
    assert operators(check(model))["Slice"] == 1


def test_a_transpose_is_priced_by_how_it_reorders():
    def cost(perm):
        text = f"(float[32,32,32] x) => (float[32,32,32] y) {{ y = Transpose<perm={perm}>(x) }}"
        return tautomer.optimize(parse(text), "onnxruntime").report.cost_before

    assert 3 * max(cost([1, 0, 2]), cost([0, 2, 1]), cost([2, 0, 1])) < cost([2, 1, 0])


def test_a_new_transpose_has_no_unit_axis_out_of_place():
    """ONNX Runtime would take the merged permutation, [1, 0, 3, 2], for one of four axes."""
    model = parse(
        """(float[1,8,16,32] x) => (float[8,1,32,16] y) {
          t = Transpose<perm=[0,2,1,3]>(x)  y = Transpose<perm=[2,0,3,1]>(t) }"""
    )
    (transpose,) = nodes(check(model), "Transpose")
    assert attribute(transpose, "perm") in ([0, 2, 1], [0, 1, 3, 2])


def test_an_unknown_attribute_makes_a_node_opaque():
    model = parse(
        """(float[4,4] x) => (float[4,4] y) {
          t = Transpose(x)  r = Relu<axis=0>(t)  y = Transpose(r) }"""
    )
    result = tautomer.optimize(model).program
    assert operators(result) == operators(model)
    assert attribute(nodes(result, "Relu")[0], "axis") == 0


@pytest.mark.parametrize("opset", [10, 30])
def test_a_model_of_an_unknown_opset_is_unchanged(opset):
    model = parse("(float[4,4] x) => (float[4,4] y) { t = Transpose(x)  y = Transpose(t) }")
    model.opset_import[0].version = opset
    assert tautomer.optimize(model).program == model
