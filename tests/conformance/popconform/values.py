"""Hashes and canonical bytes."""

import io
import struct

import xxhash


class Unsigned(int):
    pass


class Float32(float):
    pass


class Encoded(bytes):
    """Stands in the place of a value as it is, so it need not be valid."""


def h64(data: bytes, seed: int = 0) -> int:
    return xxhash.xxh3_64_intdigest(data, seed)


def h128(data: bytes) -> int:
    return xxhash.xxh3_128_intdigest(data)


def hash_field(number: int) -> bytes:
    return number.to_bytes(16, "little")


def hash_text(number: int) -> str:
    return f"{number:032x}"


def utf8(text: str) -> bytes:
    """A lone surrogate from U+DC80 stands for a byte that is no UTF-8."""
    return text.encode(errors="surrogateescape")


def sized(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def canonical(value: object) -> bytes:
    match value:
        case None:
            return b"\0"
        case bool():
            return bytes([1, value])
        case Unsigned():
            return struct.pack("<BQ", 3, value)
        case int():
            return struct.pack("<Bq", 2, value)
        case Float32():
            return struct.pack("<Bf", 4, value)
        case float():
            return struct.pack("<Bd", 5, value)
        case str():
            return b"\6" + sized(utf8(value))
        case Encoded():
            return value
        case bytes():
            return b"\7" + sized(value)
        case list() | tuple():
            return struct.pack("<BI", 8, len(value)) + b"".join(map(canonical, value))
        case dict():
            entries = (sized(utf8(key)) + canonical(value[key]) for key in sorted(value, key=utf8))
            return struct.pack("<BI", 9, len(value)) + b"".join(entries)
    raise TypeError(value)


def attribute_bytes(attributes: dict | Encoded) -> bytes:
    return canonical(attributes) if attributes else b""


def from_canonical(data: bytes) -> object:
    """For reports. Checks only that `data` has the shape of one value, or raises ValueError."""
    rest = io.BytesIO(data)

    def take(size: int) -> bytes:
        if len(taken := rest.read(size)) != size:
            raise ValueError("it is cut short")
        return taken

    def count() -> int:
        return int.from_bytes(take(4), "little")

    def text() -> str:
        return take(count()).decode(errors="surrogateescape")

    def value() -> object:
        match tag := take(1)[0]:
            case 0:
                return None
            case 1 | 2 | 3 | 4 | 5:
                code = "<" + "?qQfd"[tag - 1]
                return struct.unpack(code, take(struct.calcsize(code)))[0]
            case 6:
                return text()
            case 7:
                return take(count()).hex()
            case 8:
                return [value() for _ in range(count())]
            case 9:
                return {text(): value() for _ in range(count())}
        raise ValueError(f"it has the tag {tag}")

    return value()
