"""The C++ library. Internal; the names mean what they do in `include/tautomer`."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from typing_extensions import Buffer

_Attribute: TypeAlias = bool | int | float | str | Sequence[int] | Sequence[float]

VERSION: str

class Error(RuntimeError): ...

class Type:
    def __init__(self, dtype: str, shape: Sequence[int], encoding: int = 0) -> None:
        """`dtype` is spelt as in a `.tg` file: "f32", "i8"."""

    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def encoding(self) -> int: ...

class Value:
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> Type: ...
    @property
    def producer(self) -> int | None: ...
    @property
    def is_constant(self) -> bool: ...
    def data(self) -> bytearray:
        """Returns a copy of a constant's elements."""

class Node:
    @property
    def op(self) -> str: ...
    @property
    def operands(self) -> list[int]: ...
    @property
    def results(self) -> list[int]: ...
    @property
    def attributes(self) -> dict[str, _Attribute]: ...
    @property
    def effect(self) -> bool: ...
    @property
    def origin(self) -> int: ...
    @property
    def spelling(self) -> str: ...
    @property
    def notes(self) -> dict[str, _Attribute]: ...

class Graph:
    """A graph of the operators in `docs/operators.md`. Values are named by their index."""

    inside_backend: bool

    def add_input(self, name: str, type: Type) -> int: ...
    def add_constant(self, name: str, type: Type, data: Buffer) -> int:
        """Shares the memory of `data`, which must be contiguous."""

    def add_node(
        self,
        op: str,
        operands: Sequence[int],
        results: Sequence[tuple[str, Type]],
        attributes: Mapping[str, _Attribute] = {},
        *,
        effect: bool = False,
        origin: int = -1,
        spelling: str = "",
        notes: Mapping[str, _Attribute] = {},
    ) -> list[int]: ...
    def add_output(self, value: int) -> None: ...
    def value(self, index: int) -> Value: ...
    def nodes(self) -> list[Node]: ...
    def inputs(self) -> list[int]: ...
    def outputs(self) -> list[int]: ...

def interpret(graph: Graph) -> list[bytearray]:
    """Runs a graph without inputs in the reference interpreter, and returns its outputs' bytes."""
