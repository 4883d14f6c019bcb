"""Tautomer after the Qualcomm back end's own layout pass, on int8 models."""

from __future__ import annotations

import copy
import logging
import sys
import warnings
from typing import Any
from unittest import mock

from executorch.backends.qualcomm._passes.qnn_pass_manager import QnnPassManager
from executorch.backends.qualcomm.qnn_preprocess import QnnBackend
from executorch.exir import EdgeProgramManager

from bench import zoo
from bench.lowering import harness
from bench.lowering.qnn import emulator, pipeline
from tautomer.executorch._qnn import QnnIntegration, partition

TARGETS = harness.Targets(total=0.85)


def measure(name: str) -> harness.Measurement:
    """Lowers the model once, and preprocesses each partition both without and with Tautomer."""
    inputs = [zoo.inputs(name, seed) for seed in range(2)]
    model = pipeline.quantize(zoo.build(name), inputs[:1])
    stock_time, our_time = harness.Stopwatch(), harness.Stopwatch()
    preprocess = QnnBackend.preprocess_multimethod
    our_binaries: dict[bytes, bytes] = {}

    def preprocess_twice(partitions: Any, specs: Any) -> Any:
        with (
            our_time.timing(partition, "optimize_partition"),
            QnnIntegration({}, False, []).lowering(),
        ):
            stock_seconds = stock_time.seconds
            ours = preprocess(copy.deepcopy(partitions), specs)
            stock_time.seconds = stock_seconds
        stock = preprocess(partitions, specs)
        for before, after in zip(stock["forward"], ours["forward"], strict=True):
            our_binaries[before.processed_bytes] = after.processed_bytes
        return stock

    # The back end's passes alone are timed: not tracing, partitioning or the op builders.
    with (
        stock_time.timing(QnnPassManager, "_transform"),
        stock_time.timing(EdgeProgramManager, "transform"),
        mock.patch.object(QnnBackend, "preprocess_multimethod", preprocess_twice),
    ):
        program = pipeline.lower(model, inputs[0]).exported_program()

    assert our_time.seconds > 0, "Tautomer was not timed"
    stock, stock_bytes = emulator.Program(program), pipeline.count(program)
    for delegate in program.graph_module.children():
        delegate._processed_bytes = our_binaries[delegate.processed_bytes]
    harness.assert_same_outputs(stock, emulator.Program(program), inputs)
    our_bytes = pipeline.count(program)
    return harness.Measurement(stock_bytes, our_bytes, stock_time.seconds, our_time.seconds)


def main() -> int:
    arguments = harness.parser(__doc__).parse_args()
    logging.disable(logging.WARNING)
    warnings.filterwarnings("error", "Tautomer")  # It fell back to the stock lowering.
    return 0 if harness.run(arguments.models, measure, TARGETS, arguments.json) else 1


if __name__ == "__main__":
    sys.exit(main())
