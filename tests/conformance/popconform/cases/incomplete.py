"""Segments that were recovered from a file that lost sections."""

from collections.abc import Iterator
from typing import Any

from ..case import Case, valid
from ..contents import Section, Segment
from .parts import described, executable

RULE = "A tool that rewrites sections of an incomplete segment MUST keep the mark"


def _marked(*sections: Section, **fields: Any) -> Segment:
    return Segment(list(sections), incomplete=True, **fields)


def cases() -> Iterator[Case]:
    whole = Segment([executable(hash=5)])
    files = {
        "alone": [_marked(executable(hash=5))],
        "first": [_marked(described()), whole],
        "last": [whole, _marked(described(), appended=True)],
        "between": [whole, _marked(described()), whole],
        "without-sections": [whole, _marked()],
        "minor-3": [_marked(executable(hash=5), changes={"minor": 3})],
        "among-other-flags": [_marked(executable(hash=5), changes={"footer.flags": -1})],
    }
    for name, segments in files.items():
        case = valid(name, *segments, rule=RULE, writable=False)
        request = {"op": "hash", "program": "net", "on_conflict": "error"}
        case.exchanges.append((request, [{"hash": f"{5:032x}"}]))
        yield case

    unmarked = {
        "bit-in-minor-0": {"footer.flags": 1},
        "bit-in-minor-1": {"footer.flags": 1, "minor": 1},
        "minor-2-without-the-bit": {"minor": 2},
        "other-flags": {"footer.flags": 0xFFFE, "minor": 2},
    }
    for name, changes in unmarked.items():
        yield valid(name, Segment([executable()], changes=changes))
