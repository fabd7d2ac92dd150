"""The plain values that describe sections.

The extension refers to this module, its classes and their fields by name.
"""

import operator
from collections.abc import Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    import typing_extensions

    # NumPy's type stubs declare its arrays to be buffers only from Python 3.12 on.
    Buffer: TypeAlias = typing_extensions.Buffer | np.ndarray[Any, Any]

Kind: TypeAlias = Literal["executable", "metadata", "opaque", "tensor", "feed", "signature"]
# The values are None, bool, int, float, str, bytes, and lists and maps of them.
Attributes: TypeAlias = Mapping[str, Any]


class Unsigned(int):
    """Marks an attribute to be stored as unsigned. A plain int is stored as signed if it fits."""


class Float32(float):
    """Marks an attribute to be stored in 32 bits. A plain float is stored in 64."""


@dataclass(frozen=True)
class Target:
    """Describes a device. It is the one that a section needs, or the one that you have.

    A section fits a device if the device has each of the section's `properties`, with the same
    value, and all of the section's `features`.
    """

    properties: Mapping[str, str] = field(default_factory=dict)
    features: Set[str] = frozenset()

    def __post_init__(self) -> None:
        if isinstance(self.features, str):
            raise TypeError("features is a set of strings, not one string")

    def __hash__(self) -> int:
        return hash((frozenset(self.properties.items()), frozenset(self.features)))


# A plain mapping means a Target with those properties and no features.
TargetLike: TypeAlias = Target | Mapping[str, str]
# A name that `targets_of` takes, the targets that a device runs with the best first, or just one.
Device: TypeAlias = str | Sequence[TargetLike] | TargetLike


@dataclass(frozen=True)
class TensorInfo:
    """A row-major array's type and shape.

    `dtype` is a name such as "f32" or "bf16". A type that the format does not define also needs
    `block`, a pair (elements, bytes): that many elements take that many bytes.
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
    """One input or output of a program.

    A program may run as several copies, called replicas. `info` is the type and shape for one
    replica, and `per_replica` says whether replicas may have different values. `handle` is the
    device runtime's name for the anchor. `programs` lists the entry points that use it.
    """

    name: str
    info: TensorInfo
    direction: Literal["input", "output", "unknown"]
    _: KW_ONLY
    handle: str = ""
    per_replica: bool = False
    programs: list[int] = field(default_factory=list)


@dataclass(kw_only=True)
class ProgramFlow:
    """Which entry points to run, in what order.

    Those in `load` put the weights on the device, those in `main` make one run, and those in `save`
    fetch the weights back. `names` gives names to the numbers.
    """

    load: list[int] = field(default_factory=list)
    main: list[int] = field(default_factory=list)
    save: list[int] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class Metadata:
    """What a runtime must know about a program."""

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
