"""Random models give the same outputs in ONNX Runtime. TAUTOMER_GRAPHS sets how many are tried."""

import os
import subprocess
from collections import Counter

import onnx
from onnx_checks import BUILD, is_valid, operators, random_feed
from onnx_random_models import Builder

import tautomer
from bench.onnx import runtime

COUNT = int(os.environ.get("TAUTOMER_GRAPHS", 250))
BACKENDS = ("onnxruntime", "onnxruntime", "xnnpack", "qnn")


def runnable(model, feeds):
    """Returns those of `feeds` that ONNX Runtime runs the model on, each with its outputs."""
    cases = []
    for feed in feeds:
        try:
            cases.append((feed, runtime.run(model, feed)))
        except Exception:  # ONNX Runtime's errors share no other base class.
            continue
    return cases


def outcome(model, feeds, backend):
    """Returns "improved", "kept" or "not run", or else says what is wrong."""
    if not (cases := runnable(model, feeds)):
        return "not run"
    try:
        result = tautomer.optimize(model, backend)
        assert is_valid(result.program) or not is_valid(model), "invalid"
        session = runtime.session(result.program)
        for feed, expected in cases:
            difference = runtime.largest_difference(expected, session.run(None, feed))
            assert difference <= runtime.TOLERANCE, f"differs by {difference}"
    except Exception as error:
        return f"{backend}: {error}\n{onnx.printer.to_text(model)}"
    return "improved" if result.report.cost_after < result.report.cost_before else "kept"


def assert_sound(cases, least_improved):
    outcomes = {
        seed: outcome(model, feeds, BACKENDS[seed % len(BACKENDS)]) for seed, model, feeds in cases
    }
    faults = {k: v for k, v in outcomes.items() if v not in ("improved", "kept", "not run")}
    assert not faults, f"seeds {sorted(faults)}; the shortest: {min(faults.values(), key=len)}"
    assert Counter(outcomes.values())["improved"] >= least_improved * COUNT


def shared_cases(folder):
    for path in folder.glob("*.onnx"):
        model = onnx.load(path)
        names = [d.dim_param for v in model.graph.input for d in v.type.tensor_type.shape.dim]
        sizes = ({name: size * factor(name) for name in names} for size in (2, 3))
        yield int(path.stem), model, [random_feed(model, i, **s) for i, s in enumerate(sizes)]


def factor(dimension):
    """Of a name such as `2*s0`."""
    first = dimension.partition("*")[0].strip()
    return int(first) if first.isdigit() else 1


def test_the_graphs_of_the_property_tests(tmp_path):
    program = BUILD / "tests/onnx/write_random_models"
    subprocess.run([program, tmp_path, str(COUNT)], check=True, capture_output=True)
    assert_sound(shared_cases(tmp_path), least_improved=0.25)


def native_case(seed):
    builder = Builder(seed)
    model, feeds = builder.build(), [builder.feed(grow) for grow in (0, 2, -1, -2, 1)]
    # On empty tensors these have quirks that are not kept; see "Limits" in docs/onnx.md.
    if operators(model).keys() & {"Reshape", "ReduceMax", "ReduceMin"}:
        exposed = runtime.exposing(model, [name for n in model.graph.node for name in n.output])
        feeds = [feed for feed, values in runnable(exposed, feeds) if all(v.size for v in values)]
    return seed, model, feeds


def test_models_as_exporters_write_them():
    assert_sound(map(native_case, range(COUNT)), least_improved=0.3)
