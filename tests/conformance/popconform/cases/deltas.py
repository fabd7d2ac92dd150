"""Chunks that are stored against a base."""

import itertools
import struct
from collections.abc import Iterator

import zstandard

from .. import delta_chunks, planes
from ..case import PROBE, READ, VERIFY, Case, errors, invalid, valid
from ..contents import ALIAS, CHUNK, FRAMED, PLANES, RAW, ZSTD, Section, Segment, read_answer
from ..delta_chunks import CHANGES, PREFIX, Ranges, changes_body, steps_and_changes
from ..descriptors import Descriptor
from ..encoder import encode
from .parts import compressed, described, edited, executable, flip, noise, prose
from .stored import frozen_files

OLD = noise(4096)
WHOLE: Ranges = [(0, len(OLD))]


NEW = edited(OLD, 0, 1, 9, 700, 4095)


def _digest(payload: bytes) -> int:
    return Section(payload=payload).digest()


def _file(*payloads: bytes) -> bytes:
    return encode(Segment([described(one, name=f"old {i}") for i, one in enumerate(payloads)]))


def _stored(payload: bytes, codec: int, *chunks: bytes) -> Section:
    """A section whose chunks are stored as these bytes."""
    left = itertools.cycle(chunks)
    # Any codec that the suite can make stands in, so that the section counts as readable.
    changes = {"stored": lambda _: next(left), "frame.codec": codec, "chunk.codec": codec}
    return Section(payload=payload, layout=FRAMED, codecs=(RAW,), changes=changes)


def _chunk(old: bytes, new: bytes, ranges: Ranges, width: int = 1) -> bytes:
    window = delta_chunks.window_of(old, ranges)
    body = b"" if window == new else changes_body(width, *steps_and_changes(window, new, width))
    return delta_chunks.stored(_digest(old), new, ranges, body)


def _changes(old: bytes = OLD, new: bytes = NEW, width: int = 1) -> Section:
    chunks = Section(payload=new).chunks()
    stored = [_chunk(old, one, [(i * CHUNK, len(one))], width) for i, one in enumerate(chunks)]
    return _stored(new, CHANGES, *stored)


def _prefix(old: bytes, new: bytes, ranges: Ranges) -> Section:
    body = delta_chunks.prefix_body(delta_chunks.window_of(old, ranges), new)
    return _stored(new, PREFIX, delta_chunks.stored(_digest(old), new, ranges, body))


def _delta(*sections: Section) -> Segment:
    return Segment(list(sections), changes={"minor": 1, "features": 2})


def sample() -> tuple[Segment, Segment, bytes]:
    """A delta, the segment that it stands for, and the file of its base."""
    return _delta(_changes()), Segment([described(NEW)]), _file(OLD)


def _case(name: str, rule: str, segments: list[Segment], bases: list[bytes], error: str) -> Case:
    given = {"bases": list(range(len(bases)))}
    exchanges = [
        (PROBE, errors("missing_base")),
        (READ | given, errors(error) or [read_answer(segments)]),
        (VERIFY | given, errors(error) or [{}]),
    ]
    return Case(name, encode(*segments), exchanges, rule, bases=bases)


def _good(name: str, section: Section, *bases: bytes, rule: str = "") -> Case:
    return _case(name, rule, [_delta(section)], list(bases or [_file(OLD)]), "")


def _bad(name: str, rule: str, section: Section, *bases: bytes, error: str = "corrupt") -> Case:
    return _case(name, rule, [_delta(section)], list(bases or [_file(OLD)]), error)


def _valid() -> Iterator[Case]:
    for width in (1, 2, 4, 8):
        yield _good(f"changes-{width}", _changes(width=width))
    yield _good("unchanged", _changes(new=OLD), rule="the [probe](format.md#probe) MUST fail as")
    yield _good("every-word", _changes(new=bytes(byte ^ 1 for byte in OLD), width=2))
    for gap in (254, 255, 256, 510):
        yield _good(f"gap-{gap}", _changes(new=edited(OLD, gap, 2 * gap + 1)))
    steps, changes = steps_and_changes(OLD, NEW, 1)
    yield _good("skip-at-the-end", _with_body(changes_body(1, steps + b"\xff", changes)))
    swapped = edited(OLD[:500] + OLD[2000:3000], 3)
    stored = _chunk(OLD, swapped, [(0, 500), (2000, 1000)])
    yield _good("changes-to-two-ranges", _stored(swapped, CHANGES, stored))
    singly = [(at, 1) for at in range(1023)] + [(1023, 20000)]
    long = noise(21023)
    yield _good("most-ranges", _stored(long, CHANGES, _chunk(long, long, singly)), _file(long))
    yield _good("prefix", _prefix(OLD, b"moved" + OLD[3000:] + OLD[:900], [(0, 999), (3000, 1096)]))
    tricky = b"\x37\xa4\x30\xec" + OLD
    yield _good("prefix-like-a-dictionary", _prefix(tricky, OLD, [(0, 4100)]), _file(tricky))
    filtered = _changes(width=2)
    filtered.filter = 2
    yield _good("with-a-filter", filtered)

    large = prose(2 * CHUNK + 4000)
    storages = {
        "raw": {},
        "zstd": {"codecs": (ZSTD,)},
        "planes": {"codecs": (PLANES,), "filter": 1},
    }
    for name, storage in storages.items():
        base = encode(Segment([Section(payload=large, layout=FRAMED, **storage)]))
        new = edited(large, 5, 2 * CHUNK + 3999)
        rule = "of a section MUST name the same base"
        yield _good(f"chunks-of-{name}", _changes(large, new), base, rule=rule)
        across = [(CHUNK - 3000, 6000), (2 * CHUNK - 1, 2)]
        section = _prefix(large, large[CHUNK - 2000 : CHUNK + 2000], across)
        yield _good(f"window-across-{name}", section, base)
    eight = prose(8 * CHUNK)
    yield _good("largest-window", _prefix(eight, eight[-5000:], [(0, 8 * CHUNK)]), _file(eight))

    alias = Section(Descriptor(name="b"), NEW, ALIAS)
    yield _case("among-others", "", [_delta(_changes(), alias, executable())], [_file(OLD)], "")
    later = _delta(_changes())
    later.appended = True
    yield _case("second-segment", "", [Segment([executable()]), later], [_file(OLD)], "")
    yield _case("needing-nothing", "", [_delta(executable())], [], "")
    marked = Segment([_changes()], changes={"features": 2}, incomplete=True)
    yield _case("incomplete", "", [marked], [_file(OLD)], "")
    yield _case("minor-0", "", [Segment([_changes()], changes={"features": 2})], [_file(OLD)], "")


def _chain(length: int) -> tuple[Section, list[bytes]]:
    """The last of so many deltas in a row, and all the files before it."""
    versions = [edited(OLD, *range(number)) for number in range(length + 1)]
    deltas = [_changes(old, new) for old, new in zip(versions, versions[1:], strict=False)]
    return deltas[-1], [_file(OLD), *(encode(_delta(one)) for one in deltas[:-1])]


def _finding() -> Iterator[Case]:
    rule = "reading the chunk MUST fail as `missing_base`"
    yield _case("no-base", rule, [_delta(_changes())], [], "missing_base")
    yield _bad("wrong-base", rule, _changes(), _file(edited(OLD, 2)), error="missing_base")
    yield _good("base-among-others", _changes(), _file(b"x"), _file(NEW, OLD))
    own = [Segment([described(OLD)]), _delta(_changes())]
    yield _case("base-in-its-own-file", "A reader MUST NOT look anywhere", own, [], "missing_base")
    damaged = encode(Segment([described(OLD, {"after_hashing": flip})]))
    yield _bad("damaged-base", "it MUST check the result against", _changes(), damaged)

    rule = "So a reader MUST find a section that leads"
    for length in (2, 64):
        last, earlier = _chain(length)
        yield _good(f"chain-{length}", last, *reversed(earlier))
    last, earlier = _chain(3)
    yield _bad("chain-broken", rule, last, *earlier[1:], error="missing_base")
    itself = encode(_delta(_changes(new=OLD)))
    yield _good("base-of-itself-first", _changes(), itself, _file(OLD), rule=rule)
    yield _bad("base-of-itself-alone", rule, _changes(), itself, error="missing_base")
    first = edited(OLD, 77)
    there, back = encode(_delta(_changes())), encode(_delta(_changes(NEW, OLD)))
    yield _bad("circle", rule, _changes(), there, back, error="missing_base")
    way_out = [itself, back, there, encode(_delta(_changes(first, OLD))), _file(first)]
    yield _good("circle-with-a-way-out", _changes(), *way_out, rule=rule)


def _with_body(body: bytes, ranges: Ranges = WHOLE, codec: int = CHANGES) -> Section:
    return _stored(NEW, codec, delta_chunks.stored(_digest(OLD), NEW, ranges, body))


def _bad_heads() -> Iterator[Case]:
    good = _chunk(OLD, NEW, WHOLE)
    body = good[48:]
    for size in (1, 35, 47):
        rule = "with codec 3 or 4 MUST have this form"
        yield _bad(f"head-of-{size}", rule, _stored(NEW, CHANGES, good[:size]))
    other = good[:16] + flip(good[16:32]) + good[32:]
    yield _bad("wrong-hash", "it MUST check the result against", _stored(NEW, CHANGES, other))
    rule = "the number of ranges: MUST be 1 to 1,024"
    yield _bad("no-ranges", rule, _with_body(delta_chunks.prefix_body(b"", NEW)[:99], [], PREFIX))
    long = noise(21024)
    singly = [(at, 1) for at in range(1024)] + [(1024, 20000)]
    many = _stored(long, CHANGES, _chunk(long, long, singly))
    yield _bad("too-many-ranges", rule, many, _file(long))
    rule = "Each range MUST have a size above zero"
    yield _bad("empty-range", rule, _with_body(body, [(0, 0), *WHOLE]))
    for name, ranges in {
        "overlap": [(0, 999), (998, 999)],
        "descend": [(999, 999), (0, 999)],
    }.items():
        window = delta_chunks.window_of(OLD, ranges)
        yield _bad(f"ranges-{name}", rule, _stored(window, CHANGES, _chunk(OLD, window, ranges)))
    for offset in (1, 2**63, 2**64 - 1):
        yield _bad(f"range-at-{offset}", rule, _with_body(body, [(offset, len(OLD))]))
    large = prose(8 * CHUNK + 1)
    section = _prefix(large, large[-5000:], [(0, len(large))])
    yield _bad("window-too-large", "The window MUST have at most", section, _file(large))


def _bad_bodies() -> Iterator[Case]:
    steps, changes = steps_and_changes(OLD, NEW, 1)
    good = changes_body(1, steps, changes)
    rule = "The window MUST have the chunk's decoded size"
    short = delta_chunks.stored(_digest(OLD), OLD[:4000], WHOLE, b"")
    yield _bad("window-longer", rule, _stored(OLD[:4000], CHANGES, short))
    yield _bad("window-shorter", rule, _with_body(good, [(0, 4095)]))

    rule = "lists the words that differ. It MUST have this form"
    yield _bad("counts-cut", rule, _with_body(good[:11]))
    yield _bad("plane-cut", rule, _with_body(good[:-1]))
    yield _bad("after-the-last-plane", rule, _with_body(good + b"\0"))
    larger = planes.joined(zstandard.compress(steps), changes)
    yield _bad("plane-larger", rule, _with_body(good[:12] + larger))
    rule = "the size of a word: MUST be 1, 2, 4 or 8"
    yield _bad("width-0", rule, _with_body(struct.pack("<I", 0) + good[4:]))
    yield _bad("width-16", rule, _changes(width=16))
    for width, size in ((3, 4095), (2, 4095)):
        old, new = OLD[:size], edited(OLD[:size], 0)
        yield _bad(f"width-{width}-of-{size}", rule, _changes(old, new, width), _file(old))
    rule = "the number of steps: MUST be at most"
    yield _bad(
        "too-many-steps", rule, _with_body(changes_body(1, steps.ljust(4097, b"\xff"), changes))
    )
    rule = "the number of changes: MUST be from 1"
    nothing = delta_chunks.stored(_digest(OLD), OLD, WHOLE, changes_body(1, b"\xff", b""))
    yield _bad("no-changes", rule, _stored(OLD, CHANGES, nothing))
    yield _bad("changes-over-steps", rule, _with_body(changes_body(1, steps, changes + bytes(99))))
    rule = "Each changed word MUST be within the chunk, and the steps MUST use exactly"
    yield _bad(
        "change-past-the-end", rule, _with_body(changes_body(1, steps + b"\0", changes + b"\0"))
    )
    yield _bad("change-unused", rule, _with_body(changes_body(1, steps, changes + b"\0")))
    yield _bad("change-lacking", rule, _with_body(changes_body(1, steps, changes[:-1])))

    rule = "The body MUST be exactly one Zstandard frame"
    frame = delta_chunks.prefix_body(OLD, NEW)
    bodies = {"no-frame": b"", "frame-cut": frame[:-1], "frame-and-more": frame + b"\0"}
    bodies["two-frames"] = frame + zstandard.compress(b"")
    bodies["frame-short"] = delta_chunks.prefix_body(OLD, NEW[:-1])
    for name, body in bodies.items():
        yield _bad(name, rule, _with_body(body, codec=PREFIX))


def _outside_deltas() -> Iterator[Case]:
    for codec in (CHANGES, PREFIX):
        rule = "In any other segment a reader MUST treat them as unknown"
        yield valid(f"codec-{codec}-without-the-bit", compressed({}, codec=codec), rule=rule)
    both = Segment([executable()], changes={"features": 3})
    yield invalid("with-another-feature", "", both, by="probe", error="unsupported")
    half = Segment([executable()], changes={"header.features": 2})
    yield invalid("bit-in-the-header-alone", "", half, by="probe")


def _frozen() -> Iterator[Case]:
    for path, answers in frozen_files():
        if bases := [path.with_name(name).read_bytes() for name in answers.get("bases", ())]:
            given = {"bases": list(range(len(bases)))}
            exchanges = [(PROBE, [answers["probe"]]), (READ | given, [answers["read"]])]
            name = f"frozen-{path.parent.name}-{path.stem}"
            yield Case(name, path.read_bytes(), [*exchanges, (VERIFY | given, [{}])], bases=bases)


def samples() -> Iterator[Case]:
    """Valid files that cannot be read without deltas."""
    yield _good("changes", _changes())
    yield _good("prefix", _prefix(OLD, NEW, WHOLE))
    later = [Segment([executable()]), _delta(_changes())]
    yield _case("second-segment", "", later, [_file(OLD)], "")
    yield from _frozen()


def cases() -> Iterator[Case]:
    for group in (_valid, _finding, _bad_heads, _bad_bodies, _outside_deltas, _frozen):
        yield from group()
