"""Tautomer in ExecuTorch's lowering pipelines. Needs the `executorch` extra."""

from tautomer.executorch._lower import to_edge_transform_and_lower
from tautomer.executorch._pass import EGraphPass
from tautomer.executorch._qnn import to_edge_transform_and_lower_to_qnn

__all__ = ["EGraphPass", "to_edge_transform_and_lower", "to_edge_transform_and_lower_to_qnn"]
