"""`optimize-egraph` on ONNX files: what is kept, external data, and bad input."""

import os
import subprocess
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from google.protobuf.message import EncodeError
from onnx import helper, numpy_helper
from onnx_checks import BUILD, assert_same, check, nodes, operators, parse, random_feed

import tautomer

PROGRAM = BUILD / "bin/optimize-egraph"


def command(source, target, *flags):
    return [PROGRAM, source, "-o", target, "--backend", "onnxruntime", *flags]


def optimize_file(source, target, *flags):
    done = subprocess.run(command(source, target, *flags), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def refusal(source):
    """Returns the error, having checked that it names the file and that nothing was written."""
    before = sorted(source.parent.iterdir())
    done = subprocess.run(
        command(source, source.with_name("out.onnx")), capture_output=True, text=True
    )
    assert done.returncode > 0
    assert str(source) in done.stderr
    assert sorted(source.parent.iterdir()) == before
    return done.stderr


def sample():
    return parse(
        """(float[32,32] x) => (float[32,32] y) {
          t = Transpose(x)  a = Add(t, folded)  u = Transpose(a)  y = MatMul(u, kept) }""",
        folded=(32, 32),
        kept=(32, 32),
    )


def save_external(model, path, location="weights.bin", **options):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, location=location, **options)
    return path


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == "location").value = location
    path.write_bytes(model.SerializeToString())


def assert_optimized_sample(path):
    onnx.checker.check_model(path, full_check=True)
    assert operators(onnx.load(path)) == {"Add": 1, "MatMul": 1}
    assert_same(sample(), str(path), random_feed(sample()))


def test_the_output_is_verified_and_the_same_every_time(tmp_path):
    onnx.save(sample(), tmp_path / "in.onnx")
    for name in ("a.onnx", "b.onnx"):
        optimize_file(tmp_path / "in.onnx", tmp_path / name, "--verify")
    assert_optimized_sample(tmp_path / "a.onnx")
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


def test_names_metadata_and_fields_newer_than_the_schema_are_kept():
    model = parse(
        """(float[32,32] x) => (float[32,32] y) {
          t = Transpose(x)  a = Transpose(t)  u = Relu(a)  y = MatMul(u, kept) }""",
        kept=(32, 32),
    )
    model.producer_name, model.doc_string, model.model_version = "maker", "about", 7
    matmul, kept = model.graph.node[-1], model.graph.initializer[-1]
    matmul.name, matmul.doc_string = "product", "about the node"
    matmul.ClearField("domain")
    info = model.graph.value_info.add(name="u", type=model.graph.input[0].type)
    for message in (model, model.graph, matmul, kept, info, model.graph.input[0]):
        message.metadata_props.add(key="key", value=type(message).__name__)
    result = check(model)
    assert (result.graph.node[-1], result.graph.initializer[-1]) == (matmul, kept)
    assert list(result.graph.value_info) == [info]
    for each in (model, result):
        for field in ("node", "initializer", "value_info"):
            each.graph.ClearField(field)
    assert result == model


def test_types_newer_than_the_schema_are_kept():
    model = parse(
        """(float[4,4] x) => (float[4,4] y, string[2] s) {
          t = Transpose(x)  u = Transpose(t)  q = QuantizeLinear<saturate=0>(u, scale, zero)
          d = DequantizeLinear(q, scale, zero)  e = Cast<to=1>(w)  y = Add(d, e)
          s = Constant<value_strings=["a", "b"]>() }""",
        scale=np.float32(0.5),
        zero=np.zeros((), ml_dtypes.float8_e4m3fn),
        w=np.ones(4, ml_dtypes.float8_e5m2),
    )
    assert "Transpose" not in operators(check(model))


def test_custom_nodes_are_kept():
    model = parse(
        """(float[4,4] x) => (float[4,4] y) {
          t = Transpose(x)  u = Transpose(t)  y = com.microsoft.Trilu<upper=0>(u) }""",
        domains=["com.microsoft"],
    )
    result = check(model)
    model.graph.node[2].input[0] = "x"
    assert result.graph.node[:] == model.graph.node[2:]


def test_sparse_initializers_are_kept():
    model = parse("(float[4] x) => (float[4] y) { y = Add(x, w) }")
    values, indices = numpy_helper.from_array(np.float32([5]), "w"), np.int64([2])
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [4])
    model.graph.sparse_initializer.append(sparse)
    assert_same(model, tautomer.optimize(model).program, random_feed(model))


def test_nodes_may_come_in_any_order():
    model = sample()
    model.graph.node.reverse()
    assert operators(check(model)) == {"Add": 1, "MatMul": 1}


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_moves_with_the_model(tmp_path, one_file):
    (tmp_path / "in").mkdir()
    source = save_external(sample(), tmp_path / "in/m.onnx", all_tensors_to_one_file=one_file)
    optimize_file(source, tmp_path / "out.onnx", "--verify")
    (tmp_path / "in").rename(tmp_path / "gone")
    assert_optimized_sample(tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").stat().st_size < 1024


def test_external_data_of_attributes_and_subgraphs_moves_too(tmp_path):
    model = parse(
        """(bool c) => (float[2] y) { k = Constant<value=float[2] {1, 2}>()
          y = If(c) <then_branch = a () => (float[2] o) { o = Add(k, w) },
                     else_branch = b () => (float[2] p) { p = Neg(k) }> }"""
    )
    model.graph.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(np.float32([1, 2])))
    branch = nodes(model, "If")[0].attribute[0].g
    branch.initializer.append(numpy_helper.from_array(np.float32([3, 5]), "w"))
    source = save_external(model, tmp_path / "m.onnx", size_threshold=0, convert_attribute=True)
    optimize_file(source, tmp_path / "out.onnx")
    (tmp_path / "weights.bin").unlink()
    assert_same(model, onnx.load(tmp_path / "out.onnx"), {"c": np.array(True)})


def test_a_model_with_external_data_is_optimized_in_place(tmp_path):
    path = save_external(sample(), tmp_path / "m.onnx", "m.onnx.data")
    optimize_file(path, path)
    assert_optimized_sample(path)
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "m.onnx.data"]


def test_the_inputs_data_is_not_overwritten(tmp_path):
    source = save_external(sample(), tmp_path / "renamed.onnx", "m.onnx.data")
    data = (tmp_path / "m.onnx.data").read_bytes()
    optimize_file(source, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx.data").read_bytes() == data
    assert_optimized_sample(tmp_path / "m.onnx")


def test_links_into_a_download_cache_are_followed(tmp_path):
    for folder in ("blobs", "snapshot"):
        (tmp_path / folder).mkdir()
    save_external(sample(), tmp_path / "blobs/m.onnx")
    for name in ("m.onnx", "weights.bin"):
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / name)
    optimize_file(tmp_path / "snapshot/m.onnx", tmp_path / "out.onnx")
    assert_optimized_sample(tmp_path / "out.onnx")


@pytest.mark.parametrize("location", ["../weights.bin", "a/../../weights.bin", "link", "absolute"])
def test_data_outside_the_folder_is_refused(tmp_path, location):
    (tmp_path / "model").mkdir()
    source = save_external(sample(), tmp_path / "m.onnx").rename(tmp_path / "model/m.onnx")
    (tmp_path / "model/link").symlink_to(tmp_path / "weights.bin")
    relocate(source, str(tmp_path / "weights.bin") if location == "absolute" else location)
    assert "outside the model's folder" in refusal(source)


def test_missing_or_short_data_is_an_error(tmp_path):
    source = save_external(sample(), tmp_path / "m.onnx")
    os.truncate(tmp_path / "weights.bin", 5000)
    assert "tensor `kept`: its external data `weights.bin` has only 5000 bytes" in refusal(source)
    (tmp_path / "weights.bin").unlink()
    assert "`weights.bin`: No such file" in refusal(source)


def test_a_model_over_2_gb_is_not_loaded(tmp_path):
    rows = 2**24 + 2**20
    model = parse(
        """(int64[32] i) => (float[32,32] y) {
          g = Gather(table, i)  t = Transpose(g)  y = Transpose(t) }"""
    )
    table = model.graph.initializer.add(name="table", data_type=1, dims=[rows, 32])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with open(tmp_path / "table.bin", "wb") as file:
        file.seek(rows * 128 - 4)
        file.write(b"last")
    try:
        process = subprocess.Popen(command(tmp_path / "m.onnx", tmp_path / "out.onnx"))
        peak_kib = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            peak_kib = int(status[status.index("VmHWM:") + 1]) if "VmHWM:" in status else peak_kib
            time.sleep(0.05)
        assert process.returncode == 0
        assert 0 < peak_kib < 200_000
        assert operators(onnx.load(tmp_path / "out.onnx", load_external_data=False)) == {
            "Gather": 1
        }
        with open(tmp_path / "out.onnx.data", "rb") as file:
            file.seek(rows * 128 - 4)
            assert file.read() == b"last"
    finally:
        for path in tmp_path.iterdir():
            path.unlink()


def test_a_model_in_memory_keeps_its_references_to_external_data(tmp_path):
    path = save_external(sample(), tmp_path / "m.onnx")
    model = onnx.load(path, load_external_data=False)
    result = tautomer.optimize(model).program
    assert result.graph.initializer == model.graph.initializer
    onnx.load_external_data_for_model(result, str(tmp_path))
    assert_same(sample(), result, random_feed(sample()))


def test_a_model_too_large_to_serialize_goes_through_files(monkeypatch):
    serialize = onnx.ModelProto.SerializeToString

    def within_4_kb(model):
        if len(serialized := serialize(model)) > 4096:
            raise EncodeError
        return serialized

    model = sample()
    with monkeypatch.context() as patch:
        patch.setattr(onnx.ModelProto, "SerializeToString", within_4_kb)
        result = tautomer.optimize(model).program
    assert model == sample()
    assert operators(result) == {"Add": 1, "MatMul": 1}
    assert_same(model, result, random_feed(model))


def test_a_truncated_file_is_an_error(tmp_path):
    model = parse("(float[2] x) => (float[2] y) { y = Add(x, w) }", w=(2,))
    data = model.SerializeToString()
    for size in range(len(data)):
        with pytest.raises(tautomer.Error, match="truncated"):
            tautomer._core.parse_onnx(data[:size], tautomer._core.ReadOptions({}, False, {}, {}))
    (tmp_path / "m.onnx").write_bytes(data[:-20])
    assert "truncated" in refusal(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "body, message",
    [
        ("y = Relu(nothing)", "node 0 (Relu): it reads `nothing`, which nothing defines"),
        ("a = Relu(y)  y = Relu(a)", "node 1 (Relu): it reads `a`, which depends on it"),
        ("y = Relu(x)  y = Neg(x)", "node 1 (Neg): `y` is defined twice"),
        ("a = Relu(x)", "nothing defines the output `y`"),
        ("y = Add(x)", "node 0 (Add): its input 2 is missing"),
        ("y = Add(x, i)", "node 0 (Add): its inputs differ in element type"),
        ("y = Transpose<perm=[0,0]>(x)", "node 0 (Transpose): permute needs each axis"),
        ("y = Concat<axis=2>(x, x)", "node 0 (Concat): the axis 2 is out of range for rank 2"),
        ("y = MatMul(x, x)", "node 0 (MatMul): matmul cannot multiply [2, 3] by [2, 3]"),
        ("y = Reshape(x, i)", "node 0 (Reshape): view of [2, 3] as [5]"),
    ],
)
def test_an_invalid_model_is_an_error(tmp_path, body, message):
    model = parse(f"(float[2,3] x) => (float[2,3] y) {{ {body} }}", i=np.int64([5]))
    onnx.save(model, tmp_path / "m.onnx")
    assert message in refusal(tmp_path / "m.onnx")


def test_a_tensor_with_too_little_data_is_an_error(tmp_path):
    model = sample()
    model.graph.initializer[1].raw_data = b"1234"
    onnx.save(model, tmp_path / "m.onnx")
    assert "tensor `kept`: it has 4 bytes of data" in refusal(tmp_path / "m.onnx")
