"""The reader's side of the conformance protocol."""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any, TextIO

from .bases import open_bases
from .conventions import hash_text
from .delta import WindowReader
from .devices import device_targets
from .errors import IO_ERROR_NAME, PoppackError, UnsupportedError
from .forward import verify
from .indexed import OpenSegment, open_segments
from .lookup import OnConflict, Query, find, find_variants, program_hash
from .probe import executable_hash, probe
from .records import Layout
from .section import Section
from .source import Source
from .target import Target

JsonObject = dict[str, Any]


def serve(requests: Iterable[bytes], answers: TextIO) -> None:
    """Answers each request. One that breaks the protocol has no error's name, so it raises."""
    for line in requests:
        # The runner waits for each answer before it sends more.
        print(json.dumps(_answer(json.loads(line))), file=answers, flush=True)


def _answer(request: JsonObject) -> JsonObject:
    operation = _OPERATIONS[request["op"]]
    try:
        with open(request["file"], "rb") as file:
            return operation(Source(file), request)
    except PoppackError as error:
        return {"error": error.name, "message": str(error)}
    except OSError as error:
        return {"error": IO_ERROR_NAME, "message": str(error)}


def _probe(source: Source, _request: JsonObject) -> JsonObject:
    found = executable_hash(probe(source))
    return {"hash": None if found is None else hash_text(found)}


def _verify(source: Source, request: JsonObject) -> JsonObject:
    with open_bases(request.get("bases", [])) as read_window:
        verify(source, read_window)
    return {}


def _read(source: Source, request: JsonObject) -> JsonObject:
    segments = open_segments(source)
    with open_bases(request.get("bases", [])) as read_window:
        return {"segments": [_describe_segment(segment, read_window) for segment in segments]}


def _find(source: Source, request: JsonObject) -> JsonObject:
    query = Query(request["kind"], request["name"], request["program"], _device(request["device"]))
    section = find(open_segments(source), query, OnConflict(request["on_conflict"]))
    return {"descriptor": section.descriptor.canonical.hex(), "digest": hash_text(section.digest)}


def _hash(source: Source, request: JsonObject) -> JsonObject:
    on_conflict = OnConflict(request["on_conflict"])
    return {"hash": hash_text(program_hash(open_segments(source), request["program"], on_conflict))}


def _choose(source: Source, request: JsonObject) -> JsonObject:
    query = Query(request["kind"], request["name"], request["program"], device=None)
    variants = find_variants(open_segments(source), query, device_targets(request["device_name"]))
    return {"variants": [hash_text(section.digest) for section in variants]}


_OPERATIONS: dict[str, Callable[[Source, JsonObject], JsonObject]] = {
    "probe": _probe,
    "verify": _verify,
    "read": _read,
    "find": _find,
    "hash": _hash,
    "choose": _choose,
}


def _device(device: JsonObject | None) -> Target | None:
    if device is None:
        return None
    return Target(frozenset(device["properties"].items()), frozenset(device["features"]))


def _describe_segment(segment: OpenSegment, read_window: WindowReader) -> JsonObject:
    return {
        "attributes": segment.attributes.hex(),
        "programs": {name: hash_text(listed) for name, listed in segment.program_hashes.items()},
        "sections": [
            _describe_section(segment, section, read_window) for section in segment.sections
        ],
    }


def _describe_section(
    segment: OpenSegment, section: Section, read_window: WindowReader
) -> JsonObject:
    return {
        "descriptor": section.descriptor.canonical.hex(),
        "size": section.size,
        "digest": hash_text(section.digest),
        "tied_to": section.storage.original if section.storage.layout == Layout.ALIAS else None,
        "sha256": _payload_sha256(segment, section, read_window),
    }


def _payload_sha256(
    segment: OpenSegment, section: Section, read_window: WindowReader
) -> str | None:
    sha256 = hashlib.sha256()
    try:
        for decoded in segment.load(section, read_window):
            sha256.update(decoded)
    except UnsupportedError:
        return None
    return sha256.hexdigest()
