"""Every case, the same each time."""

from collections.abc import Iterable, Iterator

from ..case import Case
from . import (
    attributes,
    deltas,
    descriptors,
    devices,
    floats,
    future,
    index,
    lookup,
    payloads,
    records,
    stored,
)

_MODULES = payloads, floats, descriptors, attributes, records, index, lookup, future, stored
# What a reader may leave out.
OPTIONAL = {"devices": devices, "deltas": deltas}


def all_cases(optional: Iterable[str] = OPTIONAL) -> Iterator[Case]:
    for module in (*_MODULES, *(OPTIONAL[name] for name in optional)):
        for case in module.cases():
            case.name = f"{module.__name__.rpartition('.')[2]}/{case.name}"
            yield case
