"""Turns contents into bytes. Checksums are made after any change, so they hold."""

import struct
from typing import Any

import zstandard

from . import planes
from .contents import CHUNK, CONTIGUOUS, FRAMED, PLANES, RAW, Section, Segment
from .flat import Array, Flat, Inline
from .values import attribute_bytes, h64, h128, hash_field, utf8

_CODES = {"u8": 1, "u16": 2, "u32": 4, "u64": 8, "hash": 16}

# Each field's name and its type or its size.
LAYOUTS: dict[str, dict[str, Any]] = {
    "header": dict(
        magic=8, major="u16", minor="u16", attributes_size="u32", features="u64",
        attributes_hash="u64",
    ),
    "section": dict(
        magic=4, descriptor_size="u32", layout="u8", filter="u8", alignment_log2="u8", reserved=1,
        original="u32", size="u64", descriptor_hash="u64",
    ),
    "frame": dict(
        magic=4, stored_size="u32", decoded_size="u32", codec="u8", reserved=1, distance="u16",
        hash="hash",
    ),
    "end": dict(magic=4, reserved=4, size="u64", digest="hash"),
    "index_record": dict(magic=4, reserved=4, index_size="u64", reserved_too=16),
    "footer": dict(
        magic=8, major="u16", minor="u16", hash_state="u8", appended="u8", flags=2,
        features="u64", segment_size="u64", index_offset="u64", index_size="u64",
        index_hash="hash", content_hash="hash", program_hash="hash", kinds="u64", previous="u64",
        section_count="u64",
    ),
    "entry": dict(
        digest="hash", offset="u64", size="u64", descriptor_offset="u32", descriptor_size="u32",
        first_chunk="u32", original="u32", kind="u16", layout="u8", filter="u8",
        alignment_log2="u8", padding=3,
    ),
    "chunk": dict(
        hash="hash", offset="u64", stored_size="u32", codec="u8", padding=1, distance="u16"
    ),
    "key": dict(name="u32", program="u32", section="u32"),
}  # fmt: skip


class _Changes:
    """Applies a Section's or a Segment's changes, and notices one that names nothing."""

    def __init__(self, changes: dict) -> None:
        self._changes = changes
        self.unused = set(changes)

    def __call__(self, name: str, value: Any) -> Any:
        self.unused.discard(name)
        change = self._changes.get(name, value)
        return change(value) if callable(change) else change

    def fields(self, record: str, **values: int | bytes) -> dict[str, bytes]:
        """Those that are not given are zero."""
        encoded = {}
        for name, kind in LAYOUTS[record].items():
            size, value = _CODES.get(kind, kind), values.get(name, 0)
            number = int.from_bytes(value, "little") if isinstance(value, bytes) else value
            changed = self(f"{record}.{name}", number) % (1 << 8 * size)
            encoded[name] = changed.to_bytes(size, "little")
        return encoded

    def struct(self, record: str, **values: int | bytes) -> bytes:
        return b"".join(self.fields(record, **values).values())


class SegmentEncoder:
    def __init__(self, segment: Segment, previous: int = 0) -> None:
        self.data = bytearray()
        # What starts at each offset.
        self.labels: dict[int, str] = {}
        self._segment = segment
        self._change = _Changes(segment.changes)
        self._entries: list[bytes] = []
        self._chunks: list[bytes] = []
        self._first_chunks: list[int] = []
        self._descriptors = bytearray()
        self._version = {
            "major": self._change("major", 1),
            "minor": self._change("minor", 2 if segment.incomplete else 0),
            "features": self._change("features", 0),
        }

        attributes = attribute_bytes(segment.attributes)
        self._record(
            self._change,
            "header",
            magic=b"\x89POP\r\n\x1a\n",
            attributes_size=len(attributes),
            attributes_hash=h64(attributes),
            **self._version,
        )
        self._put("the segment's attributes", self._change("header_attributes", attributes))
        self._content_hash = h128(attributes)
        for section in segment.sections:
            self._section(section)
        self._tail(self._index(attributes), previous)
        assert not self._change.unused, self._change.unused

    def _put(self, label: str, data: bytes) -> None:
        if data:
            self.labels[len(self.data)] = label
        self.data += data

    def _put_flat(self, label: str, flat: Flat) -> None:
        self.labels |= {len(self.data) + at: f"{label}: {name}" for name, at in flat.places.items()}
        self.data += flat.data

    def _record(self, change: _Changes, record: str, **values: int | bytes) -> None:
        start = len(self.data)
        fields = change.fields(record, **values)
        for name, data in fields.items():
            self._put(f"{record}: {name}", data)
        seed = start
        if record == "footer":
            seed = (int.from_bytes(fields["segment_size"], "little") - 128) % 2**64
        checksum = h64(bytes(self.data[start:]), change(f"{record}.seed", seed))
        self._put(f"{record}: checksum", struct.pack("<Q", change(f"{record}.checksum", checksum)))

    def _section(self, section: Section) -> None:
        change = _Changes(section.changes)
        flat = Flat(change("table", section.descriptor.table()))
        change("flat", flat)
        descriptor, offset = bytes(flat.data), len(self.data)
        storage = {
            "layout": change("layout", section.layout),
            "filter": section.filter,
            "alignment_log2": change("alignment_log2", section.alignment_log2),
            "original": section.original,
        }
        self._record(
            change,
            "section",
            magic=b"SECT",
            descriptor_size=len(descriptor),
            size=len(section.payload) if section.layout == CONTIGUOUS else 0,
            descriptor_hash=h64(descriptor),
            **storage,
        )
        self._put_flat("descriptor", flat)

        first_chunk = len(self._chunks)
        if section.layout == CONTIGUOUS:
            self._contiguous(change, section)
        elif section.layout == FRAMED:
            self._framed(change, section)
        elif section.original < len(self._first_chunks):
            first_chunk = self._first_chunks[section.original]
        self._first_chunks.append(first_chunk)

        ending = {
            "size": change("size", len(section.payload)),
            "digest": change("digest", section.digest()),
        }
        self._record(change, "end", magic=b"SEND", **ending)
        links = self._content_hash, h128(descriptor), ending["digest"]
        self._content_hash = h128(b"".join(map(hash_field, links)))
        self._entries.append(
            change.struct(
                "entry",
                offset=offset,
                descriptor_offset=len(self._descriptors),
                descriptor_size=len(descriptor),
                first_chunk=first_chunk,
                kind=section.descriptor.kind,
                **storage,
                **ending,
            )
        )
        self._descriptors += change("indexed_descriptor", descriptor + bytes(-len(descriptor) % 8))
        assert not change.unused, change.unused

    def _contiguous(self, change: _Changes, section: Section) -> None:
        alignment = max(1 << section.alignment_log2, 4096 if len(section.payload) >= CHUNK else 1)
        padding = bytes(-len(self.data) % alignment if section.payload else 0)
        self._put("padding", change("padding", padding))
        for chunk in section.chunks():
            self._stored(change, chunk, RAW)

    def _framed(self, change: _Changes, section: Section) -> None:
        for number, chunk in enumerate(change("chunks", section.chunks())):
            codec = section.codecs[min(number, len(section.codecs) - 1)]
            if codec == PLANES:
                stored = planes.encode(chunk, section.filter)
            else:
                stored = chunk if codec == RAW else zstandard.compress(chunk, 1)
            stored = change("stored", stored if codec <= PLANES else stored[::-1])
            self._record(
                change,
                "frame",
                magic=b"FRAM",
                stored_size=len(stored),
                decoded_size=len(chunk),
                codec=codec,
                hash=h128(stored),
            )
            self._stored(change, stored, codec)

    def _stored(self, change: _Changes, stored: bytes, codec: int) -> None:
        self._chunks.append(
            change.struct(
                "chunk",
                hash=h128(stored),
                offset=len(self.data),
                stored_size=len(stored),
                codec=codec,
            )
        )
        self._put("payload", change("after_hashing", stored))

    def _index(self, attributes: bytes) -> Flat:
        def array(name: str, items: list[bytes], alignment: int) -> Array:
            changed = self._change(name, items)
            return Array(b"".join(changed), len(changed), alignment)

        def low_bits(text: str) -> int:
            return h64(utf8(text)) % 2**32

        descriptors = [section.descriptor for section in self._segment.sections]
        order = sorted(
            (low_bits(d.name), low_bits(d.program), i) for i, d in enumerate(descriptors)
        )
        keys = [self._change.struct("key", name=n, program=p, section=i) for n, p, i in order]
        listed = sorted(self._segment.programs().items(), key=lambda item: utf8(item[0]))
        self._programs = self._change("programs", listed)
        table = {
            "entries": array("entries", self._entries, 8),
            "chunks": array("chunks", self._chunks, 8),
            "keys": array("keys", keys, 4),
            "descriptors": Array(bytes(self._descriptors), len(self._descriptors), 8),
            "programs": [{"name": n, "hash": Inline(hash_field(h), 8)} for n, h in self._programs],
            "attributes": Array(self._change("indexed_attributes", attributes), len(attributes), 1),
        }
        flat = Flat(self._change("table", table))
        self._change("flat", flat)
        return flat

    def _tail(self, index: Flat, previous: int) -> None:
        size = len(index.data)
        self._record(self._change, "index_record", magic=b"INDX", index_size=size)
        self._put("padding", self._change("padding", bytes(-(len(self.data) + size + 128) % 4096)))
        self._put_flat("index", index)
        hashes = {value for _, value in self._programs}
        kinds = {min(section.descriptor.kind, 63) for section in self._segment.sections}
        self._record(
            self._change,
            "footer",
            magic=b"\x89POPFOOT",
            hash_state=min(len(hashes), 2),
            appended=self._segment.appended,
            flags=self._segment.incomplete,
            segment_size=len(self.data) + 128,
            index_offset=len(self.data) - size,
            index_size=size,
            index_hash=h128(bytes(index.data)),
            content_hash=self._content_hash,
            program_hash=min(hashes) if len(hashes) == 1 else 0,
            kinds=sum(1 << kind for kind in kinds),
            previous=previous if self._segment.appended else 0,
            section_count=len(self._segment.sections),
            **self._version,
        )


def encode(*segments: Segment) -> bytes:
    data = bytearray()
    for segment in segments:
        data += SegmentEncoder(segment, int.from_bytes(data[-8:], "little")).data
    return bytes(data)
