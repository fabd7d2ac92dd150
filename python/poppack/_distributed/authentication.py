"""The chain from a key to each byte of a checkpoint.

The seal signs the metadata. That has a hash of each file's list of hashes, which covers its chunks.
"""

import hashlib
import os
import pathlib
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._core.reader import Reader
from .._core.signing import Key, Keys, sign_file
from .._core.writer import Writer
from .._errors import Error, ErrorCode, make_error
from .items import CHUNK_SIZE

HASH_SIZE = 32
_SEAL_ATTRIBUTE = "poppack.checkpoint.sha256"
_MOST_THREADS = 8


def sha256(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()


def chunk_hashes(buffers: Iterable[Any]) -> bytes:
    """Returns the SHA-256 of each chunk of each buffer of bytes, one after another."""
    views = [memoryview(buffer) for buffer in buffers]
    chunks = [one[at : at + CHUNK_SIZE] for one in views for at in range(0, len(one), CHUNK_SIZE)]

    def hashes(some: list[memoryview]) -> list[bytes]:
        return [hashlib.sha256(chunk).digest() for chunk in some]

    worthwhile = sum(map(len, chunks)) // CHUNK_SIZE
    count = max(min(len(os.sched_getaffinity(0)), _MOST_THREADS, worthwhile), 1)
    shares = [chunks[first::count] for first in range(count)]
    results = [b""] * len(chunks)
    with ThreadPoolExecutor(count) as pool:
        try:
            hashed = pool.map(hashes, shares) if count > 1 else map(hashes, shares)
        except RuntimeError:
            # A pool takes no work once the interpreter is exiting, but an async_save may still run.
            hashed = map(hashes, shares)
        for first, share in enumerate(hashed):
            results[first::count] = share
    return b"".join(results)


def make_seal(text: bytes, private_key: Key) -> bytes:
    """Returns a small signed file that holds the hash of `text`.

    It can be stored within another file, and so on a server, where no signature can be appended.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "seal.pop")
        Writer(path, attributes={_SEAL_ATTRIBUTE: sha256(text)}).close()
        sign_file(path, private_key)
        return path.read_bytes()


def check_seal(seal: memoryview, text: bytes, trusted_keys: Keys, subject: str) -> None:
    try:
        with Reader(seal, trusted_keys=trusted_keys) as reader:
            signed = reader.attributes.get(_SEAL_ATTRIBUTE)
    except Error as error:
        raise make_error(error.code, f"{subject}: {error}", getattr(error, "errno", 0)) from None
    if signed != sha256(text):
        raise make_error(ErrorCode.UNTRUSTED, f"{subject} is not what was signed")
