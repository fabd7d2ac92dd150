"""Finds the segments from the back of a file, using only footers and the first header."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import limits
from .errors import MissingBaseError, TruncatedError, require
from .footer import (
    FOOTER_MAGIC,
    FOOTER_SIZE,
    SEGMENT_ALIGNMENT,
    Footer,
    HashState,
    footer_checksum_holds,
    parse_footer,
)
from .records import check_file_magic, take_header
from .source import Cursor, Source


@dataclass(frozen=True)
class Segment:
    start: int
    footer: Footer


def probe(source: Source) -> bytes | None:
    return executable_hash([segment.footer for segment in find_segments(source)])


def find_segments(source: Source) -> list[Segment]:
    """Gives the segments in file order."""
    check_file_magic(source)
    header = take_header(Cursor(source, 0))
    if source.size % SEGMENT_ALIGNMENT:
        raise TruncatedError(f"the file's size is not a multiple of {SEGMENT_ALIGNMENT}")

    segments: list[Segment] = []
    end = source.size
    while end:
        limits.SEGMENT_COUNT.check(len(segments) + 1)
        footer = _read_footer_ending_at(source, end)
        require(footer.segment_size <= end, "a segment starts before the file does")
        end -= footer.segment_size
        segments.append(Segment(end, footer))
    segments.reverse()

    require(segments[0].footer.version == header.version, "the header and the footer disagree")
    previous = None
    for segment in segments:
        segment.footer.check_follows(previous)
        previous = segment.footer
    return segments


def executable_hash(footers: Sequence[Footer]) -> bytes | None:
    """Gives the program hash if the file holds a valid executable."""
    if any(footer.version.is_delta for footer in footers):
        raise MissingBaseError("a probe cannot tell whether a delta can be used")
    if not any(footer.has_executable for footer in footers):
        return None
    if any(footer.hash_state == HashState.SEVERAL or footer.is_incomplete for footer in footers):
        return None
    hashes = {footer.program_hash for footer in footers if footer.hash_state == HashState.ONE}
    return hashes.pop() if len(hashes) == 1 else None


def _read_footer_ending_at(source: Source, end: int) -> Footer:
    record = source.read_at(end - FOOTER_SIZE, FOOTER_SIZE)
    restored = FOOTER_MAGIC + record[len(FOOTER_MAGIC) :]
    if record != restored and not footer_checksum_holds(restored):
        raise TruncatedError(f"no footer ends at {end}")
    return parse_footer(record)
