"""Checks that a trusted key vouches for a file's content, down to each chunk."""

import hashlib
from collections.abc import Iterator, Sequence

from .attributes import Encoded, Value, encode, read_attributes
from .chunks import CHUNK_SIZE
from .conventions import align, hash_text
from .delta import WindowReader
from .descriptor import Kind
from .errors import PoppackError, UntrustedError
from .indexed import OpenSegment
from .keys import TrustedKey
from .records import Layout
from .section import Section

SIGNATURE_FORMAT = "ed25519-sha256"
OPENING_TEXT = b"Poppack file signature, format 1"
SHA256_SIZE = 32
ED25519_SIZE = 64
CHUNK_HASHES_START = len(OPENING_TEXT) + SHA256_SIZE
MAX_CHUNK_COUNT = 33_554_432


def check_signed(
    segments: Sequence[OpenSegment], keys: Sequence[TrustedKey], read_window: WindowReader
) -> None:
    content = [segment for segment in segments if not _is_signature_segment(segment)]
    listed = _vouched_chunk_hashes(segments, content, keys, read_window)
    _require_trust(bool(content), "the file has no content")
    position = 0
    for segment in content:
        for section in segment.sections:
            # An alias or a duplicate is read again, since it has a list of its own.
            for decoded in segment.load(section, read_window):
                expected = listed[position : position + SHA256_SIZE]
                _require_trust(hashlib.sha256(decoded).digest() == expected, "a chunk has changed")
                position += SHA256_SIZE


def _is_signature_segment(segment: OpenSegment) -> bool:
    kinds = {section.descriptor.kind for section in segment.sections}
    return kinds == {Kind.SIGNATURE} and not segment.attributes and not segment.program_hashes


def _vouched_chunk_hashes(
    segments: Sequence[OpenSegment],
    content: Sequence[OpenSegment],
    keys: Sequence[TrustedKey],
    read_window: WindowReader,
) -> bytes:
    """Gives the SHA-256 of each chunk, end to end, from the first key whose signature holds."""
    last_signatures = {
        section.descriptor.name: (segment, section)
        for segment in filter(_is_signature_segment, segments)
        for section in segment.sections
        if section.descriptor.format == SIGNATURE_FORMAT
    }
    payload_size = _payload_size(content)
    structure_hash = _structure_hash(content)
    faults: list[PoppackError] = []
    for key in keys:
        if key.name not in last_signatures:
            continue
        segment, section = last_signatures[key.name]
        try:
            _require_trust(section.size == payload_size, "a signature's size is not the content's")
            payload = b"".join(segment.load(section, read_window))
            return _check_payload(payload, key, structure_hash)
        except PoppackError as fault:
            # One is enough, so even an unreadable signature leaves the other keys their turn.
            faults.append(fault)
    raise faults[0] if faults else UntrustedError("no trusted key has signed the file")


def _payload_size(content: Sequence[OpenSegment]) -> int:
    sizes = (section.size for segment in content for section in segment.sections)
    chunk_count = sum(align(size, CHUNK_SIZE) // CHUNK_SIZE for size in sizes)
    _require_trust(chunk_count <= MAX_CHUNK_COUNT, "the content has too many chunks to be signed")
    return CHUNK_HASHES_START + SHA256_SIZE * chunk_count + ED25519_SIZE


def _check_payload(payload: bytes, key: TrustedKey, structure_hash: bytes) -> bytes:
    message, signature = payload[:-ED25519_SIZE], payload[-ED25519_SIZE:]
    _require_trust(message.startswith(OPENING_TEXT), "a signature starts with another text")
    _require_trust(key.verifies(signature, message), "a signature does not verify")
    signed_hash = message[len(OPENING_TEXT) : CHUNK_HASHES_START]
    _require_trust(signed_hash == structure_hash, "a signature is that of other content")
    return message[CHUNK_HASHES_START:]


def _structure_hash(content: Sequence[OpenSegment]) -> bytes:
    sha256 = hashlib.sha256()
    for segment in content:
        for values in _structure_lists(segment):
            sha256.update(encode(values))
    return sha256.digest()


def _structure_lists(segment: OpenSegment) -> Iterator[list[Value]]:
    programs = {name: hash_text(listed) for name, listed in segment.program_hashes.items()}
    yield [read_attributes(segment.attributes), programs, len(segment.sections)]
    for section in segment.sections:
        descriptor = Encoded(section.descriptor.canonical)
        yield [descriptor, section.size, hash_text(section.digest), _tied_to(segment, section)]


def _tied_to(segment: OpenSegment, section: Section) -> Encoded | None:
    if section.storage.layout != Layout.ALIAS:
        return None
    # One step only: if the original is a duplicate, where its bytes lie is mere storage.
    return Encoded(segment.sections[section.storage.original].descriptor.canonical)


def _require_trust(holds: bool, cause: str) -> None:
    if not holds:
        raise UntrustedError(cause)
