"""A file, and what may be answered to each request about it."""

from dataclasses import dataclass, field
from pathlib import Path

from .contents import Section, Segment, probe_answer, read_answer
from .encoder import encode

PROBE, READ, VERIFY = {"op": "probe"}, {"op": "read"}, {"op": "verify"}


@dataclass
class Case:
    name: str
    data: bytes
    # Each request, without its `file`, and the answers that are right.
    exchanges: list[tuple[dict, list[dict]]]
    # Words of the specification around the MUST that it tests.
    rule: str = ""
    # Of a valid file, for the writers.
    segments: list[Segment] = field(default_factory=list)
    # False if it has what no writer can be asked to make.
    is_writable: bool = True
    # The files that a request's `bases` can name, by their place in this list.
    bases: list[bytes] = field(default_factory=list)
    # The same for `keys`.
    keys: list[bytes] = field(default_factory=list)
    # The private key with which a writer is to sign `segments`.
    signing_key: bytes = b""
    # Whether a writer is asked to compress `segments` across sections.
    cross_compress: bool = False
    # Of a distributed checkpoint: all its files by name, in place of `data`.
    folder: dict[str, bytes] | None = None
    # What it is about, for a report that has no rule to name.
    shows: str = ""

    def write(self, stem: Path) -> Path:
        """Returns the `file` of its requests."""
        if self.folder is None:
            (file := Path(f"{stem}.pop")).write_bytes(self.data)
            return file
        stem.mkdir(exist_ok=True)
        for name, data in self.folder.items():
            (stem / name).write_bytes(data)
        return stem / "metadata.pop"


def _as_segments(parts: tuple[Section | Segment, ...]) -> list[Segment]:
    return list(parts) if parts and isinstance(parts[0], Segment) else [Segment(list(parts))]


def errors(names: str) -> list[dict]:
    return [{"error": name} for name in names.split()]


def valid(name: str, *parts: Section | Segment, rule: str = "", writable: bool = True) -> Case:
    """`parts` are segments, or the sections of one."""
    segments = _as_segments(parts)
    is_readable = all(one.is_readable(section) for one in segments for section in one.sections)
    exchanges = [
        (PROBE, [probe_answer(segments)]),
        (READ, [read_answer(segments)]),
        (VERIFY, [{}] if is_readable else errors("unsupported")),
    ]
    whole = segments * is_readable
    return Case(name, encode(*segments), exchanges, rule, whole, writable, shows="A valid file.")


def invalid(
    name: str, rule: str, *parts: Section | Segment, by: str = "read", error: str = "corrupt"
) -> Case:
    """`by` is the cheapest request that must find the fault.

    If that is `verify`, `read` may miss it, but must then give the contents as they were meant.
    """
    segments = _as_segments(parts)
    exchanges = [(VERIFY, errors(error))]
    exchanges.append((READ, errors(error) + ([read_answer(segments)] if by == "verify" else [])))
    if by == "probe":
        exchanges.append((PROBE, errors(error)))
    changed = [key for one in segments for part in (one, *one.sections) for key in part.changes]
    fault = f", made by changing {' and '.join(dict.fromkeys(changed))}" if changed else ""
    return Case(
        name, encode(*segments), exchanges, rule, shows=f"A file that breaks a rule{fault}."
    )


def refused(name: str, rule: str, data: bytes, error: str, forward: str = "") -> Case:
    """Every request fails. `forward` has the errors of `verify`, if they differ."""
    exchanges = [(PROBE, errors(error)), (READ, errors(error)), (VERIFY, errors(forward or error))]
    return Case(name, data, exchanges, rule, shows="A file to refuse.")
