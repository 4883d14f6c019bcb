import gc
import signal

import numpy as np
import pytest

import tautomer
from tautomer._core import Graph, Type, optimize
from tautomer._optimizer import Optimizer


def test_a_graph_reads_back_as_it_was_built():
    graph = Graph()
    x = graph.add_input("x", Type("f32", [2, 3], encoding=7))
    results = [("y", Type("f32", [3, 2], encoding=7))]
    (y,) = graph.add_node("permute", [x], results, {"dims": [1, 0]}, origin=5, notes={"mine": True})
    graph.add_output(y)

    (node,) = graph.nodes()
    assert (node.op, node.operands, node.results) == ("permute", graph.inputs(), graph.outputs())
    assert (node.attributes, node.origin, node.notes) == ({"dims": [1, 0]}, 5, {"mine": True})
    result = graph.value(y)
    assert (result.name, result.producer, result.is_constant) == ("y", 0, False)
    assert (result.type.dtype, result.type.shape, result.type.encoding) == ("f32", [3, 2], 7)


@pytest.mark.parametrize("wrap", [bytes, bytearray, lambda data: np.frombuffer(data, np.int16)])
def test_a_constant_keeps_its_buffer_alive(wrap):
    graph = Graph()
    constant = graph.add_constant("c", Type("i16", [2]), wrap(bytes(range(4))))
    gc.collect()
    assert graph.value(constant).data() == bytes(range(4))


def test_mistakes_raise_an_error_that_names_the_value():
    graph = Graph()
    x = graph.add_input("x", Type("f32", [2, 3]))
    with pytest.raises(tautomer.Error, match="permute"):
        graph.add_node("permute", [x], [("y", Type("f32", [3, 2]))], {"dims": [0]})
    with pytest.raises(tautomer.Error, match="short: "):
        graph.add_constant("short", Type("f32", [2]), b"1234")
    with pytest.raises(tautomer.Error, match="no value 9"):
        graph.value(9)
    with pytest.raises(tautomer.Error, match="float128"):
        Type("float128", [])


def test_a_signal_stops_a_search():
    graph, kind = Graph(), Type("f32", [4, 4])
    value = graph.add_input("x", kind)
    for op, attributes in [("permute", {"dims": [1, 0]}), ("sin", {})] * 15_000:
        (value,) = graph.add_node(op, [value], [("", kind)], attributes)
    graph.add_output(value)
    finished = []

    def interrupt(*_):
        raise KeyboardInterrupt

    options, handler = Optimizer("portable", {}).options, signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        with pytest.raises(KeyboardInterrupt):
            # No Python runs between the two, so a handler that ran only afterwards would be late.
            finished.extend(map(optimize, [graph], [options]))
    finally:
        signal.signal(signal.SIGALRM, handler)
    assert not finished
