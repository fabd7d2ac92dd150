"""Hashes, text, order and padding, as the whole format uses them."""

from collections.abc import Iterable
from itertools import pairwise
from typing import TypeVar

import xxhash

from .errors import CorruptError, require

U64_MAX = (1 << 64) - 1

# Python orders text by code point, which for valid UTF-8 is the order of its bytes.
Ordered = TypeVar("Ordered", int, str)


def xxh64(data: bytes, seed: int = 0) -> int:
    return xxhash.xxh3_64_intdigest(data, seed)


def xxh128(data: bytes) -> bytes:
    """Gives a `hash` field, which is the reverse of xxHash's own big-endian byte form."""
    return xxhash.xxh3_128_digest(data)[::-1]


def hash_text(hash_field: bytes) -> str:
    return hash_field[::-1].hex()


def align(offset: int, multiple: int) -> int:
    return offset + -offset % multiple


def decode_text(data: bytes) -> str:
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError as error:
        raise CorruptError(f"text is not UTF-8: {error.reason}") from error


def require_ascending(values: Iterable[Ordered], subject: str) -> None:
    require(all(a < b for a, b in pairwise(values)), f"{subject} are not strictly ascending")


def require_zeros(data: bytes, subject: str) -> None:
    require(data.count(0) == len(data), f"{subject} is not zero")
