"""Every model of ONNX's own test data (Debian's libonnx-testdata)."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_checks import is_valid

import tautomer
from bench.onnx import runtime

CORPUS = Path("/usr/share/libonnx-testdata/data")
READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


def read_feed(model, folder):
    defaults = {tensor.name for tensor in model.graph.initializer}
    feed = {}
    for i, value in enumerate(v for v in model.graph.input if v.name not in defaults):
        message, convert = READERS[value.type.WhichOneof("value")]
        data = (folder / f"test_data_set_0/input_{i}.pb").read_bytes()
        feed[value.name] = convert(message.FromString(data))
    return feed


def is_random(model):
    kinds = ("Bernoulli", "RandomUniformLike")
    return any(node.op_type in kinds or "training_mode" in node.input for node in model.graph.node)


def has_only_tensors(model):
    return all(v.type.HasField("tensor_type") for v in (*model.graph.input, *model.graph.output))


def opset(model):
    return max((o.version for o in model.opset_import if not o.domain), default=0)


def tensors(outputs):
    """Takes sequences and optionals apart."""
    parts = (value if isinstance(value, list) else [value] for value in outputs)
    return [np.asarray(tensor) for part in parts for tensor in part if tensor is not None]


def fault(model, feed, expected):
    result = tautomer.optimize(model, "onnxruntime").program
    if opset(model) < 11:
        return "changed" if result != model else None
    if is_valid(model) and not is_valid(result):
        return "invalid"
    if expected is None:
        return None
    actual = tensors(runtime.run(result, feed))
    if is_random(model):
        return "reshaped" if [t.shape for t in actual] != [t.shape for t in expected] else None
    return "differs" if runtime.largest_difference(expected, actual) > 1e-5 else None


@pytest.fixture(scope="module")
def cases():
    """By name: the model, its inputs, and its outputs if ONNX Runtime can run it."""
    result = {}
    for path in sorted(CORPUS.glob("*/*/model.onnx")):
        model, feed, expected = onnx.load(path), None, None
        # Models of older opsets must come back equal, so running them would show nothing.
        if opset(model) >= 11:
            try:
                feed = read_feed(model, path.parent)
                expected = tensors(runtime.run(model, feed))
            except Exception:  # ONNX Runtime's errors share no other base class.
                pass
        result[path.parent.name] = model, feed, expected
    assert len(result) >= 1072
    assert sum(expected is not None for *_, expected in result.values()) >= 700
    return result


def test_every_model_keeps_its_outputs_and_its_validity(cases):
    assert {name: found for name, case in cases.items() if (found := fault(*case))} == {}


def test_folding_agrees_with_onnx_runtime(cases):
    """With its inputs as constants, a model shows what the importer takes its operators to mean."""
    faults = {}
    for name, (model, feed, expected) in cases.items():
        if expected is None or not has_only_tensors(model):
            continue
        closed = onnx.ModelProto()
        closed.CopyFrom(model)
        closed.graph.ClearField("input")
        closed.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in feed.items())
        if found := fault(closed, {}, expected):
            faults[name] = found
    assert faults == {}


def test_inferred_shapes_agree_with_onnx_runtime(cases):
    """With only the first input left open, the shapes of the outputs are folded where known."""
    faults, folded = {}, 0
    for name, (model, feed, expected) in cases.items():
        if expected is None or not has_only_tensors(model):
            continue
        asking = onnx.ModelProto()
        asking.CopyFrom(model)
        graph, (open_input, *closed) = asking.graph, [*feed.items()] or [None]
        del graph.input[1:]
        graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in closed)
        graph.ClearField("output")
        for i, output in enumerate(model.graph.output):
            graph.node.append(onnx.helper.make_node("Shape", [output.name], [f"shape of {i}"]))
            graph.output.add(name=f"shape of {i}")
        result = tautomer.optimize(asking).program
        shapes = runtime.run(result, dict([open_input]) if open_input else {})
        folded += not result.graph.node
        if [tuple(shape) for shape in shapes] != [tensor.shape for tensor in expected]:
            faults[name] = shapes
    assert faults == {}
    assert folded >= 500
