"""Random models give the same outputs in ONNX Runtime. TAUTOMER_GRAPHS sets how many are tried."""

import os
import subprocess
from collections import Counter
from contextlib import suppress

import onnx
from onnx_checks import BUILD, is_valid, random_feed
from onnx_random_models import Builder

import tautomer
from bench.onnx import runtime

COUNT = int(os.environ.get("TAUTOMER_GRAPHS", 250))
BACKENDS = ("onnxruntime", "onnxruntime", "xnnpack", "qnn")


def runnable(model, feeds):
    """Returns those of `feeds` that ONNX Runtime runs the model on, each with its outputs."""
    cases = []
    with suppress(Exception):  # ONNX Runtime's errors share no other base class.
        session = runtime.session(model)
        for feed in feeds:
            with suppress(Exception):
                cases.append((feed, session.run(None, feed)))
    return cases


def outcome(model, feeds, backend):
    """Returns "improved", "kept" or "not run", or else says what is wrong."""
    if not (cases := runnable(model, feeds)):
        return "not run"
    shapes = []
    try:
        result = tautomer.optimize(model, backend)
        assert is_valid(result.program) or not is_valid(model), "invalid"
        session = runtime.session(result.program)
        for feed, expected in cases:
            shapes = [value.shape for value in feed.values()]
            difference = runtime.largest_difference(expected, session.run(None, feed))
            assert difference <= runtime.TOLERANCE, f"differs by {difference}"
    except Exception as error:
        return f"{backend} on {shapes}: {error}\n{onnx.printer.to_text(model)}"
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
        sizes = ({name: size * factor(name) for name in names} for size in (2, 3, 1, 0))
        yield int(path.stem), model, [random_feed(model, i, **s) for i, s in enumerate(sizes)]


def factor(dimension):
    """Of a name such as `2*s0`."""
    first = dimension.partition("*")[0].strip()
    return int(first) if first.isdigit() else 1


def test_the_graphs_of_the_property_tests(tmp_path):
    program = BUILD / "tests/onnx/write_random_models"
    subprocess.run([program, tmp_path, str(COUNT)], check=True, capture_output=True)
    assert_sound(shared_cases(tmp_path), least_improved=0.25)


def native_cases(build):
    for seed in range(COUNT):
        builder = Builder(seed)
        yield seed, build(builder, seed), builder.feeds()


def test_models_as_exporters_write_them():
    assert_sound(native_cases(lambda builder, seed: builder.build()), least_improved=0.3)


def test_pairs_of_operators():
    assert_sound(native_cases(Builder.build_pair), least_improved=0.5)
