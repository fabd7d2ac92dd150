"""Sections and changes that many cases use."""

import hashlib
from typing import Any

from ..contents import FRAMED, ZSTD, Section
from ..descriptors import EXECUTABLE, METADATA, TENSOR, Descriptor, Info, Metadata


def prose(size: int) -> bytes:
    """Compresses well, and differs from chunk to chunk."""
    lines = (b"%7d " % number * 128 for number in range(size // 1024 + 1))
    return b"".join(lines)[:size]


def noise(size: int) -> bytes:
    return hashlib.shake_128(b"noise").digest(size)


def described(payload: bytes = b"payload", changes: dict | None = None, **fields: Any) -> Section:
    return Section(Descriptor(**fields), payload, changes=changes or {})


def executable(name: str = "net", payload: bytes = b"code", **fields: Any) -> Section:
    return described(payload, **{"kind": EXECUTABLE, "name": name, "program": name} | fields)


def tensor(info: Info, size: int, **fields: Any) -> Section:
    return described(noise(size), **{"kind": TENSOR, "tensor": info} | fields)


def metadata(**fields: Any) -> Section:
    return described(b"", kind=METADATA, name="", program="net", metadata=Metadata(**fields))


def changed(changes: dict, **fields: Any) -> Section:
    return Section(changes=changes, **fields)


def compressed(changes: dict, size: int = 5000, codec: int = ZSTD) -> Section:
    return Section(payload=prose(size), layout=FRAMED, codecs=(codec,), changes=changes)


def flip(value: Any) -> Any:
    """Another number, or the same bytes with another last one."""
    return value ^ 1 if isinstance(value, int) else value[:-1] + bytes([value[-1] ^ 1])


def edited(data: bytes, *places: int) -> bytes:
    changed = bytearray(data)
    for place in places:
        changed[place] ^= 0x55
    return bytes(changed)
