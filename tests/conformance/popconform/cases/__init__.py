"""Every case, the same each time."""

from collections.abc import Iterator

from ..case import Case
from . import attributes, descriptors, future, index, lookup, payloads, records, stored


def all_cases() -> Iterator[Case]:
    for module in (payloads, descriptors, attributes, records, index, lookup, future, stored):
        for case in module.cases():
            case.name = f"{module.__name__.rpartition('.')[2]}/{case.name}"
            yield case
