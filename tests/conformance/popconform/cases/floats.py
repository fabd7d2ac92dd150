"""Filters, and chunks that are stored as byte planes."""

import struct
from collections.abc import Iterator

import zstandard

from .. import planes
from ..case import Case, invalid, valid
from ..contents import ALIAS, CHUNK, CONTIGUOUS, FRAMED, PLANES, RAW, ZSTD, Section
from ..descriptors import FEED, TENSOR, Descriptor, Info
from .parts import noise, prose

# Both signs, and exponents whose lowest bits differ.
_TOPS = bytes([0x3C, 0x3D, 0xBC, 0xBD] * 64)


def _weights(size: int, width: int = 2) -> bytes:
    data = bytearray(noise(size))
    data[width - 1 :: width] = data[width - 1 :: width].translate(_TOPS)
    return bytes(data)


def _section(payload: bytes, filter_number: int = 1, **fields) -> Section:
    fields = {"layout": FRAMED, "codecs": (PLANES,)} | fields
    return Section(payload=payload, filter=filter_number, **fields)


def _sound() -> Iterator[Case]:
    for (number, width), name in zip(planes.WIDTHS.items(), ("bf16", "f32", "f64"), strict=True):
        for size in (1001 * width, CHUNK - width, CHUNK, CHUNK + width):
            tensor = Descriptor(TENSOR, tensor=Info(name, [size // width], 1, width))
            # One element cannot be made smaller.
            section = _section(_weights(size, width), number, descriptor=tensor)
            section.codecs = PLANES, RAW
            yield valid(f"planes-{name}-{size}", section)
        yield valid(f"planes-{name}-zeros", _section(bytes(8000), number))
        yield valid(f"planes-{name}-of-text", _section(prose(8000), number))
    mixed = _weights(CHUNK) + prose(CHUNK) + noise(999)
    yield valid("planes-and-other-codecs", _section(mixed, codecs=(PLANES, ZSTD, RAW)))
    feed = Descriptor(FEED, tensor=Info("f32", [], 1, 4))
    yield valid("planes-narrower-than-the-type", _section(_weights(4000), descriptor=feed))
    alias = Section(Descriptor(name="b"), _weights(4000), ALIAS, filter=2)
    yield valid("planes-of-an-original", _section(_weights(4000)), alias)
    yield valid("filter-unused", _section(prose(99), layout=CONTIGUOUS, codecs=(RAW,)))

    # Spelt out as in the specification, and not by the code that makes the other cases.
    stored = planes.joined(b"\x00\x81" * 99, zstandard.compress(b"\x7f\x80" * 99))
    yield valid("planes-example", _section(b"\x80\x3f\x40\xc0" * 99, changes={"stored": stored}))
    spelt = "CD00", "CC00", "9881", "7B80"
    stored = planes.joined(*(zstandard.compress(bytes.fromhex(plane) * 99) for plane in spelt))
    values = struct.pack("<2f", 0.1, -3) * 99
    yield valid("planes-example-f32", _section(values, 2, changes={"stored": stored}))


def _unsound() -> Iterator[Case]:
    payload = _weights(4000)
    low, high = planes.split(payload, 2)
    packed = zstandard.compress(high)

    def storing(name: str, rule: str, stored: bytes) -> Case:
        return invalid(f"planes-{name}", rule, _section(payload, changes={"stored": stored}))

    yield invalid(
        "planes-without-a-filter", "MUST have a filter with a width", _section(payload, 0)
    )
    odd = _section(payload + b"\0", changes={"stored": planes.joined(low, packed)})
    yield invalid("planes-of-an-odd-size", "decoded size MUST be a multiple of `w`", odd)

    rule = "Any other MUST have a size from 1 to `n - 1`"
    yield storing("empty", rule, planes.joined(b"", packed))
    yield storing("larger-than-raw", rule, planes.joined(zstandard.compress(low), packed))
    frames = {
        "short": zstandard.compress(high[:-1]),
        "long": zstandard.compress(high + b"\0"),
        "cut": packed[:-1],
        "two-frames": zstandard.compress(high[:9]) + zstandard.compress(high[9:]),
        "noise": noise(100),
    }
    for name, frame in frames.items():
        yield storing(f"zstd-{name}", rule, planes.joined(low, frame))

    rule = "The chunk MUST end where its last plane does"
    whole = planes.joined(low, packed)
    yield storing("followed", rule, whole + b"\0")
    yield storing("one-too-many", rule, whole + planes.joined(packed))
    yield storing("one-too-few", rule, planes.joined(low))
    yield storing("cut-in-a-size", rule, planes.joined(low) + b"\1\0")
    for size in (len(packed) + 1, len(high), 2**32 - 1):
        stored = planes.joined(low) + struct.pack("<I", size) + packed
        yield storing(f"past-the-end-{size}", rule, stored)


def cases() -> Iterator[Case]:
    yield from _sound()
    yield from _unsound()
