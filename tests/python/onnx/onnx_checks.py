"""Builds small models from ONNX's text syntax, optimizes them, and compares in ONNX Runtime."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import tautomer
from bench.onnx import runtime

BUILD = Path(__file__).parents[3] / os.environ.get("TAUTOMER_BUILD_DIR", "build/dev")


def parse(text, opset=21, domains=(), **constants):
    """`text` is a graph without its name. A constant is an array, or the shape of a random one."""
    imports = ", ".join([f'"" : {opset}', *(f'"{domain}" : 1' for domain in domains)])
    version = max(7, helper.find_min_ir_version_for([helper.make_opsetid("", opset)]))
    model = onnx.parser.parse_model(f"<ir_version: {version}, opset_import: [{imports}]> g {text}")
    random = np.random.default_rng(0)
    for name, value in constants.items():
        array = random.standard_normal(value, np.float32) if isinstance(value, tuple) else value
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def random_feed(model, seed=0, **sizes):
    random = np.random.default_rng(seed)
    feed = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [
            sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in tensor.shape.dim
        ]
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        if dtype.kind in "iu":
            low, high = max(np.iinfo(dtype).min, -30_000), min(np.iinfo(dtype).max, 30_000)
            feed[value.name] = random.integers(low, high, shape, dtype, endpoint=True)
        elif dtype.kind == "b":
            feed[value.name] = np.asarray(random.random(shape) < 0.5)
        else:
            feed[value.name] = np.asarray(2 * random.standard_normal(shape), dtype)
    return feed


def is_valid(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def optimize(model, backend="onnxruntime"):
    """Also checks that the result is valid, and has the same interface."""
    result = tautomer.optimize(model, backend).program
    onnx.checker.check_model(result, full_check=True)
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    assert (result.opset_import, result.ir_version) == (model.opset_import, model.ir_version)
    return result


def assert_same(model, result, *feeds):
    before, after = runtime.session(model), runtime.session(result)
    expected = [before.run(None, feed) for feed in feeds]
    for feed, outputs in zip(feeds, expected, strict=True):
        assert runtime.largest_difference(outputs, after.run(None, feed)) <= runtime.TOLERANCE
    assert len(feeds) == 1 or runtime.largest_difference(*expected[:2]) > 0


def check(model, backend="onnxruntime", **sizes):
    """Returns the optimized model, once it agrees on two inputs that give different outputs."""
    result = optimize(model, backend)
    assert_same(model, result, *(random_feed(model, seed, **sizes) for seed in (1, 2)))
    return result


def operators(model):
    return Counter(node.op_type for node in model.graph.node)


def nodes(model, op_type):
    return [node for node in model.graph.node if node.op_type == op_type]


def attribute(node, name):
    return helper.get_node_attr_value(node, name)


def constant(model, name):
    return next(numpy_helper.to_array(t) for t in model.graph.initializer if t.name == name)
