"""Tautomer after the Qualcomm back end's own layout pass, on int8 models."""

from __future__ import annotations

import logging
import sys
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

from executorch.backends.qualcomm._passes.qnn_pass_manager import QnnPassManager
from executorch.exir import EdgeProgramManager

from bench import zoo
from bench.lowering import harness
from bench.lowering.qnn import emulator, pipeline
from tautomer.executorch import to_edge_transform_and_lower_to_qnn
from tautomer.executorch._qnn import partition

TARGETS = harness.Targets(total=0.85)


def _timing(owner: Any, name: str, watch: harness.Stopwatch) -> AbstractContextManager[Any]:
    """Adds the calls of a function or a method to `watch`."""
    function = getattr(owner, name)

    def timed(*args: Any, **kwargs: Any) -> Any:
        with watch:
            return function(*args, **kwargs)

    return mock.patch.object(owner, name, timed)


def measure(name: str) -> harness.Measurement:
    inputs = [zoo.inputs(name, seed) for seed in range(2)]
    model = pipeline.quantize(zoo.build(name), inputs[:1])
    stock_time, our_time = harness.Stopwatch(), harness.Stopwatch()
    # The back end's passes alone: neither tracing, nor partitioning, nor the op builders.
    with (
        _timing(QnnPassManager, "_transform", stock_time),
        _timing(EdgeProgramManager, "transform", stock_time),
    ):
        stock = pipeline.lower(model, inputs[0]).exported_program()
    with _timing(partition, "optimize_partition", our_time):
        ours = pipeline.lower(
            model, inputs[0], to_edge_transform_and_lower_to_qnn
        ).exported_program()

    harness.assert_same_outputs(emulator.Program(stock), emulator.Program(ours), inputs)
    counts = pipeline.count(stock), pipeline.count(ours)
    return harness.Measurement(*counts, stock_time.seconds, our_time.seconds)


def main() -> int:
    arguments = harness.parser(__doc__).parse_args()
    logging.disable(logging.WARNING)
    return 0 if harness.run(arguments.models, measure, TARGETS, arguments.json) else 1


if __name__ == "__main__":
    sys.exit(main())
