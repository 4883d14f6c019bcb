"""The way into XNNPACK's delegates. All use of ExecuTorch's private interfaces is here.

`XnnpackBackend.preprocess` builds a delegate's graph and serializes it in one go. While the hook
is in place, serialization is put off until the graph has been rewritten.
"""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from executorch.backends.xnnpack import xnnpack_preprocess
from executorch.backends.xnnpack.operators import node_visitor
from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as schema
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

from tautomer.executorch._xnnpack.delegate import Delegate
from tautomer.executorch._xnnpack.extents import Bound

Rewrite = Callable[[Delegate], Delegate]

_WRAPPED = (
    (xnnpack_preprocess, "NamedDataStore"),
    (xnnpack_preprocess, "XnnpackBackend"),
    (xnnpack_preprocess, "serialize_xnnpack_binary"),
    (node_visitor, "get_shape"),
)
# The parts of the schema whose meaning the reader and the writer rely on. Others are only copied.
_FIELDS = {
    "ConstantDataOffset": "offset size named_key",
    "PerTensorQuant": "scale zero_point",
    "XNNBatchMatrixMultiply": "input1_id input2_id output_id flags",
    "XNNConcatenate2": "axis input1_id input2_id input3_id input4_id output_id flags input5_id",
    "XNNConvert": "input_id output_id flags",
    "XNNCopy": "input_id output_id flags",
    "XNNFullyConnected": "input1_id filter_id bias_id output_id flags",
    "XNNQuantizedTensorValue": "tensor_value quant_params",
    "XNNStaticConstantPad": "pre_paddings post_paddings padding_value input_id output_id flags",
    "XNNStaticReshape": "num_dims new_shape input_id output_id flags",
    "XNNStaticSlice": "num_dims offsets sizes input_id output_id flags",
    "XNNStaticTranspose": "num_dims perm input_id output_id flags",
    "XNNTensorValue": "datatype num_dims dims constant_buffer_idx external_id flags id_out",
    "XNode": "xnode_union debug_handle output_min_max",
}
_ALIGNMENT = 16
_lock = threading.RLock()


def obstacle() -> str | None:
    """Returns why the installed ExecuTorch cannot be hooked into, if it cannot."""
    for module, name in _WRAPPED:
        if not hasattr(module, name):
            return f"this ExecuTorch has no {module.__name__.rpartition('.')[2]}.{name}"
    for name, known in _FIELDS.items():
        kind = getattr(schema, name, None)
        if kind is None or " ".join(each.name for each in dataclasses.fields(kind)) != known:
            return f"this ExecuTorch has another {name}"
    return None


@contextlib.contextmanager
def rewriting(rewrite: Rewrite) -> Iterator[None]:
    """Passes each delegate that this thread lowers through `rewrite`."""
    with _lock:
        backend = xnnpack_preprocess.XnnpackBackend
        preprocess = backend.preprocess
        serialize = xnnpack_preprocess.serialize_xnnpack_binary
        get_shape = node_visitor.get_shape
        thread = threading.get_ident()

        def get_bounds(node: torch.fx.Node) -> list[int]:
            return list(map(Bound.of, node.meta["val"].shape, get_shape(node)))

        def put_off(graph: Any, inline_constants: bytearray) -> Any:
            if threading.get_ident() != thread or inline_constants:
                return serialize(graph, inline_constants)
            return graph

        def preprocess_and_rewrite(program: ExportedProgram, compile_specs: Any) -> Any:
            arguments = _arguments(program)
            result = preprocess(program, compile_specs)
            if isinstance(result.processed_bytes, bytes):
                return result
            graph, store = result.processed_bytes, result.data_store_output
            scalars = frozenset(i for i, tensor in enumerate(arguments) if tensor.ndim == 0)
            delegate = Delegate(graph, _embedded_constants(store), scalars)
            if (rewritten := rewrite(delegate)) is not delegate:
                graph, store = rewritten.graph, _store(rewritten, store)
            return dataclasses.replace(
                result, processed_bytes=serialize(graph, bytearray()), data_store_output=store
            )

        xnnpack_preprocess.serialize_xnnpack_binary = put_off
        node_visitor.get_shape = get_bounds
        backend.preprocess = staticmethod(preprocess_and_rewrite)
        try:
            yield
        finally:
            xnnpack_preprocess.serialize_xnnpack_binary = serialize
            node_visitor.get_shape = get_shape
            backend.preprocess = staticmethod(preprocess)


def _arguments(program: ExportedProgram) -> list[torch.Tensor]:
    """Returns the delegate's inputs and outputs, in the order of their external ids."""
    specs = program.graph_signature.input_specs
    names = {spec.arg.name for spec in specs if spec.kind == InputKind.USER_INPUT}
    inputs = [node for node in program.graph.find_nodes(op="placeholder") if node.name in names]
    outputs = program.graph.output_node().all_input_nodes
    return [node.meta["val"] for node in (*inputs, *outputs)]


def _embedded_constants(store: Any) -> dict[str, bytes]:
    return {key: store.buffers[entry.buffer_index] for key, entry in store.pte_data.items()}


def _store(delegate: Delegate, old: Any) -> Any:
    """Returns the named data of `delegate`. What `old` keeps in other files stays there."""
    store = xnnpack_preprocess.NamedDataStore()
    for key, data in delegate.constants.items():
        store.add_named_data(key, data, _ALIGNMENT)
    for tag, entries in old.external_data.items():
        for key, entry in entries.items():
            store.add_named_data(key, old.buffers[entry.buffer_index], entry.alignment, tag)
    return store.get_named_data_store_output()
