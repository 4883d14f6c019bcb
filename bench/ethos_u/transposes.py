"""Counts TOSA's transposes on the cases of ExecuTorch's own `test_transpose_counts.py`.

Those are float modules. That file is read from the installed package.
"""

from __future__ import annotations

import importlib
import logging
import sys
import warnings
from unittest import mock

import torch
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec

import tautomer.executorch
from bench import tracing
from bench.ethos_u import pipeline
from bench.table import print_row

_TESTS = "executorch.backends.arm.test"


def main() -> int:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    tracing.skip_repeated_work()
    # Only its cases are needed, and its harness wants tools that the wheel lacks.
    harness = {f"{_TESTS}.{name}": mock.MagicMock() for name in ("common", "tester.test_pipeline")}
    sys.modules.update(harness)
    cases = importlib.import_module(f"{_TESTS}.misc.test_transpose_counts").cases
    print_row("Case", "Arm's test", "Tautomer")
    print_row("---", "--:", "--:")
    counts = []
    for name, case in cases.items():
        program = torch.export.export(case.module.eval(), case.inputs)
        function = tautomer.executorch.to_edge_transform_and_lower
        edge = pipeline.lower(function, program, TosaCompileSpec("TOSA-1.0+FP"), verify=True)
        counts.append(
            (case.expected_transposes, pipeline.count(pipeline.delegates(edge), "TRANSPOSE"))
        )
        print_row(name, *map(str, counts[-1]))
    print_row(f"All {len(counts)}", *(str(sum(side)) for side in zip(*counts, strict=True)))
    return int(any(ours > theirs for theirs, ours in counts))


if __name__ == "__main__":
    sys.exit(main())
