"""Whether two programs give the same answers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tautomer._core import Error


def tolerance_for(outputs: Iterable[Any]) -> float:
    """Returns how far sums in another order may move an output, as a share of its largest value."""
    return 1e-2 if any(np.asarray(each).dtype == np.float16 for each in outputs) else 1e-4


def largest_difference(expected: Sequence[Any], actual: Sequence[Any]) -> float:
    """Returns it as a share of its output's largest value, or inf if no share describes it."""
    shares = [0.0 if len(expected) == len(actual) else np.inf]
    for want, got in zip(map(np.asarray, expected), map(np.asarray, actual), strict=False):
        if want.shape != got.shape or want.dtype.kind != "f":
            shares.append(0.0 if np.array_equal(want, got) else np.inf)
            continue
        finite = np.isfinite(want)
        if not np.array_equal(want[~finite], got[~finite], equal_nan=True):
            return float("inf")
        want, got = want[finite].astype(float), got[finite].astype(float)
        shares.append(np.abs(want - got).max(initial=0) / np.abs(want).max(initial=1e-30))
    return float(np.nan_to_num(shares, nan=np.inf, posinf=np.inf).max())


def agree(expected: Sequence[Any], actual: Sequence[Any]) -> bool:
    return largest_difference(expected, actual) <= tolerance_for(expected)


def verify(expected: Sequence[Any], actual: Sequence[Any], where: str) -> None:
    if not agree(expected, actual):
        raise Error(
            f"the optimized program differs {where}, "
            f"by {largest_difference(expected, actual):.1e} of an output's largest value"
        )
