"""Every case, the same each time."""

from collections.abc import Iterator

from ..case import Case
from . import attributes, descriptors, floats, future, index, lookup, payloads, records, stored

_MODULES = payloads, floats, descriptors, attributes, records, index, lookup, future, stored


def all_cases() -> Iterator[Case]:
    for module in _MODULES:
        for case in module.cases():
            case.name = f"{module.__name__.rpartition('.')[2]}/{case.name}"
            yield case
