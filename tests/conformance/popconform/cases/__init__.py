"""Every case, the same each time."""

import importlib
from collections.abc import Collection, Iterator

from ..case import Case

_REQUIRED = "payloads floats descriptors attributes records index lookup incomplete future stored"
# What a reader may leave out. A part is imported only if asked for, since it may need a package.
OPTIONAL = "devices", "deltas", "cross", "signatures", "state"


def all_cases(optional: Collection[str] = OPTIONAL) -> Iterator[Case]:
    for part in (*_REQUIRED.split(), *optional):
        module = importlib.import_module(f".{part}", __name__)
        topic = (module.__doc__ or part).partition(". ")[0].rstrip(".")
        for case in module.cases():
            case.shows = f'{case.shows} It tests "{case.name}", of this group: {topic}.'.lstrip()
            case.name = f"{part}/{case.name}"
            needs = {
                "deltas": any("bases" in one for one, _ in case.exchanges),
                "cross": "frozen-1.3" in case.name,
                "signatures": bool(case.keys),
            }
            if all(other in optional for other, is_needed in needs.items() if is_needed):
                yield case
