"""The `Target` table, and when one target fits another."""

from dataclasses import dataclass

from .attributes import Value
from .conventions import require_ascending
from .flatbuffer import Table
from .metadata import read_pair


@dataclass(frozen=True)
class Target:
    """What a section asks of a device. A device's own targets say what it offers."""

    properties: frozenset[tuple[str, str]]
    features: frozenset[str]

    @property
    def canonical(self) -> Value:
        return {"properties": dict(self.properties), "features": sorted(self.features)}

    @property
    def specificity(self) -> int:
        return len(self.properties) + len(self.features)

    @property
    def has_arch(self) -> bool:
        return any(key == "arch" for key, _ in self.properties)

    def fits(self, offered: "Target") -> bool:
        return self.properties <= offered.properties and self.features <= offered.features


def read_target(table: Table | None) -> Target:
    properties = [] if table is None else [read_pair(element) for element in table.tables(0)]
    features = [] if table is None else table.strings(1)
    require_ascending((key for key, _ in properties), "a target's property keys")
    require_ascending(features, "a target's features")
    return Target(frozenset(properties), frozenset(features))
