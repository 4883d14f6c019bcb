"""Optimizes one delegate."""

from __future__ import annotations

import warnings

from tautomer import _core, _report
from tautomer._optimizer import Optimizer
from tautomer.executorch._xnnpack.delegate import Delegate, UnsupportedError
from tautomer.executorch._xnnpack.reader import Reader
from tautomer.executorch._xnnpack.writer import write


def optimize(delegate: Delegate, optimizer: Optimizer, reports: list[_report.Report]) -> Delegate:
    """Returns a cheaper delegate or the same one, and adds to `reports`."""
    try:
        reader = Reader(delegate, optimizer.sizes)
        graph, report = optimizer.at({})(reader.graph)
        if _report.changed(report):
            delegate = write(graph, reader)
    except (UnsupportedError, _core.Error) as error:
        warnings.warn(f"An XNNPACK delegate is left as it is: {error}", stacklevel=1)
    else:
        reports.append(report)
    return delegate
