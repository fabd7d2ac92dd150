"""Finds a delta chunk's base among the files that the user gave, and reads its window."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

from . import limits
from .chunks import CHUNK_SIZE, DELTA_CODECS, Chunk, check_stored_hash
from .conventions import hash_text
from .delta import Window, WindowReader, parse_delta_chunk
from .errors import CorruptError, MissingBaseError, require
from .indexed import OpenSegment, open_segments
from .section import Section
from .source import Source

# Enough for a whole window at each of many links, without holding all that the limit allows.
KEPT_CHUNK_COUNT = 512


@dataclass(frozen=True, eq=False)
class _Base:
    segment: OpenSegment
    section: Section

    @cached_property
    def first_delta_chunk(self) -> Chunk | None:
        if not self.segment.is_delta:
            return None
        return next((chunk for chunk in self.section.chunks if chunk.codec in DELTA_CODECS), None)

    def digest_named_by(self, chunk: Chunk) -> bytes:
        stored = self.segment.read_stored(chunk)
        check_stored_hash(chunk, stored)
        return parse_delta_chunk(stored).window.base_digest


class _Bases:
    def __init__(self, segments: Iterable[OpenSegment]) -> None:
        self._candidates: dict[bytes, list[_Base]] = {}
        self._found: dict[bytes, _Base] = {}
        for segment in segments:
            # An alias or a duplicate adds nothing, since its original has the same digest.
            for section in segment.sections:
                if section.storage.has_bytes:
                    self._candidates.setdefault(section.digest, []).append(_Base(segment, section))

    def find(self, digest: bytes) -> _Base:
        if digest not in self._found:
            self._found[digest] = self._start_of_shortest_chain(digest)
        return self._found[digest]

    def _start_of_shortest_chain(self, digest: bytes) -> _Base:
        # Breadth first, and each digest once, since sections may depend on each other.
        chains = [(base, base) for base in self._candidates.get(digest, [])]
        seen = {digest}
        faults = []
        for start, last in chains:
            if last.first_delta_chunk is None:
                return start
            try:
                following = last.digest_named_by(last.first_delta_chunk)
            except CorruptError as fault:
                # Another chain may still be whole.
                faults.append(fault)
                continue
            if following not in seen:
                seen.add(following)
                chains.extend((start, base) for base in self._candidates.get(following, []))
        raise faults[0] if faults else MissingBaseError(f"nothing gives {hash_text(digest)}")


class _Reading:
    """The work for one chunk of the file that is being read, which is what the limits bound."""

    def __init__(self, bases: _Bases) -> None:
        self._bases = bases
        self._decoded_count = 0
        # Neighbouring windows overlap, so without this each link would multiply the work.
        self._kept: dict[tuple[_Base, int], bytes] = {}

    def read_window(self, window: Window, chain_length: int = 1) -> bytes:
        limits.CHAIN_LENGTH.check(chain_length)
        base = self._bases.find(window.base_digest)
        require(window.ranges[-1][1] <= base.section.size, "a range lies outside its base")
        pieces = []
        for start, end in window.ranges:
            for chunk_start in range(start - start % CHUNK_SIZE, end, CHUNK_SIZE):
                decoded = self._chunk(base, chunk_start // CHUNK_SIZE, chain_length)
                pieces.append(decoded[max(start - chunk_start, 0) : end - chunk_start])
        return b"".join(pieces)

    def _chunk(self, base: _Base, number: int, chain_length: int) -> bytes:
        decoded = self._kept.pop((base, number), None)
        if decoded is None:
            self._decoded_count += 1
            limits.BASE_CHUNK_COUNT.check(self._decoded_count)
            read_window = partial(self.read_window, chain_length=chain_length + 1)
            decoded = base.segment.load_chunk(base.section, number, read_window)
        # A dict keeps its order, so the first key is the one that was used longest ago.
        self._kept[base, number] = decoded
        if len(self._kept) > KEPT_CHUNK_COUNT:
            del self._kept[next(iter(self._kept))]
        return decoded


@contextmanager
def open_bases(paths: Iterable[str]) -> Iterator[WindowReader]:
    with ExitStack() as files:
        sources = [Source(files.enter_context(open(path, "rb"))) for path in paths]
        bases = _Bases(segment for source in sources for segment in open_segments(source))
        yield lambda window: _Reading(bases).read_window(window)
