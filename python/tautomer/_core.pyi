"""The C++ library. Internal; the names mean what they do in `include/tautomer`."""

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from typing_extensions import Buffer

_Attribute: TypeAlias = bool | int | float | str | Sequence[int] | Sequence[float]

VERSION: str

class Error(RuntimeError): ...

_Extent: TypeAlias = int | tuple[int, list[int]]

class Type:
    def __init__(self, dtype: str, shape: Sequence[_Extent], encoding: int = 0) -> None:
        """`dtype` is spelt as in a `.tg` file: "f32", "i8".

        An extent is a number, or a number times the symbols with those indices.
        """

    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[_Extent]: ...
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
    def origin(self) -> int: ...
    @property
    def notes(self) -> dict[str, _Attribute]: ...

class Graph:
    """A graph of the operators in `docs/operators.md`. Values are named by their index."""

    inside_backend: bool

    def add_symbol(self, example: int) -> int: ...
    def set_typical_size(self, name: str, size: int, must_exist: bool) -> None: ...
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

class ReadOptions:
    def __init__(
        self,
        input_shapes: Mapping[str, Sequence[int]],
        exact: bool,
        inputs_as: Mapping[str, str],
        outputs_as: Mapping[str, str],
    ) -> None: ...

def parse_onnx(model: bytes, options: ReadOptions) -> Graph: ...
def serialize_onnx(graph: Graph) -> bytes: ...
def read_onnx(path: str, options: ReadOptions) -> Graph: ...
def write_onnx(graph: Graph, path: str) -> None: ...

class Options:
    def __init__(
        self,
        backend: str,
        time_limit: float | None,
        max_layouts: int | None,
        allow_lossy: bool,
        exact: bool,
        rules: list[str],
    ) -> None: ...
    def without(self, targets: Sequence[str]) -> Options: ...
    @property
    def lowering(self) -> str: ...

def backends() -> list[str]: ...
def profile_text(name: str) -> str | None:
    """Returns the TOML of a built-in profile."""

def optimize(graph: Graph, options: Options) -> tuple[Graph, str, bytes]:
    """Returns the optimized graph, the report as JSON, and its explanation as text."""

# The structs of formats/aten/program.h. Their fields are read-only, except where noted.

class DType(enum.Enum):
    """The other members are spelt as in a `.tg` file."""

    unknown = ...

class AtenValueKind(enum.Enum):
    TENSOR = ...
    SYM_INT = ...
    OTHER = ...

class AtenMemoryFormat(enum.Enum):
    """Spelt as in `torch`."""

    contiguous_format = ...
    channels_last = ...
    channels_last_3d = ...
    preserve_format = ...

class AtenArgumentKind(enum.Enum):
    NONE = ...
    BOOL = ...
    INT = ...
    FLOAT = ...
    STRING = ...
    DTYPE = ...
    MEMORY_FORMAT = ...
    VALUE = ...
    LIST = ...
    FOREIGN = ...

class AtenEffects(enum.Enum):
    FROM_TARGET = ...
    NONE = ...
    ORDERED = ...
    MUTATES = ...

class AtenRole(enum.Enum):
    ARGUMENT = ...
    BUFFER = ...
    WEIGHT = ...

class AtenDialect(enum.Enum):
    ATEN = ...
    CORE = ...
    EDGE = ...

class AtenSize:
    value: int
    expression: str
    def __init__(self, value: int, expression: str = "") -> None: ...

class AtenValue:
    name: str
    kind: AtenValueKind
    dtype: DType
    sizes: list[AtenSize]
    strides: list[AtenSize]
    storage_offset: AtenSize
    encoding: int  # Writable.
    def __init__(
        self,
        name: str,
        kind: AtenValueKind,
        dtype: DType = ...,
        sizes: Sequence[AtenSize] = (),
        strides: Sequence[AtenSize] = (),
        storage_offset: AtenSize = ...,
    ) -> None: ...
    def has_layout_of(self, other: AtenValue, /) -> bool:
        """Whether all but the name and the encoding is equal."""

class AtenInput:
    value: AtenValue
    origin: int
    def __init__(
        self,
        value: AtenValue,
        role: AtenRole,
        load: Callable[[], object] | None = None,
        storage: str = "",
    ) -> None:
        """`load` gives a constant's elements, contiguous, with the buffer protocol or DLPack."""

    def data(self) -> bytearray: ...

class AtenArgument:
    kind: AtenArgumentKind
    integer: int
    real: float
    text: str
    items: list[AtenArgument]
    def __init__(
        self,
        kind: AtenArgumentKind,
        integer: int = 0,
        real: float = 0.0,
        text: str = "",
        items: Sequence[AtenArgument] = (),
    ) -> None: ...

class AtenNamedArgument:
    name: str
    argument: AtenArgument
    keyword: bool
    def __init__(self, name: str, argument: AtenArgument, keyword: bool) -> None: ...

class AtenNode:
    name: str
    target: str
    arguments: list[AtenNamedArgument]
    results: list[AtenValue]
    notes: dict[str, _Attribute]
    origin: int
    unchanged: bool
    def __init__(
        self,
        name: str,
        target: str,
        arguments: Sequence[AtenNamedArgument],
        results: Sequence[AtenValue],
        effects: AtenEffects,
        attributes: Mapping[str, _Attribute],
        notes: Mapping[str, _Attribute],
        opaque: bool,
        module: str,
    ) -> None: ...

class AtenProgram:
    takes_constants: bool
    inputs: list[AtenInput]
    nodes: list[AtenNode]
    outputs: list[AtenArgument]
    def __init__(
        self,
        dialect: AtenDialect,
        inputs: Sequence[AtenInput],
        nodes: Sequence[AtenNode],
        outputs: Sequence[AtenArgument],
        nested: bool,
        mutates_arguments: bool,
    ) -> None: ...

def import_aten(
    program: AtenProgram, may_write: Callable[[str, DType, bool], bool], options: Options
) -> Graph: ...
def export_aten(graph: Graph) -> AtenProgram: ...
