"""The annotated dump of spec/example.md. Run this module to print it."""

import re

from .contents import Section, Segment
from .descriptors import EXECUTABLE, Descriptor
from .encoder import SegmentEncoder

SEGMENT = Segment(
    [Section(Descriptor(EXECUTABLE, "net", "net", hash=0x5EED), b"hello")], {"v": True}
)


def dump() -> str:
    encoder = SegmentEncoder(SEGMENT)
    starts = sorted(encoder.labels)
    lines = []
    for start, end in zip(starts, [*starts[1:], len(encoder.data)], strict=True):
        data, label = encoder.data[start:end], encoder.labels[start]
        if label == "padding":
            lines.append(f"{start:04x}  {f'00 x {len(data)}':47}  {label}")
            continue
        for at in range(0, len(data), 16):
            row = f"{start + at:04x}  {data[at : at + 16].hex(' '):47}  {'' if at else label}"
            lines.append(row.rstrip())
    return "\n".join(lines) + "\n"


def bytes_in(page: str) -> bytes:
    data = bytearray()
    for offset, text in re.findall(r"^([0-9a-f]{4})  (.{1,47})", page, re.MULTILINE):
        assert int(offset, 16) == len(data), offset
        byte, _, count = text.partition(" x ")
        data += bytes.fromhex(byte) * int(count or 1)
    return bytes(data)


if __name__ == "__main__":
    print(dump(), end="")
