"""Counts the overhead bytes of a program lowered to XNNPACK, from its serialized delegates."""

from __future__ import annotations

import json
import math
import tempfile
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from executorch.backends.xnnpack.serialization import xnnpack_graph_serialize
from executorch.exir._serialize._flatbuffer import _flatc_decompile
from executorch.exir.delegate import executorch_call_delegate
from torch import fx
from torch.export import ExportedProgram

from bench.lowering import overhead

_SCHEMA = Path(xnnpack_graph_serialize.__file__).with_name("schema.fbs")
_KINDS = {
    "XNNStaticTranspose": "permute",
    "XNNCopy": "copy",
    "XNNStaticSlice": "slice",
    "XNNStaticConstantPad": "pad",
    **{f"XNNConcatenate{operands}": "cat" for operands in range(2, 6)},
}
_FLOAT_WIDTHS = {"xnn_datatype_fp32": 4, "xnn_datatype_fp16": 2, "xnn_datatype_bf16": 2}
_EXTERNAL_INPUT = 1


def delegate_calls(program: ExportedProgram) -> list[fx.Node]:
    return [node for node in program.graph.nodes if node.target is executorch_call_delegate]


def outside_operators(program: ExportedProgram) -> Counter[str]:
    """Counts the calls that no delegate took, apart from views, which the runtime does not copy.

    `full_like` counts as `full`.
    """
    schemas = (getattr(node.target, "_schema", None) for node in program.graph.nodes)
    names = (each.name.removesuffix("_like") for each in schemas if each)
    return Counter(name for name in names if name != "aten::view_copy")


def decode(blob: bytes) -> Any:
    """Returns the `XNNGraph` in a delegate's bytes, as JSON."""
    header_type = xnnpack_graph_serialize.XNNHeader
    header = header_type.from_bytes(blob[: header_type.EXPECTED_LENGTH])
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "graph.bin")
        binary.write_bytes(blob[header.flatbuffer_offset :][: header.flatbuffer_size])
        _flatc_decompile(folder, str(_SCHEMA), str(binary))
        text = binary.with_suffix(".json").read_text()
    return json.loads(text.replace("inf", "Infinity"))


def _count_delegate(graph: Any, varying_inputs: Collection[int]) -> Counter[str]:
    values = (value["xvalue_union"] for value in graph["xvalues"])
    tensors = {each["id_out"]: each for each in (v.get("tensor_value", v) for v in values)}
    varying = {
        index
        for index, tensor in tensors.items()
        if tensor["flags"] & _EXTERNAL_INPUT and tensor["external_id"] in varying_inputs
    }
    counts: Counter[str] = Counter()
    for node in graph["xnodes"]:
        operator, fields = node["xnode_union_type"], node["xnode_union"]
        ids = {name: index for name, index in fields.items() if name.endswith("_id")}
        if varying.isdisjoint(ids.values()):
            continue
        results = [index for name, index in ids.items() if name.startswith("output")]
        varying.update(results)
        result = tensors[results[0]]
        is_float = result["datatype"] in _FLOAT_WIDTHS
        kind = _KINDS.get(operator)
        if operator == "XNNConvert":
            kind = "dequantize" if is_float else "quantize"
        elif operator == "XNNClamp" and not is_float:
            kind = "integer clamp"
        if kind:
            counts[kind] += math.prod(result["dims"]) * _FLOAT_WIDTHS.get(result["datatype"], 1)
    return counts


def count(program: ExportedProgram) -> Counter[str]:
    """Counts the delegates of `program` and what is left outside them."""
    counts = overhead.count(program)
    varying = overhead.varying_nodes(program.graph, overhead.constant_inputs(program))
    for call in delegate_calls(program):
        module: Any = call.args[0]
        graph = decode(getattr(program.graph_module, module.target).processed_bytes)
        inputs = {index for index, argument in enumerate(call.args[1:]) if argument in varying}
        counts += _count_delegate(graph, inputs)
    return counts
