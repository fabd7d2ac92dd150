"""adapter.py COMMAND...: speaks the conformance suite's protocol for agent.c, which COMMAND runs.

Each request is answered twice, from memory and through a read function, and the answers must be
equal. Both start with no scratch space, and get just as much as the reader asks for.
"""

import hashlib
import json
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from agent import Agent, Failure
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

Json = dict[str, Any]
Result = TypeVar("Result")

HEADER = (Path(__file__).parents[2] / "include/poppack/poppack_lite.h").read_text()
STATUSES = re.findall(r"^  POPPACK_LITE_(\w+)", HEADER.partition("} poppack_lite_status")[0], re.M)
CHOICES = "error", "first", "last"


def _error_of(failure: Failure) -> str:
    name: str = STATUSES[failure.status].lower()
    if name.startswith(("corrupt", "unsupported")):
        return name.partition("_")[0]
    return "untrusted" if name == "unsigned" else name


def _key_ids(path: str) -> list[str]:
    ids = []
    for pem in re.findall(rb"-----BEGIN.*?-----END PUBLIC KEY-----", Path(path).read_bytes(), re.S):
        key = serialization.load_pem_public_key(pem)
        if isinstance(key, ec.EllipticCurvePublicKey):
            form = serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint
        else:
            form = serialization.Encoding.Raw, serialization.PublicFormat.Raw
        ids.append(key.public_bytes(*form).hex())
    return ids


class Attempt:
    """Answers one request in one of the two ways."""

    def __init__(self, agent: Agent, request: Json, is_in_place: bool) -> None:
        self._agent, self._request, self._is_in_place = agent, request, is_in_place
        self._keys = [one for path in request.get("keys", ()) for one in _key_ids(path)]
        self._scratch = 0

    def answer(self) -> Json:
        works = {"probe": self._probe, "read": self._read, "find": self._find, "hash": self._hash}
        try:
            return self._with_enough_scratch(works[self._request["op"]])
        except Failure as failure:
            return {"error": _error_of(failure), "message": str(failure)}

    def _with_enough_scratch(self, work: Callable[[], Result]) -> Result:
        while True:
            try:
                return work()
            except Failure as failure:
                if STATUSES[failure.status] != "NEEDS_SCRATCH":
                    raise
                assert failure.scratch_needed > self._scratch
                self._scratch = failure.scratch_needed

    def _open(self) -> tuple[str, list[tuple[Json, range]]]:
        agent = self._agent
        agent.call(b"O", self._is_in_place, self._scratch, len(self._keys), *self._keys)
        signed_by, segments = agent.blob().decode(), []
        while agent.number():
            attributes, first, count = agent.map(), agent.number(), agent.number()
            programs = dict((agent.blob().decode(), agent.hash()) for _ in range(agent.number()))
            segment = {"attributes": attributes, "programs": programs}
            segments.append((segment, range(first, first + count)))
        return signed_by, segments

    def _probe(self) -> Json:
        try:
            if self._keys:
                self._open()
                self._agent.call(b"H", None, 0)
            else:
                self._agent.call(b"P", self._is_in_place, 0)
        except Failure as failure:
            if _error_of(failure) != "not_found":
                raise
            return {"hash": None}
        return {"hash": self._agent.hash()}

    def _section(self) -> tuple[Json, int, int, int]:
        agent = self._agent
        found = {"descriptor": agent.map(), "digest": agent.hash()}
        return found, agent.number(), agent.number(), agent.number()

    def _part(self, start: int, end: int) -> bytes:
        self._agent.call(b"R", start, end - start)
        return self._agent.blob()

    def _sha256(self, size: int, is_viewable: bool) -> str | None:
        # Through the function, it is read in two parts that share a chunk.
        cut = size if self._is_in_place else size // 3
        try:
            payload = self._part(0, cut) + self._part(cut, size)
        except Failure as failure:
            if STATUSES[failure.status] != "UNSUPPORTED_CODEC":
                raise
            return None
        if is_viewable:
            self._agent.call(b"V")
            assert self._agent.blob() == payload
        return hashlib.sha256(payload).hexdigest()

    def _listed(self, first: int, number: int) -> Json:
        self._agent.call(b"S", number)
        found, size, tied_to, is_viewable = self._section()
        return found | {
            "size": size,
            "tied_to": None if tied_to == number else tied_to - first,
            "sha256": self._sha256(size, bool(is_viewable)),
        }

    def _read(self) -> Json:
        signed_by, segments = self._open()
        for segment, numbers in segments:
            segment["sections"] = list(map(partial(self._listed, numbers.start), numbers))
        answer: Json = {"segments": [segment for segment, _ in segments]}
        return answer | ({"signed_by": signed_by} if self._keys else {})

    def _find(self) -> Json:
        self._open()
        request = self._request
        device = request["device"] or {"properties": {}, "features": []}
        terms = [*device["properties"].items(), *((name, None) for name in device["features"])]
        self._agent.call(
            b"N",
            *(request[key] for key in ("kind", "name", "program")),
            CHOICES.index(request["on_conflict"]),
            request["device"] is not None,
            len(terms),
            *(text for term in terms for text in term),
        )
        return self._section()[0]

    def _hash(self) -> Json:
        self._open()
        request = self._request
        self._agent.call(b"H", request["program"], CHOICES.index(request["on_conflict"]))
        return {"hash": self._agent.hash()}


def main() -> int:
    agent = Agent(sys.argv[1:])
    sent = None
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if (file := Path(request["file"]).read_bytes()) != sent:
            agent.call(b"F", sent := file)
        in_place, copied = (Attempt(agent, request, way).answer() for way in (True, False))
        answer = in_place if in_place == copied else {"in place": in_place, "copied": copied}
        print(json.dumps(answer), flush=True)
    return agent.close()


if __name__ == "__main__":
    sys.exit(main())
