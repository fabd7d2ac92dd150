"""Holds a reader or a writer to the cases. Each check yields its complaints."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from .case import Case
from .contents import ALIAS, Segment
from .difference import first_difference
from .flat import Flat
from .implementation import Implementation, NoAnswer
from .values import attribute_bytes


@dataclass(frozen=True)
class Complaint:
    text: str
    # What was asked, the answers that are right, and the `message` of the one that was given.
    request: dict = field(default_factory=dict)
    rights: list[dict] = field(default_factory=list)
    message: object = None

    def after(self, step: str) -> "Complaint":
        return replace(self, text=f"once {step}, {self.text}")


def _exchange(
    who: Implementation, file: Path, request: dict, rights: list[dict]
) -> Iterator[Complaint]:
    try:
        answer = who.ask(request, file)
    except NoAnswer as instead:
        yield Complaint(f"the program {instead}", request, rights)
        return
    if difference := first_difference(answer, rights):
        yield Complaint(difference, request, rights, answer.get("message"))


def with_files_written(
    case: Case, stem: Path, name_of: Callable[[Path], str]
) -> Iterator[tuple[dict, list[dict]]]:
    """The case's exchanges, with the names of files in place of the numbers of bases and keys."""
    paths = {
        "bases": [Path(f"{stem}.base-{number}.pop") for number in range(len(case.bases))],
        "keys": [Path(f"{stem}.key-{number}.pub") for number in range(len(case.keys))],
    }
    for path, data in zip(paths["bases"] + paths["keys"], case.bases + case.keys, strict=True):
        path.write_bytes(data)
    for request, right in case.exchanges:
        named = {
            key: [name_of(paths[key][i]) for i in request[key]] for key in paths if key in request
        }
        yield request | named, right


def _reads_as(case: Case, reader: Implementation, file: Path) -> Iterator[Complaint]:
    for request, right in with_files_written(case, file.with_suffix(""), str):
        yield from _exchange(reader, file, request, right)


def check_reader(case: Case, reader: Implementation, folder: Path) -> Iterator[Complaint]:
    shutil.rmtree(folder / "case", ignore_errors=True)
    yield from _reads_as(case, reader, case.write(folder / "case"))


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


def _appended(before: bytes, after: bytes) -> Iterator[Complaint]:
    # Of the first segment that was added, since a signature's may follow it.
    end = len(after)
    while end - (size := int.from_bytes(after[end - 104 : end - 96], "little")) > len(before):
        if not size:
            break
        end -= size
    footer = after[end - 128 : end]
    if not after.startswith(before):
        yield Complaint("append changed what was there")
    elif footer[13:14] != b"\1" or footer[104:112] != before[-8:]:
        yield Complaint("append did not tie its segment to the one before")


def check_writer(
    case: Case, writer: Implementation, reader: Implementation, folder: Path, compress: bool
) -> Iterator[Complaint]:
    """For a case with `segments`."""
    original, made = folder / "original.pop", folder / "made.pop"
    crossing = {"cross_compress": True} if compress and case.cross_compress else {}
    if case.is_writable:
        made.unlink(missing_ok=True)
        signing = {"signing_key": str(folder / "private.pem")} if case.signing_key else {}
        (folder / "private.pem").write_bytes(case.signing_key)
        for segment in case.segments:
            before = made.read_bytes() if made.exists() else b""
            request = _write_request(segment, folder, compress) | signing | crossing
            yield from _exchange(writer, made, request, [{}])
            if segment.appended:
                yield from _appended(before, made.read_bytes() if made.exists() else b"")
        yield from (one.after("written") for one in _reads_as(case, reader, made))

    made.unlink(missing_ok=True)
    original.write_bytes(case.data)
    request = {"op": "repack", "to": str(made), "compress": compress} | crossing
    yield from _exchange(writer, original, request, [{}])
    yield from (one.after("repacked") for one in _reads_as(case, reader, made))
    repacked = made.read_bytes() if made.exists() else b""
    for section in (one for segment in case.segments for one in segment.sections):
        change = section.changes.get("table")
        if change and Flat(change(section.descriptor.table())).data not in repacked:
            yield Complaint("repack did not copy a descriptor byte for byte")


def check_recovery(
    case: Case, writer: Implementation, reader: Implementation, folder: Path
) -> Iterator[Complaint]:
    """The case's exchanges are about the recovered file."""
    damaged, made = folder / "damaged.pop", folder / "recovered.pop"
    damaged.write_bytes(case.data)
    made.unlink(missing_ok=True)
    yield from _exchange(writer, damaged, {"op": "recover", "to": str(made)}, [{}])
    yield from (one.after("recovered") for one in _reads_as(case, reader, made))
