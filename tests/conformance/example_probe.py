"""A whole reader of the `probe` profile, which follows "Probe" in spec/format.md step by step.

Try it with: popconform --profile probe --reader 'python3 example_probe.py'
"""

import json
import os
import struct
import sys
from typing import BinaryIO

from xxhash import xxh3_64_intdigest

HEADER_MAGIC, FOOTER_MAGIC = b"\x89POP\r\n\x1a\n", b"\x89POPFOOT"
PAGE, EXECUTABLE_BIT = 4096, 1 << 1


class Refusal(Exception):
    """Has the name of one of the format's errors."""


def require(condition: object, error: str = "corrupt") -> None:
    if not condition:
        raise Refusal(error)


def checksum_holds(record: bytes, seed: int) -> bool:
    return xxh3_64_intdigest(record[:-8], seed % 2**64) == int.from_bytes(record[-8:], "little")


def probe(file: BinaryIO) -> str | None:
    """The program's hash, if the file holds a valid executable."""
    header = file.read(40)
    require(header and HEADER_MAGIC.startswith(header[:8]), "not_poppack")
    require(len(header) == 40, "truncated")
    require(checksum_holds(header, 0))
    major, header_minor, features = struct.unpack_from("<HH4xQ", header, 8)
    require(major == 1, "unsupported")
    require(features == 0, "unsupported")

    end = file.seek(0, os.SEEK_END)
    require(end % PAGE == 0, "truncated")
    hashes, all_kinds, is_ruled_out = set(), 0, False
    link = None  # The checksum that the segment after this one was appended to.
    while end:
        file.seek(end - 128)
        footer = file.read(128)
        major, minor, state, appended, flags, features = struct.unpack_from("<HHBBHQ", footer, 8)
        size, index_offset, index_size = struct.unpack_from("<3Q", footer, 24)
        kinds, previous, _, checksum = struct.unpack_from("<4Q", footer, 96)
        holds_with_magic = checksum_holds(FOOTER_MAGIC + footer[8:], size - 128)
        require(footer[:8] == FOOTER_MAGIC, "corrupt" if holds_with_magic else "truncated")
        require(holds_with_magic)
        require(major == 1, "unsupported")
        require(features == 0, "unsupported")
        require(state <= 2)
        require(appended <= 1)
        require(state or not kinds & EXECUTABLE_BIT)
        require(index_offset + index_size + 128 == size)
        require(size % PAGE == 0)
        require(0 < size <= end)
        require(link in (None, checksum))
        link = previous if appended else None
        end -= size

        all_kinds |= kinds
        is_ruled_out |= state == 2
        is_ruled_out |= minor >= 2 and bool(flags & 1)
        if state == 1:
            hashes.add(footer[80:96][::-1].hex())
    require(link is None)
    require(minor == header_minor)
    is_valid = all_kinds & EXECUTABLE_BIT and not is_ruled_out and len(hashes) == 1
    return hashes.pop() if is_valid else None


def answer(request: dict[str, str]) -> dict[str, str | None]:
    try:
        with open(request["file"], "rb") as file:
            return {"hash": probe(file)}
    except Refusal as refusal:
        return {"error": str(refusal)}


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        print(json.dumps(answer(json.loads(line))), flush=True)
