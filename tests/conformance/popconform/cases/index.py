"""An index that does not say what the records say."""

import dataclasses
from collections.abc import Iterator

from ..case import VERIFY, Case, errors, invalid
from ..contents import ALIAS, Section, Segment
from ..descriptors import Descriptor
from .parts import changed, compressed, described, executable, flip

SAME = "It MUST say just what the records say"


def _segment(**changes: object) -> Segment:
    return Segment([executable("a"), executable("b", b"other")], {"by": "me"}, changes=changes)


def _lying(name: str, *parts: Section | Segment, error: str = "corrupt", rule: str = SAME) -> Case:
    """An index that is sound in itself, so that only `verify` can know better."""
    case = invalid(name, rule, *parts)
    case.exchanges = [(VERIFY, errors(error))]
    return case


def _entries() -> Iterator[Case]:
    for name in ("offset", "size", "descriptor_offset", "first_chunk", "kind", "layout"):
        yield invalid(f"entry-{name}", SAME, changed({f"entry.{name}": flip}))
    for name in ("offset", "size", "descriptor_offset", "descriptor_size", "first_chunk"):
        beyond = changed({f"entry.{name}": -8})
        yield invalid(f"entry-{name}-huge", SAME, beyond, error="corrupt limit_exceeded")
    for name in ("hash", "offset", "stored_size", "codec"):
        yield invalid(f"contiguous-chunk-{name}", SAME, changed({f"chunk.{name}": flip}))
        yield invalid(f"framed-chunk-{name}", SAME, compressed({f"chunk.{name}": flip}))
    yield invalid("entry-original", SAME, changed({"entry.original": 1}), by="verify")
    alias = Section(Descriptor(name="b"), layout=ALIAS, changes={"entry.first_chunk": 1})
    yield invalid("alias-first-chunk", SAME, Section(), alias)
    rule = "Padding in its structs MUST be zero"
    yield invalid("entry-padding", rule, changed({"entry.padding": 1}), by="verify")
    yield invalid("chunk-padding", rule, changed({"chunk.padding": 1}), by="verify")
    yield _lying("entry-digest", changed({"entry.digest": flip}))
    yield _lying("entry-filter", changed({"entry.filter": 1}), error="corrupt unsupported")
    yield _lying("entry-alignment", compressed({"entry.alignment_log2": 7}))
    yield _lying("digest-everywhere", changed({"digest": flip}))
    yield _lying("framed-digest-everywhere", compressed({"digest": flip}))
    other = {"indexed_descriptor": lambda data: data.replace(b"elf", b"ptx")}
    yield _lying("descriptor", described(format="elf", changes=other))
    yield invalid("descriptor-padding", SAME, changed({"indexed_descriptor": flip}), by="verify")
    yield _lying("attributes", _segment(indexed_attributes=lambda data: data.replace(b"me", b"it")))


def _arrays() -> Iterator[Case]:
    edits = {
        "fewer": lambda items: items[:1],
        "more": lambda items: items + items[1:],
        "reversed": lambda items: items[::-1],
    }
    # A reader may have no use for the keys.
    for name, by in {"entries": "read", "chunks": "read", "keys": "verify"}.items():
        for how, edit in edits.items():
            yield invalid(f"{name}-{how}", SAME, _segment(**{name: edit}), by=by)
    for name in ("name", "program", "section"):
        yield invalid(f"key-{name}", SAME, _segment(**{f"key.{name}": flip}), by="verify")
    yield invalid("key-section-huge", SAME, _segment(**{"key.section": -1}), by="verify")
    for name in ("entries", "chunks", "keys", "descriptors", "programs", "attributes"):
        absent = Segment(changes={"table": lambda table, name=name: table | {name: None}})
        yield invalid(f"{name}-absent", "", absent)
        long = _segment(flat=lambda flat, name=name: flat.set(name, "I", 10_000))
        yield invalid(f"{name}-past-the-end", "", long)

    def shifted(table: dict) -> dict:
        return table | {"descriptors": dataclasses.replace(table["descriptors"], shift=4)}

    yield invalid("descriptors-unaligned", "MUST start at a multiple of 8", _segment(table=shifted))
    rule = "`programs` MUST list just the programs"
    yield _lying("programs-fewer", _segment(programs=lambda listed: listed[:1]), rule=rule)
    yield _lying("programs-more", _segment(programs=lambda listed: [*listed, ("c", 5)]), rule=rule)
    yield invalid("programs-reversed", SAME, _segment(programs=lambda listed: listed[::-1]))
    yield invalid("programs-repeated", SAME, _segment(programs=lambda listed: [listed[0], *listed]))


def cases() -> Iterator[Case]:
    yield from _entries()
    yield from _arrays()
