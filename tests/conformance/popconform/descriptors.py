"""Descriptors, as FlatBuffers' tables and as canonical maps. Neither checks any rule."""

from dataclasses import dataclass, field

from .flat import Array, Inline, numbers, scalar
from .values import Encoded, Unsigned, attribute_bytes, hash_field, hash_text

EXECUTABLE, METADATA, OPAQUE, TENSOR, FEED, SIGNATURE = range(1, 7)

Pairs = list[tuple[str, str]]


def _unsigned(items: list[int]) -> list[Unsigned]:
    return [Unsigned(item) for item in items]


def _pair_tables(pairs: Pairs) -> list[dict] | None:
    return [{"key": key, "value": value} for key, value in pairs] or None


@dataclass
class Info:
    type: str = "u8"
    shape: list[int] = field(default_factory=list)
    block_elements: int = 1
    block_bytes: int = 1

    def table(self) -> dict:
        return {
            "type": self.type,
            "block_elements": scalar("I", self.block_elements)
            if self.block_elements != 1
            else None,
            "block_bytes": scalar("I", self.block_bytes),
            "shape": numbers("Q", self.shape) if self.shape else None,
        }

    def as_map(self) -> dict:
        return {
            "type": self.type,
            "block_elements": Unsigned(self.block_elements),
            "block_bytes": Unsigned(self.block_bytes),
            "shape": _unsigned(self.shape),
        }


@dataclass
class Anchor:
    name: str = ""
    handle: str = ""
    tensor: Info = field(default_factory=Info)
    direction: int = 0
    per_replica: int = 0
    programs: list[int] = field(default_factory=list)

    def table(self) -> dict:
        return {
            "name": self.name or None,
            "handle": self.handle or None,
            "tensor": self.tensor.table(),
            "direction": scalar("B", self.direction),
            "per_replica": scalar("B", self.per_replica),
            "programs": numbers("I", self.programs),
        }

    def as_map(self) -> dict:
        return {
            **vars(self),
            "tensor": self.tensor.as_map(),
            "direction": Unsigned(self.direction),
            "per_replica": self.per_replica != 0,
            "programs": _unsigned(self.programs),
        }


@dataclass
class Metadata:
    anchors: list[Anchor] = field(default_factory=list)
    load: list[int] = field(default_factory=list)
    main: list[int] = field(default_factory=list)
    save: list[int] = field(default_factory=list)
    program_names: list[tuple[int, str]] = field(default_factory=list)
    replication_factor: int = 1
    device_count: int = 1
    process_count: int = 1
    training: int = 0
    iterations: int = 1
    seed_handle: str = ""
    engine_options: Pairs = field(default_factory=list)
    device_options: Pairs = field(default_factory=list)

    _FLOWS = "load", "main", "save"
    _COUNTS = "replication_factor", "device_count", "process_count"

    def table(self) -> dict:
        def unless_one(code: str, number: int) -> Inline | None:
            return None if number == 1 else scalar(code, number)

        names = [{"number": scalar("I", n), "name": name} for n, name in self.program_names]
        return {
            "anchors": [anchor.table() for anchor in self.anchors] or None,
            **{name: numbers("I", getattr(self, name)) for name in self._FLOWS},
            "program_names": names or None,
            **{name: unless_one("I", getattr(self, name)) for name in self._COUNTS},
            "training": scalar("B", self.training),
            "iterations": unless_one("Q", self.iterations),
            "seed_handle": self.seed_handle or None,
            "engine_options": _pair_tables(self.engine_options),
            "device_options": _pair_tables(self.device_options),
        }

    def as_map(self) -> dict:
        return {
            **vars(self),
            "anchors": [anchor.as_map() for anchor in self.anchors],
            **{name: _unsigned(getattr(self, name)) for name in self._FLOWS},
            "program_names": [(Unsigned(number), name) for number, name in self.program_names],
            **{name: Unsigned(getattr(self, name)) for name in (*self._COUNTS, "iterations")},
            "training": self.training != 0,
        }


@dataclass
class Descriptor:
    kind: int = OPAQUE
    name: str = "a"
    program: str = ""
    format: str = ""
    properties: Pairs = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    hash: int | None = None
    attributes: dict | Encoded = field(default_factory=dict)
    tensor: Info | None = None
    replica_groups: int = 1
    metadata: Metadata | None = None

    def table(self) -> dict:
        target = {"properties": _pair_tables(self.properties), "features": self.features or None}
        attributes = attribute_bytes(self.attributes)
        return {
            "kind": scalar("H", self.kind),
            "name": self.name or None,
            "program": self.program or None,
            "format": self.format or None,
            "target": target if self.properties or self.features else None,
            "hash": None if self.hash is None else Inline(hash_field(self.hash), 8),
            "attributes": Array(attributes, len(attributes), 1) if attributes else None,
            "tensor": self.tensor and self.tensor.table(),
            "replica_groups": None
            if self.replica_groups == 1
            else scalar("I", self.replica_groups),
            "metadata": self.metadata and self.metadata.table(),
        }

    def as_map(self) -> dict:
        return {
            "kind": Unsigned(self.kind),
            "name": self.name,
            "program": self.program,
            "format": self.format,
            "target": {"properties": dict(self.properties), "features": self.features},
            "hash": None if self.hash is None else hash_text(self.hash),
            "attributes": self.attributes,
            "tensor": self.tensor and self.tensor.as_map(),
            "replica_groups": Unsigned(self.replica_groups),
            "metadata": self.metadata and self.metadata.as_map(),
        }
