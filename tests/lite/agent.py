"""The host's end of agent.c: sends it commands, and serves its calls for zstd and cryptography."""

import hashlib
import subprocess

import zstandard
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils

ABSENT = 2**64 - 1


class Failure(Exception):
    """A status of the reader other than success."""

    def __init__(self, status: int, message: str, scratch_needed: int) -> None:
        super().__init__(message)
        self.status, self.scratch_needed = status, scratch_needed


def _holds(key: bytes, message: bytes, signature: bytes) -> bool:
    try:
        if len(key) == 32:
            ed25519.Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
        else:
            r, s = int.from_bytes(signature[:32]), int.from_bytes(signature[32:])
            point = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), key)
            point.verify(utils.encode_dss_signature(r, s), message, ec.ECDSA(hashes.SHA256()))
    except InvalidSignature:
        return False
    return True


def _decoded(capacity: int, frames: bytes) -> bytes:
    """Takes several frames, as ZSTD_decompress() does, so the reader must refuse them itself."""
    try:
        stream = zstandard.ZstdDecompressor().stream_reader(frames, read_across_frames=True)
        data = stream.read(capacity + 1)
    except zstandard.ZstdError:
        return b""
    return data if len(data) <= capacity else b""


class Agent:
    def __init__(self, command: list[str]) -> None:
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        self._to, self._from = self._process.stdin, self._process.stdout
        self._sha256 = hashlib.sha256()

    def close(self) -> int:
        self._to.close()
        return self._process.wait()

    def call(self, letter: bytes, *arguments: int | bytes | str | None) -> None:
        """Raises Failure, or else leaves the command's results to be read."""
        self._to.write(letter)
        self._send(*arguments)
        while (letter := self._read(1)) != b"=":
            self._serve(letter)
        status, message, scratch_needed = self.number(), self.blob(), self.number()
        if status:
            raise Failure(status, message.decode(), scratch_needed)

    def number(self) -> int:
        return int.from_bytes(self._read(8), "little")

    def blob(self) -> bytes:
        return self._read(self.number())

    def hash(self) -> str:
        return f"{self.number():016x}{self.number():016x}"

    def map(self) -> str:
        """Its canonical bytes in hex, or nothing if it is empty."""
        count, items = self.number(), self.blob()
        return (b"\x09" + count.to_bytes(4, "little") + items).hex() if count else ""

    def _read(self, size: int) -> bytes:
        data = self._from.read(size)
        if len(data) < size:
            raise SystemExit(f"the agent ended with the status {self._process.wait()}")
        return data

    def _send(self, *values: int | bytes | str | None) -> None:
        for value in values:
            if value is None or isinstance(value, int):
                self._to.write((ABSENT if value is None else value).to_bytes(8, "little"))
            else:
                data = value.encode() if isinstance(value, str) else value
                self._to.write(len(data).to_bytes(8, "little"))
                self._to.write(data)
        self._to.flush()

    def _serve(self, letter: bytes) -> None:
        match letter:
            case b"z":
                self._send(_decoded(self.number(), self.blob()))
            case b"b":
                self._sha256 = hashlib.sha256()
            case b"a":
                self._sha256.update(self.blob())
            case b"f":
                self._to.write(self._sha256.digest())
                self._to.flush()
            case b"v":
                self._send(_holds(self.blob(), self.blob(), self.blob()))
            case _:
                raise SystemExit(f"the agent sent {letter!r}")
