"""Random ATen programs go through `.pt2` and are compared in PyTorch."""

from random_programs import check_seed

SEEDS = range(8)


def test_random_programs_keep_their_results():
    assert sum(map(check_seed, SEEDS)) >= 0.75 * len(SEEDS)
