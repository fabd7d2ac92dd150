"""Finds a section, its variants, or a program's hash, over all of a file's segments."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

from .descriptor import Kind
from .errors import AmbiguousError, ConflictError, NotFoundError
from .indexed import OpenSegment
from .section import Section
from .target import Target

Choice = TypeVar("Choice")


class OnConflict(Enum):
    ERROR = "error"
    FIRST = "first"
    LAST = "last"

    def choose(self, choices: Sequence[Choice]) -> Choice:
        return choices[-1] if self is OnConflict.LAST else choices[0]


@dataclass(frozen=True)
class Query:
    kind: int
    name: str
    # None is "not given", while "" asks for the sections with no program.
    program: str | None
    # The device's targets, best first.
    device: Sequence[Target] | None


def look_up(
    segments: Sequence[OpenSegment], query: Query, on_conflict: OnConflict
) -> list[Section]:
    """Gives the result, and then the sections that a loader could fall back on."""
    named = [s for segment in segments for s in _named(segment, query.kind, query.name)]
    variants: list[Section] = []
    for entrants in _rounds(named, query):
        try:
            section = _choose(entrants, query, on_conflict)
        except (AmbiguousError, ConflictError):
            # Only the first outcome decides. A later one that fails has no section to offer.
            if not variants:
                raise
            continue
        if section is not None and section not in variants:
            variants.append(section)
    if not variants:
        raise NotFoundError("no section matches")
    return variants


def _rounds(sections: list[Section], query: Query) -> list[list[Section]]:
    """Gives the sections that each round chooses among."""
    if query.device is None:
        return [sections]
    if query.program is not None:
        own = _of_program(sections, query.program)
        if any(_fitting(own, target) for target in query.device):
            sections = own
    # A section with no `arch` can fit every target, and would otherwise beat all but the first.
    with_arch = [s for s in sections if s.descriptor.target.has_arch]
    without_arch = [s for s in sections if not s.descriptor.target.has_arch]
    return [
        _fitting(group, target) for group in (with_arch, without_arch) for target in query.device
    ]


def _choose(sections: list[Section], query: Query, on_conflict: OnConflict) -> Section | None:
    if query.program is not None:
        sections = _of_program(sections, query.program) or _of_program(sections, "")
    if not sections:
        return None
    if _differ(s.descriptor.program for s in sections):
        raise AmbiguousError("sections of several programs match")
    if query.device is not None:
        most = max(s.descriptor.target.specificity for s in sections)
        sections = [s for s in sections if s.descriptor.target.specificity == most]
    if _differ(s.descriptor.target for s in sections):
        raise AmbiguousError("sections for several targets match")
    contents = ((s.digest, s.descriptor.canonical) for s in sections)
    if on_conflict is OnConflict.ERROR and _differ(contents):
        raise ConflictError("different sections have one identity")
    return on_conflict.choose(sections)


def program_hash(segments: Sequence[OpenSegment], program: str, on_conflict: OnConflict) -> bytes:
    listing = [segment for segment in segments if program in segment.program_hashes]
    hashes = [segment.program_hashes[program] for segment in listing]
    if not hashes:
        raise NotFoundError("no segment lists the program")
    if on_conflict is OnConflict.ERROR and _differ(hashes):
        raise ConflictError("segments list different hashes for the program")
    chosen = on_conflict.choose(hashes)

    # A device of just one target finds that target, so no variant is out of a look-up's reach.
    hashes_by_target: dict[Target, list[bytes]] = {}
    for segment, listed in zip(listing, hashes, strict=True):
        for executable in _named(segment, Kind.EXECUTABLE, program):
            hashes_by_target.setdefault(executable.descriptor.target, []).append(listed)
    if any(on_conflict.choose(rivals) != chosen for rivals in hashes_by_target.values()):
        raise ConflictError("a look-up could find an executable that has another hash")
    return chosen


def _named(segment: OpenSegment, kind: int, name: str) -> list[Section]:
    return [s for s in segment.sections if (s.descriptor.kind, s.descriptor.name) == (kind, name)]


def _of_program(sections: list[Section], program: str) -> list[Section]:
    return [s for s in sections if s.descriptor.program == program]


def _fitting(sections: list[Section], target: Target) -> list[Section]:
    return [s for s in sections if s.descriptor.target.fits(target)]


def _differ(values: Iterable[Hashable]) -> bool:
    return len(set(values)) > 1
