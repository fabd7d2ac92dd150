"""What a case's file holds, and what a reader must say of it."""

import hashlib
import struct
from dataclasses import dataclass, field

from .descriptors import EXECUTABLE, Descriptor
from .values import Encoded, attribute_bytes, canonical, h128, hash_field, hash_text

CHUNK = 1 << 20
CONTIGUOUS, FRAMED, ALIAS, DUPLICATE = range(4)
RAW, ZSTD, PLANES = range(3)


@dataclass
class Section:
    """`changes` replaces what the encoder would write, by name: with a value, or by a function.

    An alias or a duplicate repeats its original's payload.
    """

    descriptor: Descriptor = field(default_factory=Descriptor)
    payload: bytes = b"payload"
    layout: int = CONTIGUOUS
    # One for each chunk of a framed payload; the last serves for the rest.
    codecs: tuple[int, ...] = (RAW,)
    filter: int = 0
    alignment_log2: int = 6
    original: int = 0
    changes: dict = field(default_factory=dict)

    def chunks(self) -> list[bytes]:
        return [self.payload[at : at + CHUNK] for at in range(0, len(self.payload), CHUNK)]

    def digest(self) -> int:
        # Of the chunks as they are stored, so that a wrong cut is a case's only fault.
        chunks = self.changes.get("chunks", list)(self.chunks())
        hashes = b"".join(hash_field(h128(chunk)) for chunk in chunks)
        return h128(hashes + struct.pack("<Q", len(self.payload)))

    def found(self) -> dict:
        """The answer to a look-up that gives it."""
        described = canonical(self.descriptor.as_map())
        return {"descriptor": described.hex(), "digest": hash_text(self.digest())}


@dataclass
class Segment:
    sections: list[Section] = field(default_factory=list)
    attributes: dict | Encoded = field(default_factory=dict)
    appended: bool = False
    # Programs' hashes that no section states.
    carried: dict[str, int] = field(default_factory=dict)
    changes: dict = field(default_factory=dict)
    incomplete: bool = False

    def programs(self) -> dict[str, int]:
        hashes = dict(self.carried)
        for section in self.sections:
            if section.descriptor.hash is not None:
                hashes.setdefault(section.descriptor.program, section.descriptor.hash)
        for section in self.sections:
            if section.descriptor.kind == EXECUTABLE:
                hashes.setdefault(section.descriptor.program, section.digest())
        return hashes

    def is_readable(self, section: Section) -> bool:
        while section.layout in (ALIAS, DUPLICATE):
            section = self.sections[section.original]
        return not section.payload or (section.filter <= 3 and max(section.codecs) <= PLANES)

    def listing(self) -> dict:
        sections = [
            {
                **section.found(),
                "size": len(section.payload),
                "tied_to": section.original if section.layout == ALIAS else None,
                "sha256": hashlib.sha256(section.payload).hexdigest()
                if self.is_readable(section)
                else None,
            }
            for section in self.sections
        ]
        return {
            "attributes": attribute_bytes(self.attributes).hex(),
            "programs": {name: hash_text(value) for name, value in self.programs().items()},
            "sections": sections,
        }


def read_answer(segments: list[Segment]) -> dict:
    return {"segments": [segment.listing() for segment in segments]}


def probe_answer(segments: list[Segment]) -> dict:
    hashes = {value for segment in segments for value in segment.programs().values()}
    kinds = {section.descriptor.kind for segment in segments for section in segment.sections}
    is_whole = not any(segment.incomplete for segment in segments)
    is_valid = is_whole and EXECUTABLE in kinds and len(hashes) == 1
    return {"hash": hash_text(*hashes) if is_valid else None}
