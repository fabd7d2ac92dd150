"""Chunks that are stored against an earlier chunk of their segment."""

import itertools
from collections.abc import Iterator

import zstandard

from .. import delta_chunks
from ..case import PROBE, READ, VERIFY, Case, errors, invalid, valid
from ..contents import (
    ALIAS,
    CHUNK,
    DUPLICATE,
    FRAMED,
    PLANES,
    RAW,
    ZSTD,
    Section,
    Segment,
    read_answer,
)
from ..descriptors import Descriptor
from ..encoder import encode
from . import deltas
from .deltas import NEW, OLD
from .parts import compressed, described, edited, executable, flip, prose
from .stored import CROSS_FOLDER, frozen_case, frozen_files

PARENT = 5
REACH = 1 << 28


def _root(payload: bytes = OLD, **storage: object) -> Section:
    return Section(Descriptor(name="root"), payload, FRAMED, **storage)


def _stored(payload: bytes, chunks: list[tuple[int | None, bytes]], name: str = "child") -> Section:
    """Each chunk is its distance and its stored bytes. A distance of None makes it raw."""
    stored = itertools.cycle(data for _, data in chunks)
    changes = {"stored": lambda _: next(stored)}
    for record in ("frame", "chunk"):
        codecs = itertools.cycle(RAW if distance is None else PARENT for distance, _ in chunks)
        distances = itertools.cycle(distance or 0 for distance, _ in chunks)
        changes[f"{record}.codec"] = lambda _, left=codecs: next(left)
        changes[f"{record}.distance"] = lambda _, left=distances: next(left)
    # A codec that the suite can make stands in, so that the section counts as readable.
    return Section(Descriptor(name=name), payload, FRAMED, changes=changes)


def _child(old: bytes = OLD, new: bytes = NEW, distance: int = 1, name: str = "child") -> Section:
    return _stored(new, [(distance, delta_chunks.prefix_body(old, new))], name)


def _crossed(*sections: Section) -> Segment:
    return Segment(list(sections), changes={"minor": 3, "features": 4})


def _chain(length: int) -> list[Section]:
    versions = [edited(OLD, *range(number)) for number in range(length + 1)]
    pairs = enumerate(itertools.pairwise(versions))
    return [_root(), *(_child(old, new, name=f"child {i}") for i, (old, new) in pairs)]


def _good(name: str, *parts: Section | Segment, rule: str = "") -> Case:
    segments = parts if isinstance(parts[0], Segment) else [_crossed(*parts)]
    case = valid(name, *segments, rule=rule)
    case.cross_compress = True
    return case


def _bad(name: str, rule: str, *sections: Section) -> Case:
    return invalid(name, rule, _crossed(*sections))


def _valid() -> Iterator[Case]:
    yield _good("raw-root", _root(), _child())
    text = prose(9000)
    yield _good("zstd-root", _root(text, codecs=(ZSTD,)), _child(text, edited(text, 4000)))
    yield _good("shorter-and-longer", _root(), _child(new=NEW[:900]), _child(OLD, OLD * 3, 2, "b"))
    tricky = b"\x37\xa4\x30\xec" + OLD
    yield _good("parent-like-a-dictionary", _root(tricky), _child(tricky))
    yield _good("chain-64", *_chain(64), rule="There MUST be at most 64 chunks")
    yield _good("needing-nothing", executable())
    yield _good("with-an-executable", executable(hash=5), _root(), _child())

    between = [
        described(prose(CHUNK + 1), name="two chunks"),
        described(b"", name="no chunks"),
        Section(Descriptor(name="tied"), OLD, ALIAS),
    ]
    yield _good("counting-chunks", _root(), *between, _child(distance=3))
    copies = [
        Section(Descriptor(name=str(one)), NEW, one, original=1) for one in (ALIAS, DUPLICATE)
    ]
    yield _good("alias-and-duplicate", _root(), _child(), *copies)

    first = prose(CHUNK)
    second = edited(first, 7)
    chunks = [(None, first), (1, delta_chunks.prefix_body(first, second))]
    chunks.append((2, delta_chunks.prefix_body(first, first[-5000:])))
    whole = _stored(first + second + first[-5000:], chunks, "large")
    yield _good("in-one-section", whole, _child(first[-5000:], first[-4000:]))

    later = _crossed(_root(NEW), _child(NEW, OLD, name="later"))
    later.sections[0].descriptor.name, later.appended = "later root", True
    yield _good("two-segments", _crossed(_root(), _child()), later)
    yield _good("minor-0", Segment([_root(), _child()], changes={"features": 4}))
    marked = _crossed(_root(), _child())
    marked.incomplete = True
    yield valid("incomplete", marked, writable=False)
    yield _good("reserved-in-a-root", _root(changes={"frame.distance": 7}), _child())


def _reach() -> Iterator[Case]:
    def spanning(size: int) -> Segment:
        filler = described(bytes(size), name="filler")
        return _crossed(_root(), filler, _child(distance=1 + len(filler.chunks())))

    # The filler starts at the same place whatever its size, so a small one shows how much fits.
    data = encode(spanning(CHUNK))
    frame = delta_chunks.prefix_body(OLD, NEW)
    most = CHUNK + REACH - (data.index(frame) + len(frame) - data.index(OLD))
    rule = "there MUST be at most 268,435,456 bytes"
    longest = valid("longest-reach", spanning(most), rule=rule)
    longest.segments = []
    yield longest
    refusals = [(READ, errors("corrupt")), (VERIFY, errors("corrupt"))]
    yield Case("reach-too-long", encode(spanning(most + 1)), refusals, rule)


def _bad_chains() -> Iterator[Case]:
    rule = "Each distance MUST be above zero, and at most"
    for distance in (0, 2, 2**16 - 1):
        yield _bad(f"distance-{distance}", rule, _root(), _child(distance=distance))
    across = Segment([_root()]), _crossed(_child())
    yield invalid("parent-in-an-earlier-segment", rule, *across)

    rule = "the index MUST repeat it in the chunk's `distance`"
    twin = Section(Descriptor(name="twin"), OLD, FRAMED)
    for record in ("frame", "chunk"):
        child = _child()
        child.changes[f"{record}.distance"] = 2
        segment = _crossed(_root(), twin, child)
        yield invalid(f"other-distance-in-the-{record}", rule, segment, by="verify")
    padded = _crossed(_root(changes={"chunk.distance": 1}), _child())
    yield invalid("distance-of-a-root", "", padded, by="verify")

    rule = "Each chunk MUST belong to a section with layout 1 and filter 0"
    yield _bad("contiguous-parent", rule, described(OLD, name="root"), _child())
    yield _bad("filtered-parent", rule, _root(filter=1), _child())
    filtered = _child()
    filtered.filter = 1
    yield _bad("filtered-child", rule, _root(), filtered)
    text = prose(9000)
    planes = _root(text, codecs=(PLANES,), filter=1)
    yield _bad("root-in-planes", "The root MUST have codec 0 or 1", planes, _child(text, text))
    yield _bad("chain-65", "There MUST be at most 64 chunks", *_chain(65))

    rule = "A reader MUST check the stored bytes of each chunk of the chain"
    for number in range(3):
        chain = _chain(2)
        chain[number].changes["after_hashing"] = flip
        yield _bad(f"damaged-{number}-of-a-chain", rule, *chain)


def _bad_frames() -> Iterator[Case]:
    frame = delta_chunks.prefix_body(OLD, NEW)
    frames = {
        "frame-cut": frame[:-1],
        "frame-and-more": frame + b"\0",
        "two-frames": frame + zstandard.compress(b""),
        "frame-short": delta_chunks.prefix_body(OLD, NEW[:-1]),
        "frame-long": delta_chunks.prefix_body(OLD, NEW + b"x"),
        "frame-for-a-longer-parent": delta_chunks.prefix_body(OLD + bytes(99), NEW),
    }
    for name, stored in frames.items():
        rule = "The stored bytes MUST be exactly one Zstandard frame"
        yield _bad(name, rule, _root(), _stored(NEW, [(1, stored)]))


def _the_bit() -> Iterator[Case]:
    rule = "In any other, a reader MUST treat it as an unknown codec"
    yield valid("codec-5-without-the-bit", compressed({}, codec=PARENT), rule=rule)
    both = Segment([executable()], changes={"features": 5})
    yield invalid("with-another-feature", "", both, by="probe", error="unsupported")
    half = Segment([executable()], changes={"header.features": 4})
    yield invalid("bit-in-the-header-alone", "", half, by="probe")


def _with_deltas() -> Iterator[Case]:
    def case(name: str, segment: Segment, base: bytes, error: str = "", rule: str = "") -> Case:
        exchanges = [
            (PROBE, errors("missing_base")),
            (READ | {"bases": [0]}, errors(error) or [read_answer([segment])]),
            (VERIFY | {"bases": [0]}, errors(error) or [{}]),
        ]
        return Case(name, encode(segment), exchanges, rule, bases=[base])

    delta, _, base = deltas.sample()
    yield case("as-a-base", delta, encode(_crossed(_root(NEW), _child(NEW, OLD))))
    both = {"minor": 3, "features": 6}
    yield case(
        "also-a-delta", Segment([_root(), *delta.sections, _child(distance=2)], changes=both), base
    )
    wrong = Segment([*delta.sections, _child(NEW, OLD)], changes=both)
    yield case("root-needs-a-base", wrong, base, "corrupt", "The root MUST have codec 0 or 1")


def _frozen() -> Iterator[Case]:
    for path, answers in frozen_files():
        if path.parent.name == CROSS_FOLDER:
            yield frozen_case(path, answers)


def samples() -> Iterator[Case]:
    """Valid files that cannot be read without cross compression."""
    yield _good("with-an-executable", executable(hash=5), _root(), _child())
    yield _good("second-segment", Segment([executable()]), _crossed(_root(), _child()))
    yield from _frozen()


def cases() -> Iterator[Case]:
    for group in (_valid, _reach, _bad_chains, _bad_frames, _the_bit, _with_deltas, _frozen):
        yield from group()
