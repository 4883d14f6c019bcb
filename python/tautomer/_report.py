"""What an optimization did."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

_Record = TypeVar("_Record")
_Sized = TypeVar("_Sized", "RemovedNode", "RemainingNode")


@dataclass(frozen=True)
class OperatorTotals:
    """The nodes of one operator in a graph."""

    count: int
    cost: float
    overhead_bytes: int
    """The bytes that they write, if they only move or convert data that is not constant."""


@dataclass(frozen=True)
class UnsupportedNode:
    """A node that the back end has no kernel for as it stands."""

    name: str
    op: str
    reason: str


@dataclass(frozen=True)
class LossyRewrite:
    """A rewrite that may have changed the results. Applied only with `allow_lossy`."""

    rule: str
    node: str
    error_bound: str


@dataclass(frozen=True)
class Repair:
    """A node of the input that the back end's passes might have lowered wrongly, or not at all."""

    node: str
    reason: str


@dataclass(frozen=True)
class RemovedNode:
    """A node of the input that only moved or converted data, and that the result does without."""

    name: str
    op: str
    bytes: int
    rules: Sequence[str]
    """The rules that made it unnecessary."""


@dataclass(frozen=True)
class RemainingNode:
    """A node of the result that only moves or converts data, or one that the back end will add."""

    name: str
    op: str
    bytes: int
    cause: str
    """What holds it there: `"kernel_layout"`, `"kernel_type"`, `"opaque"`, `"graph_input"`,
    `"graph_output"`, `"lossy"`, `"limit"`, or `"needed"` where the model itself asks for it."""
    reason: str
    """The same in words, with the names of the nodes that hold it."""


@dataclass(frozen=True)
class NodeGroup:
    """The nodes of one operator that come from one module, in all layers."""

    module: str
    op: str
    count: int
    cost: float
    reason: str
    """Why the back end does not run them, if it does not."""
    advice: str


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    type: str
    scale: float
    """If it is codes, each stands for `(code - zero_point) * scale`. Else 0."""
    zero_point: int
    nhwc_saves: float
    """The cost that would go if the caller had it channels-last."""
    codes_save: float
    """The same for the model's integer codes."""


@dataclass(frozen=True)
class Estimate:
    """What Vela estimates for one partition, without Tautomer and with it."""

    cycles_before: int
    cycles_after: int
    sram_before: int
    sram_after: int


@dataclass(frozen=True)
class OpaqueNodes:
    """Nodes of one operator that the optimizer could not look into, for one reason."""

    op: str
    count: int
    reason: str


@dataclass(frozen=True)
class Census:
    """The nodes of an ONNX model, with those of its bodies and functions."""

    nodes_before: int
    nodes_after: int
    operations: int
    """The input's nodes that are no constants."""
    opaque: Sequence[OpaqueNodes]
    """The most come first."""


@dataclass(frozen=True)
class Report:
    """The same figures as in `optimize-egraph --report`."""

    backend: str
    cost_before: float
    cost_after: float
    unit: str
    """That of all costs, such as `"ns"`. May be empty."""
    proven_optimal: bool
    """No program in the e-graph is cheaper under this profile."""
    stop_reason: str
    """`"saturated"`, `"node_limit"`, `"iteration_limit"` or `"time_limit"`."""
    layout_cap_hit: bool
    seconds: float
    rounds: int
    enodes: int
    eclasses: int
    before: Mapping[str, OperatorTotals]
    after: Mapping[str, OperatorTotals]
    rules: Mapping[str, int]
    """How many equalities each rule added."""
    applied: Mapping[str, int]
    """How many nodes each rule replaced or made unnecessary."""
    rounded: bool
    """The result may rest on a rule of the grade `rounding`."""
    grown: Mapping[str, int]
    """If the constants take more bytes than the input's: how many of those each rule spent."""
    unsupported: Sequence[UnsupportedNode]
    lossy: Sequence[LossyRewrite]
    repairs: Sequence[Repair]
    removed: Sequence[RemovedNode]
    """Largest first."""
    remaining: Sequence[RemainingNode]
    """Largest first."""
    sources: Mapping[str, str]
    """For each rewritten node with another name: the node of the input that it descends from."""
    dearest: Sequence[NodeGroup]
    """The result's whole cost, the dearest group first."""
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    explanation: str = dataclasses.field(repr=False)
    """What `optimize-egraph --explain` prints."""
    estimate: Estimate | None = None
    census: Census | None = None

    def __str__(self) -> str:
        before, after = (
            sum(totals.overhead_bytes for totals in side.values())
            for side in (self.before, self.after)
        )
        proof = "proven optimal" if self.proven_optimal else "not proven optimal"
        nodes = ""
        if census := self.census:
            opaque = sum(each.count for each in census.opaque)
            nodes = f"nodes {census.nodes_before:,} -> {census.nodes_after:,} ({opaque:,} opaque), "
            proof += " around the opaque nodes" if opaque and self.proven_optimal else ""
        grown = "".join(
            f"; {size:,} more bytes of constants buy {rule}" for rule, size in self.grown.items()
        )
        judged = ""
        if by := self.estimate:
            judged = f"; Vela estimates {by.cycles_before:,} -> {by.cycles_after:,} cycles"
        costs = f"{self.cost_before:,.0f} -> {self.cost_after:,.0f} {self.unit}".rstrip()
        return (
            f"{self.backend}: {nodes}cost {costs}, overhead bytes {before:,} -> {after:,} "
            f"({proof}, {self.seconds:.2f} s){grown}{judged}"
        )


def _record(kind: type[_Record], fields: Mapping[str, Any]) -> _Record:
    return kind(**{name: fields[name] for name in kind.__annotations__})


def from_json(text: str, explanation: str) -> Report:
    fields = json.loads(text) | {"explanation": explanation, "estimate": None}
    if census := fields.setdefault("census", None):
        opaque = tuple(_record(OpaqueNodes, each) for each in census["opaque"])
        fields["census"] = _record(Census, census | {"opaque": opaque})
    for side in ("before", "after"):
        fields[side] = {op: _record(OperatorTotals, each) for op, each in fields[side].items()}
    for key, kind in (
        ("unsupported", UnsupportedNode),
        ("lossy", LossyRewrite),
        ("repairs", Repair),
        ("removed", RemovedNode),
        ("remaining", RemainingNode),
        ("dearest", NodeGroup),
        ("inputs", Port),
        ("outputs", Port),
    ):
        fields[key] = tuple(_record(kind, each) for each in fields[key])
    return _record(Report, fields)


def _add_totals(
    first: Mapping[str, OperatorTotals], second: Mapping[str, OperatorTotals]
) -> dict[str, OperatorTotals]:
    sums = {**first, **second}
    for op in first.keys() & second.keys():
        a, b = first[op], second[op]
        sums[op] = OperatorTotals(
            a.count + b.count, a.cost + b.cost, a.overhead_bytes + b.overhead_bytes
        )
    return sums


def _largest_first(*nodes: _Sized) -> tuple[_Sized, ...]:
    return tuple(sorted(nodes, key=lambda node: -node.bytes))


def combine(first: Report, second: Report) -> Report:
    """Returns the report on two graphs together."""
    return dataclasses.replace(
        first,
        cost_before=first.cost_before + second.cost_before,
        cost_after=first.cost_after + second.cost_after,
        proven_optimal=first.proven_optimal and second.proven_optimal,
        stop_reason=second.stop_reason if first.stop_reason == "saturated" else first.stop_reason,
        layout_cap_hit=first.layout_cap_hit or second.layout_cap_hit,
        seconds=first.seconds + second.seconds,
        rounds=max(first.rounds, second.rounds),
        enodes=max(first.enodes, second.enodes),
        eclasses=max(first.eclasses, second.eclasses),
        before=_add_totals(first.before, second.before),
        after=_add_totals(first.after, second.after),
        rules=dict(Counter(first.rules) + Counter(second.rules)),
        applied=dict(Counter(first.applied) + Counter(second.applied)),
        rounded=first.rounded or second.rounded,
        grown=dict(Counter(first.grown) + Counter(second.grown)),
        unsupported=(*first.unsupported, *second.unsupported),
        lossy=(*first.lossy, *second.lossy),
        repairs=(*first.repairs, *second.repairs),
        removed=_largest_first(*first.removed, *second.removed),
        remaining=_largest_first(*first.remaining, *second.remaining),
        dearest=tuple(sorted((*first.dearest, *second.dearest), key=lambda group: -group.cost)),
        sources={**second.sources, **first.sources},
        explanation=f"{first.explanation}\n{second.explanation}",
    )


def changed(report: Report) -> bool:
    """Whether the optimizer returned another graph than it was given."""
    cheaper = report.cost_after != report.cost_before or report.after != report.before
    return cheaper or bool(report.repairs)
