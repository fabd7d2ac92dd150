"""The rules that tie a segment's sections to each other, to its index and to its footer."""

from .conventions import xxh64, xxh128
from .descriptor import Descriptor, Kind
from .errors import require
from .footer import Footer, HashState
from .index import Index
from .layout import lay_out
from .section import Section

HIGHEST_KIND_BIT = 63


def checked_sections(index: Index, footer: Footer) -> list[Section]:
    """Gives an index's sections, once it agrees with itself and with the footer."""
    sections = lay_out(index, footer)
    descriptors = [section.descriptor for section in sections]
    identities = {descriptor.identity for descriptor in descriptors}
    require(len(identities) == len(sections), "two sections of a segment have one identity")
    require(index.keys == _keys(descriptors), "an index's keys are not those of its sections")
    _check_programs(index.program_hashes, descriptors)
    _check_hash_state(footer, set(index.program_hashes.values()))
    require(footer.section_count == len(sections), "a footer's number of sections is wrong")
    require(footer.kinds == _kind_bits(descriptors), "a footer's kinds are wrong")
    content_hash = _content_hash(index.attributes, sections)
    require(footer.content_hash == content_hash, "a footer's content hash is wrong")
    return sections


def _keys(descriptors: list[Descriptor]) -> list[tuple[int, int, int]]:
    return sorted(
        (_key_hash(descriptor.name), _key_hash(descriptor.program), number)
        for number, descriptor in enumerate(descriptors)
    )


def _key_hash(text: str) -> int:
    return xxh64(text.encode()) & 0xFFFF_FFFF


def _check_programs(listed: dict[str, bytes], descriptors: list[Descriptor]) -> None:
    programs = set()
    for descriptor in descriptors:
        stated = descriptor.program_hash
        if stated is not None:
            require(listed.get(descriptor.program) == stated, "a stated hash is not the listed one")
        if stated is not None or descriptor.kind == Kind.EXECUTABLE:
            programs.add(descriptor.program)
    require(programs == set(listed), "an index does not list just the programs with a hash")


def _check_hash_state(footer: Footer, hashes: set[bytes]) -> None:
    state = min(len(hashes), HashState.SEVERAL)
    require(footer.hash_state == state, "a footer's hash state is wrong")
    if state == HashState.ONE:
        require(footer.program_hash in hashes, "a footer's program hash is not the listed one")


def _kind_bits(descriptors: list[Descriptor]) -> int:
    return sum({1 << min(descriptor.kind, HIGHEST_KIND_BIT) for descriptor in descriptors})


def _content_hash(attributes: bytes, sections: list[Section]) -> bytes:
    value = xxh128(attributes)
    for section in sections:
        value = xxh128(value + xxh128(section.descriptor.stored) + section.digest)
    return value
