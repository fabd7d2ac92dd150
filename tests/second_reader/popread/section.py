"""A section, as both the records and the index describe it."""

from collections.abc import Sequence
from dataclasses import dataclass

from .chunks import Chunk
from .descriptor import Descriptor
from .errors import require
from .records import Layout, Storage


@dataclass(frozen=True)
class Section:
    offset: int
    descriptor: Descriptor
    storage: Storage
    size: int
    digest: bytes
    # Only the chunks that the section stores itself, so none for an alias or a duplicate.
    chunks: tuple[Chunk, ...]


def check_original(section: Section, earlier: Sequence[Section]) -> None:
    """Checks an alias or a duplicate against the section that it refers to."""
    require(section.storage.original < len(earlier), "an original is not an earlier section")
    original = earlier[section.storage.original]
    if section.storage.layout == Layout.ALIAS:
        require(original.storage.layout != Layout.ALIAS, "an alias's original is an alias")
    else:
        require(original.storage.has_bytes, "a duplicate's original stores no bytes")
    repeated = (section.size, section.digest) == (original.size, original.digest)
    require(repeated, "a section's size or digest is not its original's")


def section_with_bytes(section: Section, sections: Sequence[Section]) -> Section:
    # An alias of a duplicate is two steps from the bytes.
    while not section.storage.has_bytes:
        section = sections[section.storage.original]
    return section
