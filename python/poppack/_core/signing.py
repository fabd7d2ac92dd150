"""Signs files. A key is Ed25519 or ECDSA P-256: the path of a PEM file, or that file's bytes."""

import os
from collections.abc import Callable, Iterable
from typing import NoReturn, TypeAlias

from .. import _native
from .._errors import ErrorCode, make_error
from .files import Path

Key: TypeAlias = Path | bytes
Keys: TypeAlias = Key | Iterable[Key]


class Signer:
    """A private key that a KMS or an HSM keeps. Give it as `private_key`.

    `sign` gets a message of at most 256 bytes, and signs it with Ed25519, or with ECDSA over its
    SHA-256. It returns the signature, which for ECDSA is DER, or r and s of 32 bytes each. Each
    answer is checked against `public_key` before anything is committed.
    """

    def __init__(self, public_key: Key, sign: Callable[[bytes], bytes]) -> None:
        if not callable(sign):
            raise TypeError("sign is a function that takes the message, and returns its signature")
        self._id = key_id(public_key)
        # A save in the background may start after the working directory has changed.
        self.public_key = (
            public_key if isinstance(public_key, bytes) else os.path.abspath(public_key)
        )
        self._sign = sign

    def __repr__(self) -> str:
        return f"<poppack.Signer {self._id}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Signer may hold secrets, so it is not pickled; make it in each process")

    def native_sign(self, message: bytes) -> bytes:
        """For the extension."""
        answer = self._sign(message)
        if not isinstance(answer, bytes | bytearray | memoryview):
            raise TypeError(f"a Signer's function returns bytes, not {type(answer).__name__}")
        return bytes(answer)


PrivateKey: TypeAlias = Key | Signer


def generate_key(path: Path) -> None:
    """Writes a new private key, and its public key with the suffix ".pub".

    The private key's file has mode 0600.
    """
    _native.generate_key(path)


def key_id(public_key: Key) -> str:
    """Returns the id that `signed_by` gives. It is the public key in hexadecimal."""
    return _native.key_id(public_key)


def native_private_key(key: PrivateKey | None) -> PrivateKey | None:
    # The extension's own error would show a value of the wrong type.
    if key is not None and not isinstance(key, str | os.PathLike | bytes | Signer):
        raise TypeError(f"a private key is a path, bytes or a Signer, not {type(key).__name__}")
    _refuse_text(key)
    return key


def _refuse_text(key: object) -> None:
    if isinstance(key, str) and "-----BEGIN" in key:
        problem = "a str is the path of a key; give the text of a key as bytes"
        raise make_error(ErrorCode.INVALID_ARGUMENT, problem)


def native_keys(keys: Keys | None) -> list[Key] | None:
    """Converts a `trusted_keys` argument, which is one key or several, to a list."""
    if keys is None:
        return None
    listed = [keys] if isinstance(keys, str | bytes | os.PathLike) else list(keys)
    if not listed:
        raise make_error(ErrorCode.INVALID_ARGUMENT, "trusted_keys is empty, so no file could load")
    for key in listed:
        _refuse_text(key)
    return listed
