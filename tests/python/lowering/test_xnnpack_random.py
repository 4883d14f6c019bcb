"""A slice of the random modules and of the pairs of operators. docs/testing.md has the long run."""

import pytest
from random_modules import Batch, pair_batches, random_module

PAIR_BATCHES = list(pair_batches())


@pytest.mark.parametrize(
    ("first", "precision", "decomposed"),
    [(0, "float", False), (3, "float", True), (6, "static", False), (9, "dynamic", False)],
)
def test_random_modules(first, precision, decomposed):
    batch = Batch(random_module, tuple(range(first, first + 3)), precision, decomposed)
    assert batch.faults(["function", "command", "portable"]) == {}


@pytest.mark.parametrize("number", [0, 1, len(PAIR_BATCHES) // 2, -1])
def test_pairs_of_operators(number):
    assert PAIR_BATCHES[number].faults(["function", "command"]) == {}


@pytest.mark.parametrize(
    ("seed", "precision", "decomposed"), [(840, "static", False), (767, "dynamic", True)]
)
def test_a_copy_for_strides_does_not_part_an_integer_kernel(seed, precision, decomposed):
    assert Batch(random_module, (seed,), precision, decomposed).faults(["command"]) == {}
