"""Files of trusted public keys, and the algorithms that check a signature under them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ec import ECDSA, SECP256R1, EllipticCurvePublicKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

from .errors import BadKeysError

P256_SCALAR_SIZE = 32

# The library reads one block at a time. PEM allows text between blocks, so cut before each.
_BLOCK_START = re.compile(rb"(?=-----BEGIN )")


@dataclass(frozen=True)
class Ed25519Key:
    public: Ed25519PublicKey

    @property
    def id(self) -> str:
        return self.public.public_bytes(Encoding.Raw, PublicFormat.Raw).hex()

    def verifies(self, signature: bytes, message: bytes) -> bool:
        try:
            self.public.verify(signature, message)
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class P256Key:
    public: EllipticCurvePublicKey

    @property
    def id(self) -> str:
        return self.public.public_bytes(Encoding.X962, PublicFormat.CompressedPoint).hex()

    def verifies(self, signature: bytes, message: bytes) -> bool:
        r = int.from_bytes(signature[:P256_SCALAR_SIZE], "big")
        s = int.from_bytes(signature[P256_SCALAR_SIZE:], "big")
        try:
            # The library takes the two numbers only as DER.
            self.public.verify(encode_dss_signature(r, s), message, ECDSA(SHA256()))
        except InvalidSignature:
            return False
        return True


TrustedKey = Ed25519Key | P256Key


def read_keys(paths: Iterable[str]) -> list[TrustedKey]:
    """Keeps the keys in order, since that decides whose signature is used."""
    keys: list[TrustedKey] = []
    for path in paths:
        with open(path, "rb") as file:
            _preamble, *blocks = _BLOCK_START.split(file.read())
        if not blocks:
            raise BadKeysError("a file of keys has no PEM block")
        keys.extend(map(_read_key, blocks))
    return keys


def _read_key(block: bytes) -> TrustedKey:
    try:
        public = load_pem_public_key(block)
    except (ValueError, UnsupportedAlgorithm) as error:
        raise BadKeysError("a PEM block is not a public key") from error
    if isinstance(public, Ed25519PublicKey):
        return Ed25519Key(public)
    if isinstance(public, EllipticCurvePublicKey) and isinstance(public.curve, SECP256R1):
        return P256Key(public)
    raise BadKeysError("a public key is for neither Ed25519 nor P-256")
