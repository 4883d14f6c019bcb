"""Random models give the same outputs in ONNX Runtime. TAUTOMER_GRAPHS sets how many are tried."""

import multiprocessing
import os
import subprocess
from collections import Counter
from contextlib import suppress

import onnx
from onnx_checks import BUILD, is_valid, random_feed
from onnx_random_models import Builder, within_the_standard
from onnx_random_sizes import SizeBuilder

import tautomer
from bench.onnx import runtime

COUNT = int(os.environ.get("TAUTOMER_GRAPHS", 250))
BACKENDS = ("onnxruntime", "onnxruntime", "xnnpack", "qnn")


def runnable(model, feeds):
    """Returns those of `feeds` that ONNX Runtime runs the model on, each with its outputs."""
    cases = []
    with suppress(Exception):  # ONNX Runtime's errors share no other base class.
        session = runtime.session(model)
        for feed in within_the_standard(model, feeds):
            with suppress(Exception):
                cases.append((feed, session.run(None, feed)))
    return cases


def outcome(model, cases, backend):
    """Returns "improved" or "kept", or else says what is wrong."""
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


def try_seeds(make, seeds, pipe):
    """Before each step, sends the outcome that stands if the process dies in it."""
    for seed in seeds:
        pipe.send((seed, "not run"))
        model, feeds = make(seed)
        if cases := runnable(model, feeds):
            pipe.send((seed, f"crashed\n{onnx.printer.to_text(model)}"))
            pipe.send((seed, outcome(model, cases, BACKENDS[seed % len(BACKENDS)])))


def assert_sound(make, seeds, least_improved):
    """Works in other processes, since ONNX Runtime crashes on some empty tensors."""
    outcomes, context = {}, multiprocessing.get_context("fork")
    while len(outcomes) < len(seeds):
        reader, writer = context.Pipe(duplex=False)
        worker = context.Process(target=try_seeds, args=(make, seeds[len(outcomes) :], writer))
        worker.start()
        writer.close()
        with suppress(EOFError):
            while True:
                outcomes.update([reader.recv()])
        worker.join()
        assert worker.exitcode <= 0
    faults = {k: v for k, v in outcomes.items() if v not in ("improved", "kept", "not run")}
    assert not faults, f"seeds {sorted(faults)}; the shortest: {min(faults.values(), key=len)}"
    assert Counter(outcomes.values())["improved"] >= least_improved * COUNT


def shared_case(path):
    model = onnx.load(path)
    names = [d.dim_param for v in model.graph.input for d in v.type.tensor_type.shape.dim]
    sizes = ({name: size * factor(name) for name in names} for size in (2, 3, 1, 0))
    return model, [random_feed(model, i, **s) for i, s in enumerate(sizes)]


def factor(dimension):
    """Of a name such as `2*s0`."""
    first = dimension.partition("*")[0].strip()
    return int(first) if first.isdigit() else 1


def test_the_graphs_of_the_property_tests(tmp_path):
    program = BUILD / "tests/onnx/write_random_models"
    subprocess.run([program, tmp_path, str(COUNT)], check=True, capture_output=True)
    seeds = sorted(int(path.stem) for path in tmp_path.glob("*.onnx"))
    assert_sound(lambda seed: shared_case(tmp_path / f"{seed}.onnx"), seeds, least_improved=0.25)


def test_models_as_exporters_write_them():
    def make(seed):
        builder = Builder(seed)
        return builder.build(), builder.feeds()

    assert_sound(make, range(COUNT), least_improved=0.3)


def test_models_that_compute_with_sizes_and_have_bodies():
    def make(seed):
        builder = SizeBuilder(seed)
        return builder.build(), builder.feeds()

    assert_sound(make, range(COUNT), least_improved=0.3)


def test_pairs_of_operators():
    def make(seed):
        builder = Builder(seed)
        return builder.build_pair(seed), builder.feeds()

    assert_sound(make, range(COUNT), least_improved=0.5)
