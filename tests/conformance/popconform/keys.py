"""Keys that are the same each time, and so are their signatures. For tests only."""

import hashlib
from dataclasses import dataclass

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

ED25519_ORDER = 2**252 + 27742317777372353535851937790883648493
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551

_Public = ed25519.Ed25519PublicKey | ec.EllipticCurvePublicKey


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _id_of(public: _Public) -> str:
    if isinstance(public, ed25519.Ed25519PublicKey):
        return public.public_bytes(Encoding.Raw, PublicFormat.Raw).hex()
    return public.public_bytes(Encoding.X962, PublicFormat.CompressedPoint).hex()


def id_in(pem: bytes) -> str:
    return _id_of(serialization.load_pem_public_key(pem))


def _p256_number(seed: bytes) -> int:
    return int.from_bytes(sha256(seed)) % (P256_ORDER - 1) + 1


def joined(r: int, s: int) -> bytes:
    return r.to_bytes(32) + s.to_bytes(32)


def split(signature: bytes) -> tuple[int, int]:
    return int.from_bytes(signature[:32]), int.from_bytes(signature[32:])


@dataclass(frozen=True)
class Key:
    private: ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey

    @staticmethod
    def ed25519(seed: str) -> "Key":
        return Key(ed25519.Ed25519PrivateKey.from_private_bytes(sha256(seed.encode())))

    @staticmethod
    def p256(seed: str) -> "Key":
        return Key(ec.derive_private_key(_p256_number(seed.encode()), ec.SECP256R1()))

    def negated(self) -> "Key":
        """The P-256 key whose id differs only in its first byte."""
        number = P256_ORDER - self.private.private_numbers().private_value
        return Key(ec.derive_private_key(number, ec.SECP256R1()))

    @property
    def is_p256(self) -> bool:
        return isinstance(self.private, ec.EllipticCurvePrivateKey)

    @property
    def id(self) -> str:
        return _id_of(self.private.public_key())

    def public_pem(self) -> bytes:
        public = self.private.public_key()
        return public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)

    def private_pem(self) -> bytes:
        plain = serialization.NoEncryption()
        return self.private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, plain)

    def sign(self, message: bytes, attempt: int = 0) -> bytes:
        """With P-256, each `attempt` gives another signature."""
        if not self.is_p256:
            return self.private.sign(message)
        # `cryptography` would draw the nonce at random, so it only multiplies and verifies.
        secret = self.private.private_numbers().private_value
        nonce = _p256_number(b"%d %d " % (secret, attempt) + message)
        point = ec.derive_private_key(nonce, ec.SECP256R1()).public_key().public_numbers()
        r = point.x % P256_ORDER
        s = pow(nonce, -1, P256_ORDER) * (int.from_bytes(sha256(message)) + r * secret) % P256_ORDER
        der = utils.encode_dss_signature(r, s)
        self.private.public_key().verify(der, message, ec.ECDSA(hashes.SHA256()))
        return joined(r, s)
