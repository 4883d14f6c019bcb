"""Random modules on Arm's back end, against the stock lowering in TOSA's reference model.

python tests/python/lowering/arm_modules.py FIRST_BATCH BATCHES
"""

import logging
import sys
import warnings

import torch
from executorch import exir
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from random_modules import random_module
from torch import nn
from ways_in import Net

import tautomer.executorch
from bench.ethos_u import pipeline
from bench.tracing import skip_repeated_work

MODULES_PER_BATCH = 3
# By turns, with the bits of an activation.
TARGETS = [
    (EthosUCompileSpec("ethos-u85-256"), 8),
    (EthosUCompileSpec("ethos-u55-128"), 8),
    (TosaCompileSpec("TOSA-1.0+INT"), 8),
    (EthosUCompileSpec("ethos-u85-256"), 16),
]


class StockFailsError(Exception):
    pass


def both(model, inputs, spec, bits=8, **options):
    """Returns the stock lowering, ours and our reports, once they have given the same bits."""
    reports = []
    with pipeline.keeping_tosa():
        try:
            program = pipeline.quantize(model, [inputs], spec, bits)
            stock = pipeline.lower(exir.to_edge_transform_and_lower, program, spec)
            trials = [inputs, tuple(1.5 * x.flip(-1) for x in inputs)]
            expected = [pipeline.run(stock, each, {}) for each in trials]
        except Exception as error:
            raise StockFailsError from error
        function = tautomer.executorch.to_edge_transform_and_lower
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "A TOSA partition")
            ours = pipeline.lower(function, program, spec, reports=reports, **options)
    for each, wanted in zip(trials, expected, strict=True):
        torch.testing.assert_close(pipeline.run(ours, each, {}), wanted, rtol=0, atol=0)
    assert pipeline.cpu_operators(ours) <= pipeline.cpu_operators(stock)
    return stock, ours, reports


def check(seeds, spec, bits):
    """Returns how many of the modules the stock lowering takes, and how many partitions change."""
    modules, inputs = zip(*map(random_module, seeds), strict=True)
    model = Net(
        lambda m, *xs: [each(x) for each, x in zip(m.modules_, xs, strict=True)],
        modules_=nn.ModuleList(modules),
    )
    try:
        # What stays on the CPU in floats would else be free to round in another way.
        stock, ours, _ = both(model, inputs, spec, bits, exact=True)
    except StockFailsError:
        alone = [check([seed], spec, bits) for seed in seeds] if len(seeds) > 1 else [(0, 0)]
        return tuple(map(sum, zip(*alone, strict=True)))
    return len(seeds), len(set(pipeline.delegates(ours)) - set(pipeline.delegates(stock)))


def check_batch(number):
    seeds = range(number * MODULES_PER_BATCH, (number + 1) * MODULES_PER_BATCH)
    return check(seeds, *TARGETS[number % len(TARGETS)])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    skip_repeated_work()
    first, count = map(int, sys.argv[1:])
    for number in range(first, first + count):
        print(
            "{}: {} modules, {} changed partitions".format(number, *check_batch(number)), flush=True
        )
