"""Layouts, codecs, sizes and alignments; aliases and duplicates."""

import dataclasses
from collections.abc import Iterator

import zstandard

from ..case import Case, invalid, valid
from ..contents import ALIAS, CHUNK, CONTIGUOUS, DUPLICATE, FRAMED, RAW, ZSTD, Section
from ..descriptors import FEED, TENSOR, Descriptor, Info
from ..encoder import encode
from .parts import changed, compressed, described, executable, flip, noise, prose, tensor

SIZES = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1]
STORAGES = {"contiguous": (CONTIGUOUS, RAW), "framed": (FRAMED, RAW), "zstd": (FRAMED, ZSTD)}


def _stored(descriptor: Descriptor, size: int, storage: str) -> Section:
    layout, codec = STORAGES[storage]
    section = Section(descriptor, prose(size), layout)
    # One byte cannot be made smaller.
    section.codecs = tuple(codec if len(chunk) > 1 else RAW for chunk in section.chunks()) or (RAW,)
    return section


def _sizes() -> Iterator[Case]:
    for size in SIZES:
        kinds = {
            "executable": executable().descriptor,
            "opaque": Descriptor(),
            "tensor": Descriptor(TENSOR, tensor=Info(shape=[size])),
            "feed": Descriptor(FEED, tensor=Info()),
        }
        for storage in STORAGES:
            for kind, descriptor in kinds.items():
                yield valid(f"{kind}-{storage}-{size}", _stored(descriptor, size, storage))
            for name, layout in {"alias": ALIAS, "duplicate": DUPLICATE}.items():
                again = Section(Descriptor(name="b"), prose(size), layout)
                yield valid(
                    f"{name}-of-{storage}-{size}", _stored(Descriptor(), size, storage), again
                )


def _shapes() -> Iterator[Case]:
    mixed = prose(CHUNK) + noise(CHUNK) + prose(999)
    yield valid("codecs-mixed", Section(payload=mixed, layout=FRAMED, codecs=(ZSTD, RAW, ZSTD)))
    for power in range(6, 22):
        yield valid(f"aligned-{power}", Section(alignment_log2=power), described(name="b"))
    yield valid("aligned-and-empty", Section(payload=b"", alignment_log2=21))
    yield valid("no-sections")
    yield valid("many-sections", *(described(b"%d" % i, name=str(i)) for i in range(1000)))
    yield valid("nested-file", described(encode(*valid("", executable()).segments)))
    yield valid(
        "nested-file-aligned", Section(payload=valid("", executable()).data, alignment_log2=12)
    )
    # Somewhere in here the index needs no padding, and one byte later a whole page more.
    for size in range(3540, 3590):
        yield valid(f"page-boundary-{size}", Section(payload=noise(size), layout=FRAMED))
    sizeless = zstandard.ZstdCompressor(write_content_size=False, write_checksum=True)
    yield valid("zstd-without-size", compressed({"stored": sizeless.compress(prose(5000))}))


def _refers(layout: int, original: int, name: str = "b", **changes: object) -> Section:
    return Section(Descriptor(name=name), layout=layout, original=original, changes=changes)


def _references() -> Iterator[Case]:
    first = Section()
    yield valid("alias-of-duplicate", first, _refers(DUPLICATE, 0), _refers(ALIAS, 1, "c"))
    yield valid("two-aliases", first, _refers(ALIAS, 0), _refers(ALIAS, 0, "c"))
    reshaped = dataclasses.replace(tensor(Info("u16", [2], 1, 2), 4, name="b"), layout=ALIAS)
    yield valid("alias-reshaped", tensor(Info(shape=[4]), 4), reshaped)
    code = dataclasses.replace(executable(payload=b"payload"), layout=ALIAS)
    yield valid("alias-of-another-kind", first, code, writable=False)
    yield valid("alias-with-a-filter", first, dataclasses.replace(_refers(ALIAS, 0), filter=9))

    rule = "The original MUST have layout 0, 1 or 3"
    yield invalid("alias-of-alias", rule, first, _refers(ALIAS, 0), _refers(ALIAS, 1, "c"))
    for layout in (ALIAS, DUPLICATE):
        rule = "The original MUST have layout 0 or 1"
        chain = first, _refers(layout, 0), _refers(DUPLICATE, 1, "c")
        yield invalid(f"duplicate-of-layout-{layout}", rule, *chain)
        rule = "An original MUST be an earlier section"
        for original in (1, 2, 2**32 - 1):
            parts = first, _refers(layout, original), described(name="c")
            yield invalid(f"layout-{layout}-of-section-{original}", rule, *parts)
        rule = "MUST repeat its size and digest"
        yield invalid(f"layout-{layout}-size", rule, first, _refers(layout, 0, size=flip))
        yield invalid(f"layout-{layout}-digest", rule, first, _refers(layout, 0, digest=flip))


def _bad_chunks() -> Iterator[Case]:
    rule = "its stored size MUST equal its decoded size"
    yield invalid("raw-short", rule, compressed({"stored": prose(4999)}, codec=RAW))
    yield invalid("raw-long", rule, compressed({"stored": prose(5001)}, codec=RAW))
    rule = "With any other codec it MUST be smaller, and above zero"
    yield invalid("zstd-larger", rule, Section(payload=noise(99), layout=FRAMED, codecs=(ZSTD,)))
    # A frame of one raw block, and then one of a repeated byte, is as long as what it holds.
    equal = b"\x28\xb5\x2f\xfd\x20\x0e" + b"\x08\0\0a" + b"\x6b\0\0a"
    assert zstandard.decompress(equal) == b"a" * len(equal)
    same = Section(payload=b"a" * 14, layout=FRAMED, codecs=(ZSTD,), changes={"stored": equal})
    yield invalid("zstd-as-large", rule, same)
    yield invalid("zstd-empty", rule, compressed({"stored": b""}))
    rule = "each MUST decode to exactly its decoded size"
    streams = {
        "short": zstandard.compress(prose(4999)),
        "long": zstandard.compress(prose(5001)),
        "cut": zstandard.compress(prose(5000))[:-1],
        "followed": zstandard.compress(prose(5000)) + b"\0",
        "two-frames": zstandard.compress(prose(5000)[:9]) + zstandard.compress(prose(5000)[9:]),
        "noise": noise(100),
    }
    for name, stored in streams.items():
        yield invalid(f"zstd-{name}", rule, compressed({"stored": stored}))
    rule = "decoded size: MUST be 1,048,576, or in a payload's last frame from 1 to that"
    cuts = {
        "short-first": (9, lambda chunks: [chunks[0][:4], chunks[0][4:]]),
        "empty-last": (CHUNK, lambda chunks: [*chunks, b""]),
        "too-long": (CHUNK + 1, lambda chunks: [b"".join(chunks)]),
    }
    for name, (size, cut) in cuts.items():
        yield invalid(f"frame-{name}", rule, compressed({"chunks": cut}, size, RAW))

    rule = "A reader MUST check a chunk's stored bytes against their hash"
    yield invalid("changed-raw-frame", rule, compressed({"after_hashing": flip}, codec=RAW))
    yield invalid("changed-zstd-frame", rule, compressed({"after_hashing": flip}))
    rule = "so it MUST check the digest instead"
    for size in SIZES[1:]:
        damage = {"after_hashing": flip}
        yield invalid(f"changed-contiguous-{size}", rule, changed(damage, payload=prose(size)))


def cases() -> Iterator[Case]:
    for group in (_sizes, _shapes, _references, _bad_chunks):
        yield from group()
