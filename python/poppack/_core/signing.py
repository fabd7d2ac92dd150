"""Signs files with Ed25519. A key is given as the path of a PEM file, or as that file's bytes."""

import os
from collections.abc import Iterable
from typing import TypeAlias

from .. import _native
from .._errors import ErrorCode, make_error
from .files import Base, Path, native_bases

Key: TypeAlias = Path | bytes
Keys: TypeAlias = Key | Iterable[Key]


def generate_key(path: Path) -> None:
    """Writes a new private key to `path`, with mode 0600, and its public key to `path` + ".pub"."""
    _native.generate_key(path)


def sign_file(path: Path, private_key: Key, *, base: Base = None) -> None:
    """Verifies the file at `path`, and appends a signature unless it already has the same one.

    `private_key` is the path of a PEM file, or that file's bytes. A delta needs its `base`.
    """
    _native.sign_file(path, private_key, native_bases(base))


def native_keys(keys: Keys | None) -> list[Key] | None:
    """Converts a `trusted_keys` argument, which is one key or several, to a list."""
    if keys is None:
        return None
    listed = [keys] if isinstance(keys, str | bytes | os.PathLike) else list(keys)
    if not listed:
        raise make_error(ErrorCode.INVALID_ARGUMENT, "trusted_keys is empty; None checks no key")
    return listed
