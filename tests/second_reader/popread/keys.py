"""A file of trusted public keys, and Ed25519 under them."""

import re
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

from .errors import BadKeysError

# The library reads one block at a time. PEM allows text between blocks, so cut before each.
_BLOCK_START = re.compile(rb"(?=-----BEGIN )")


@dataclass(frozen=True)
class TrustedKey:
    public: Ed25519PublicKey

    @property
    def name(self) -> str:
        """Gives the name of the sections that this key signs."""
        return self.public.public_bytes(Encoding.Raw, PublicFormat.Raw).hex()

    def verifies(self, signature: bytes, message: bytes) -> bool:
        try:
            self.public.verify(signature, message)
        except InvalidSignature:
            return False
        return True


def read_keys(pem: bytes) -> list[TrustedKey]:
    _preamble, *blocks = _BLOCK_START.split(pem)
    if not blocks:
        raise BadKeysError("the file of keys has no PEM block")
    return [_read_key(block) for block in blocks]


def _read_key(block: bytes) -> TrustedKey:
    try:
        public = load_pem_public_key(block)
    except (ValueError, UnsupportedAlgorithm) as error:
        raise BadKeysError("a PEM block is not a public key") from error
    if not isinstance(public, Ed25519PublicKey):
        raise BadKeysError("a public key is not for Ed25519")
    return TrustedKey(public)
