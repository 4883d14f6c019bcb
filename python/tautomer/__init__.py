"""An equality-saturation optimizer for tensor graphs.

result = tautomer.optimize(torch.export.export(model, inputs), backend="xnnpack")
print(result.report)
"""

from tautomer._compare import compare
from tautomer._compare.results import Comparison, Measurement
from tautomer._core import VERSION, Error, backends
from tautomer._optimize import Result, optimize
from tautomer._optimizer import Options
from tautomer._report import (
    Census,
    Estimate,
    LossyRewrite,
    NodeGroup,
    OpaqueNodes,
    OperatorTotals,
    Port,
    RemainingNode,
    RemovedNode,
    Repair,
    Report,
    UnsupportedNode,
)

__all__ = [
    "Census",
    "Comparison",
    "Error",
    "Estimate",
    "LossyRewrite",
    "Measurement",
    "NodeGroup",
    "OpaqueNodes",
    "OperatorTotals",
    "Options",
    "Port",
    "RemainingNode",
    "RemovedNode",
    "Repair",
    "Report",
    "Result",
    "UnsupportedNode",
    "backends",
    "compare",
    "optimize",
]
__version__ = VERSION
