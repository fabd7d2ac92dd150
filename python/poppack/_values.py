"""What is said about sections. `native/values.cpp` reads and makes these by their field names."""

import operator
from collections.abc import Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["executable", "metadata", "opaque", "tensor", "feed", "signature"]
# None, bool, int, float, str, bytes, and lists and maps of them.
Attributes: TypeAlias = Mapping[str, Any]


class Unsigned(int):
    """An attribute that is stored as unsigned. A plain int is signed if it fits."""


class Float32(float):
    """An attribute that is stored in 32 bits. A plain float has 64."""


@dataclass(frozen=True)
class Target:
    """What a section needs of a device, or what a device is and has."""

    properties: Mapping[str, str] = field(default_factory=dict)
    features: Set[str] = frozenset()

    def __post_init__(self) -> None:
        if isinstance(self.features, str):
            raise TypeError("features is a set of strings, not one string")

    def __hash__(self) -> int:
        return hash((frozenset(self.properties.items()), frozenset(self.features)))


# A mapping stands for a Target with those properties.
TargetLike: TypeAlias = Target | Mapping[str, str]


@dataclass(frozen=True)
class TensorInfo:
    """The type and shape of a row-major array.

    `dtype` is a name such as "f32" or "bf16". One that is not standard needs `block`: how many
    elements take how many bytes.
    """

    dtype: str
    shape: Sequence[int]
    block: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(map(operator.index, self.shape)))
        if self.block is not None:
            object.__setattr__(self, "block", tuple(self.block))


@dataclass
class Anchor:
    """One input or output of a program. `info` is for one replica."""

    name: str
    info: TensorInfo
    direction: Literal["input", "output", "unknown"]
    _: KW_ONLY
    handle: str = ""
    per_replica: bool = False
    programs: list[int] = field(default_factory=list)


@dataclass(kw_only=True)
class ProgramFlow:
    """Which entry points to run: to load weights, for each run, and to fetch weights back."""

    load: list[int] = field(default_factory=list)
    main: list[int] = field(default_factory=list)
    save: list[int] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class Metadata:
    """What a runtime needs to know to run a program."""

    anchors: list[Anchor] = field(default_factory=list)
    flow: ProgramFlow = field(default_factory=ProgramFlow)
    replication_factor: int = 1
    device_count: int = 1
    process_count: int = 1
    training: bool = False
    iterations: int = 1
    seed_handle: str = ""
    engine_options: list[tuple[str, str]] = field(default_factory=list)
    device_options: list[tuple[str, str]] = field(default_factory=list)
