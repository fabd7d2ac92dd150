"""Holds a reader or a writer to the cases. Each check yields its complaints."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from .case import Case
from .cases.parts import described, executable
from .contents import ALIAS, Section, Segment
from .encoder import encode
from .flat import Flat
from .implementation import Implementation
from .values import attribute_bytes

RECOVERY_RULE = "A tool that **recovers** sections MUST NOT search for magic numbers"


def _brief(value: object) -> str:
    text = json.dumps(value, sort_keys=True)
    return text if len(text) <= 300 else text[:300] + "..."


def _exchange(who: Implementation, file: Path, request: dict, right: list[dict]) -> Iterator[str]:
    answer = who.ask(request, file)
    if {key: value for key, value in answer.items() if key != "message"} not in right:
        yield f"{_brief(request)} gave {_brief(answer)}, not {' or '.join(map(_brief, right))}"


def _reads_as(case: Case, reader: Implementation, file: Path) -> Iterator[str]:
    for request, right in case.exchanges:
        yield from _exchange(reader, file, request, right)


def with_bases_written(
    case: Case, stem: Path, name_of: Callable[[Path], str]
) -> Iterator[tuple[dict, list[dict]]]:
    """The case's exchanges, with the names of files in place of the numbers of bases."""
    paths = [Path(f"{stem}.base-{number}.pop") for number in range(len(case.bases))]
    for path, data in zip(paths, case.bases, strict=True):
        path.write_bytes(data)
    for request, right in case.exchanges:
        names = [name_of(paths[number]) for number in request.get("bases", ())]
        yield request | ({"bases": names} if "bases" in request else {}), right


def check_reader(case: Case, reader: Implementation, folder: Path) -> Iterator[str]:
    (folder / "case.pop").write_bytes(case.data)
    for request, right in with_bases_written(case, folder / "case", str):
        yield from _exchange(reader, folder / "case.pop", request, right)


def _write_request(segment: Segment, folder: Path, compress: bool) -> dict:
    sections = []
    for number, section in enumerate(segment.sections):
        one = {"descriptor": section.found()["descriptor"]}
        if section.layout == ALIAS:
            sections.append(one | {"tied_to": section.original})
        else:
            (payload := folder / f"payload-{number}").write_bytes(section.payload)
            sections.append(one | {"payload": str(payload)})
    return {
        "op": "write",
        "attributes": attribute_bytes(segment.attributes).hex(),
        "sections": sections,
        "compress": compress,
        "append": segment.appended,
    }


def _appended(before: bytes, after: bytes) -> Iterator[str]:
    footer = after[-128:]
    if not after.startswith(before):
        yield "append changed what was there"
    elif footer[13:14] != b"\1" or footer[104:112] != before[-8:]:
        yield "append did not tie its segment to the one before"


def check_writer(
    case: Case, writer: Implementation, reader: Implementation, folder: Path, compress: bool
) -> Iterator[str]:
    """For a case with `segments`."""
    original, made = folder / "original.pop", folder / "made.pop"
    if case.is_writable:
        made.unlink(missing_ok=True)
        for segment in case.segments:
            before = made.read_bytes() if made.exists() else b""
            yield from _exchange(writer, made, _write_request(segment, folder, compress), [{}])
            if segment.appended:
                yield from _appended(before, made.read_bytes() if made.exists() else b"")
        yield from (f"once written, {text}" for text in _reads_as(case, reader, made))

    made.unlink(missing_ok=True)
    original.write_bytes(case.data)
    yield from _exchange(
        writer, original, {"op": "repack", "to": str(made), "compress": compress}, [{}]
    )
    yield from (f"once repacked, {text}" for text in _reads_as(case, reader, made))
    repacked = made.read_bytes() if made.exists() else b""
    for section in (one for segment in case.segments for one in segment.sections):
        change = section.changes.get("table")
        if change and Flat(change(section.descriptor.table())).data not in repacked:
            yield "repack did not copy a descriptor byte for byte"


def check_recovery(writer: Implementation, reader: Implementation, folder: Path) -> Iterator[str]:
    """The file is cut just after a nested file, so that it ends with that one's footer."""
    whole = described(name="whole")
    nested = encode(Segment([executable("inner")]))
    data = encode(Segment([whole, Section(payload=nested + b"lost", alignment_log2=12)]))
    (folder / "cut.pop").write_bytes(data[: data.index(nested) + len(nested)])
    made = folder / "recovered.pop"
    yield from _exchange(writer, folder / "cut.pop", {"op": "recover", "to": str(made)}, [{}])
    right = {"segments": [Segment([whole]).listing()]}
    yield from _exchange(reader, made, {"op": "read"}, [right])
