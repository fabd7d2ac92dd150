"""Checks the stored checkpoints that have a seal, and whose files have no signatures of their own.

The seal signs the metadata. That has a hash of each file's list of hashes, which covers its chunks.
"""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._core.reader import Reader
from .._core.signing import Keys
from .._errors import Error, ErrorCode, make_error
from .items import CHUNK_SIZE, Item, RankFile

SEAL_SECTION = "poppack.checkpoint.seal"
_SEAL_ATTRIBUTE = "poppack.checkpoint.sha256"
_HASHES_SECTION = "poppack.checkpoint.hashes"
_HASH_SIZE = 32
_THREADS = 8


def check_seal(seal: memoryview, text: bytes, trusted_keys: Keys | None, subject: str) -> list[str]:
    """Returns the id of the key that signed `text`, as `Reader.signed_by` does."""
    try:
        with Reader(seal, trusted_keys=trusted_keys) as reader:
            signed, signed_by = reader.attributes.get(_SEAL_ATTRIBUTE), reader.signed_by
    except Error as error:
        problem = str(error).removeprefix("<memory>: ")
        raise make_error(error.code, f"{subject}: {problem}", getattr(error, "errno", 0)) from None
    if signed != hashlib.sha256(text).hexdigest():
        raise make_error(ErrorCode.UNTRUSTED, f"{subject} is not what was signed")
    return signed_by


class ChunkHashes:
    """The SHA-256 of each chunk of a rank's file, as the signed metadata vouches for them."""

    def __init__(self, reader: Reader, file: RankFile, subject: str) -> None:
        sizes = [-(-item.size // CHUNK_SIZE) * _HASH_SIZE for item in file.items]
        section = reader.find("opaque", _HASHES_SECTION)
        listed = section.load() if section and section.size == sum(sizes) else None
        if listed is None or hashlib.sha256(listed).hexdigest() != file.sha256:
            raise make_error(ErrorCode.UNTRUSTED, f"{subject} is not what was signed")
        self._subject, self._hashes, at = subject, {}, 0
        for item, size in zip(file.items, sizes, strict=True):
            self._hashes[item.key] = listed[at : at + size]
            at += size

    def check(self, reads: list[tuple[Item, int, Any]]) -> None:
        """Each is an item, a position in it, and the whole chunks that were read from there."""
        chunks = [
            (item, (start + at) // CHUNK_SIZE, memoryview(data)[at : at + CHUNK_SIZE])
            for item, start, data in reads
            for at in range(0, len(data), CHUNK_SIZE)
        ]
        with ThreadPoolExecutor(_THREADS) as pool:
            shares = [chunks[first::_THREADS] for first in range(min(_THREADS, len(chunks)))]
            list(pool.map(self._check_chunks, shares))

    def _check_chunks(self, chunks: list[tuple[Item, int, memoryview]]) -> None:
        for item, index, data in chunks:
            signed = self._hashes[item.key][index * _HASH_SIZE :][:_HASH_SIZE]
            if hashlib.sha256(data).digest() != signed:
                problem = f"{self._subject}: {item.section_name!r} is not what was signed"
                raise make_error(ErrorCode.UNTRUSTED, problem)
