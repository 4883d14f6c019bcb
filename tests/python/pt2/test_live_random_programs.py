"""The random ATen programs again, as live graphs. Run this file to try many.

PYTHONPATH=.:build/dev/python python tests/python/pt2/test_live_random_programs.py FIRST_SEED COUNT
"""

import io
import sys
import traceback

import executorch.kernels.quantized  # noqa: F401
import pytest
import torch
from executorch import exir
from executorch.runtime import Runtime
from pt2_support import on_unusual_calls
from random_programs import RandomProgram

import tautomer
from bench.pt2.compare import Original
from tautomer.executorch import EGraphPass


def check_in_pytorch(seed):
    """Returns whether there was a program to check."""
    generated = RandomProgram(seed)
    program = generated.export()
    if program is None:
        return False
    inputs = [program.example_inputs, *((args, {}) for args in generated.other_inputs(program))]
    saved = io.BytesIO()
    backend = tautomer.backends()[seed % len(tautomer.backends())]
    torch.export.save(tautomer.optimize(program, backend).program, saved)
    saved.seek(0)
    loaded, _ = Original(program, inputs, sensitive=True).check(saved)
    on_unusual_calls(program, sensitive=True).check_values(loaded)
    return True


def run_on_runtime(edge, inputs):
    buffer = edge.to_executorch().buffer
    program = Runtime.get().load_program(buffer)
    method = program.load_method("forward")
    return [output.clone() for output in method.execute([each.clone() for each in inputs])]


def check_in_executorch(seed):
    """Returns whether ExecuTorch can run the program without Tautomer."""
    generated = RandomProgram(seed)
    generated.dynamic = False  # The runtime needs bounds, which these programs lack.
    program = generated.export()
    # The runtime does not load the initial state of a buffer that is written.
    if program is None or program.run_decompositions({}).graph_signature.buffers_to_mutate:
        return False
    inputs = generated.draw()
    try:
        expected = run_on_runtime(exir.to_edge(program), inputs)
    except Exception:
        return False
    actual = run_on_runtime(exir.to_edge(program).transform([EGraphPass()]), inputs)
    for got, want in zip(actual, expected, strict=True):
        bound = (
            1e-5 * float(want.nan_to_num(0, 0, 0).abs().max()) if want.is_floating_point() else 0
        )
        torch.testing.assert_close(got, want, rtol=0, atol=bound, equal_nan=True)
    return True


@pytest.mark.parametrize(("check", "count"), [(check_in_pytorch, 12), (check_in_executorch, 4)])
def test_random_programs_keep_their_results(check, count):
    assert sum(map(check, range(count))) >= count // 2


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    checked = failed = 0
    for seed in range(first, first + count):
        for check in (check_in_pytorch, check_in_executorch):
            try:
                checked += check(seed)
            except Exception:
                print(f"seed {seed}, {RandomProgram(seed)}\n{traceback.format_exc()}", flush=True)
                failed += 1
    print(f"{checked} checks pass, {failed} fail")
    sys.exit(1 if failed else 0)
