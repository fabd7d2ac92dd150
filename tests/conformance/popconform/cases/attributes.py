"""Canonical bytes, on a section and on a segment."""

from collections.abc import Iterator

from ..case import Case, errors, invalid, valid
from ..contents import Segment
from ..values import Encoded, Float32, Unsigned, canonical, sized
from .parts import described


def _nested(depth: int) -> dict:
    value: object = 1
    for _ in range(depth - 1):
        value = [value]
    return {"a": value}


def _map_of(*keys: bytes) -> Encoded:
    return Encoded(b"\x09" + bytes([len(keys), 0, 0, 0]) + b"".join(sized(k) + b"\0" for k in keys))


def _value(text: str) -> dict:
    return {"a": Encoded(bytes.fromhex(text))}


VALID = {
    "null": {"a": None},
    "bools": {"a": False, "b": True},
    "signed": {"a": [-(2**63), -1, 0, 2**63 - 1]},
    "unsigned": {"a": [Unsigned(0), Unsigned(2**64 - 1)]},
    "floats": {"a": [Float32(0.1), Float32(-0.0), Float32("inf")]},
    "doubles": {"a": [0.1, -0.0, 5e-324, float("-inf")]},
    "signalling-nan-32": _value("04 0100807f"),
    "signalling-nan-64": _value("05 010000000000f0ff"),
    "strings": {"a": ["", "\0", "é😀"]},
    "bytes": {"a": [b"", bytes(range(256))]},
    "empties": {"": [], "a": {}},
    "keys-by-bytes": {"\uffff": 1, "😀": 2, "z": 3, "Z": 4, "z\0": 5},
    "nested-64": _nested(64),
}

WHOLE = "MUST be either no bytes at all, or exactly one map that is not empty"
INVALID = {
    "bool-2": (_value("01 02"), "`u8`, which MUST be 0 or 1"),
    "keys-descending": (_map_of(b"b", b"a"), "Keys MUST be strictly ascending"),
    "keys-repeated": (_map_of(b"a", b"a"), ""),
    "inner-keys-descending": ({"a": [_map_of(b"b", b"a")]}, ""),
    "key-not-utf8": (_map_of(b"\xff"), ""),
    "string-not-utf8": (_value("06 01000000 ff"), ""),
    "tag-10": (_value("0a"), ""),
    "number-cut": (_value("02 0102"), ""),
    "string-cut": (_value("06 02000000 61"), ""),
    "bytes-of-4-gib": (_value("07 ffffffff"), ""),
    "list-of-4-billion": (_value("08 ffffffff 00"), ""),
    "empty-map": (_map_of(), WHOLE),
    "a-list": (Encoded(canonical([1])), WHOLE),
    "followed": (Encoded(canonical({"a": 1}) + b"\0"), WHOLE),
}


def cases() -> Iterator[Case]:
    places = {
        "section": lambda attributes: described(attributes=attributes),
        "segment": lambda attributes: Segment([described()], attributes),
    }
    for place, holding in places.items():
        for name, attributes in VALID.items():
            # In a request, a descriptor's map is one more around its attributes.
            writable = (place, name) != ("section", "nested-64")
            yield valid(f"{place}-{name}", holding(attributes), writable=writable)
        for name, (attributes, rule) in INVALID.items():
            yield invalid(f"{place}-{name}", rule, holding(attributes))
        deep = Encoded(b"\x08\1\0\0\0" * 100_000 + b"\0")
        for name, attributes in {"nested-65": _nested(65), "nested-100000": {"a": deep}}.items():
            # A reader may have higher limits than it should have at least.
            case = valid(f"{place}-{name}", holding(attributes))
            case.segments = []
            for _, answers in case.exchanges[1:]:
                answers += errors("limit_exceeded")
            yield case
