"""Runs a preprocessor, to learn which headers a source looks for."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from ..hooks import Uncacheable
from . import toolchain
from .search import Lookup, Search
from .toolchain import Preprocessor

_CLOCKS = ("__DATE__", "__TIME__", "__TIMESTAMP__")
_CLOCK_MARK = "__poppack_reads_the_clock"
_PATH_MARK, _LINE_MARK = "__poppack_path", "987654321"
_PATH = re.compile(rb"__(?:poppack_path|builtin_FILE)\b")
_LINE = re.compile(rb"%s|__builtin_LINE" % _LINE_MARK.encode())
_ASSEMBLER_READS = rb"\.inc(?:bin|lude)\s*(?:\\\"|\")"
_UNKEYED = re.compile(_ASSEMBLER_READS)
MAY_BE_UNKEYED = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__|" + _ASSEMBLER_READS)
_EVENT = re.compile(
    rb'\n#(?: \d+ "(?P<path>(?:[^"\\\n]|\\.)*)" (?P<move>[12])'
    rb'|(?P<directive>include|include_next|import) (?P<name><[^>\n]+>|"[^"\n]+"))'
)
_HAS_INCLUDE = re.compile(rb'(?:has_include|HAS_INCLUDE)(\w*)\s*\(\s*(<[^>\n]+>|"[^"\n]+")')
_UNSEEN_READ = re.compile(
    rb"#\s*(?:embed\b|(?:el)?if.*\b(?:__has_include\w*\s*\(\s*\w|__LINE__\s*[<>=!%]))"
)
_DIRECTIVE = re.compile(rb"^\s*(?:#|%:)(?!\s*pragma\s+(?:omp|GCC unroll|GCC ivdep|unroll)).*", re.M)
_COMMENT_OR_LITERAL = re.compile(
    rb"""(?P<gone>//[^\n]*|/\*.*?\*/|R"(?P<end>[^()\s]*)\(.*?\)(?P=end)")"""
    rb"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'""",
    re.DOTALL,
)


class Trace(NamedTuple):
    lookups: list[Lookup]
    files: list[str]
    uses_paths: bool
    # Whether it also holds for other sources with the same directives and the same headers.
    is_general: bool


def directives(source: bytes) -> bytes:
    """Returns the lines that decide which headers a source reads, or else all of it."""
    if MAY_BE_UNKEYED.search(source):
        return source
    joined = re.sub(rb"\\\r?\n", b"", source.removeprefix(b"\xef\xbb\xbf"))
    code = _COMMENT_OR_LITERAL.sub(lambda found: b" " if found["gone"] else found[0], joined)
    return b"\n".join(line.strip() for line in _DIRECTIVE.findall(code))


def trace(preprocessor: Preprocessor, source: str) -> Trace:
    marks = [f"-D{clock}={_CLOCK_MARK}" for clock in _CLOCKS]
    marks += f"-D__FILE__={_PATH_MARK}", f"-D__BASE_FILE__={_PATH_MARK}", f"-D__LINE__={_LINE_MARK}"
    command = [*preprocessor.command, "-w", "-dI", *marks, source]
    text = b"\n" + toolchain.ask(command, preprocessor.directory).stdout
    if _CLOCK_MARK.encode() in text:
        raise Uncacheable(f"{os.path.basename(source)} uses the date or the time")
    if _UNKEYED.search(text):
        raise Uncacheable(f"{os.path.basename(source)} has the assembler read a file")
    tracer = _Tracer(preprocessor, source)
    tracer.follow(text)
    return tracer.finish(_uses_paths(text))


def _uses_paths(preprocessed: bytes) -> bool:
    """A path in a statement with a line number is for a message, and may be the builder's."""
    for path in _PATH.finditer(preprocessed):
        start, end = preprocessed.rfind(b";", 0, path.start()), preprocessed.find(b";", path.end())
        if not _LINE.search(preprocessed, start, end if end >= 0 else len(preprocessed)):
            return True
    return False


class _Tracer:
    """Repeats each look-up, and checks that it leads to the file that the preprocessor entered."""

    def __init__(self, preprocessor: Preprocessor, source: str) -> None:
        self._directory = preprocessor.directory
        self._search = Search(preprocessor, source)
        self._places: dict[Lookup, int] = {}
        self._entered = {0: None}
        for name in preprocessor.implied:
            self._add(Lookup("<", 0, name))
        self._unannounced = range(1, len(self._search.found))

    def follow(self, text: bytes) -> None:
        stack, named = [0], []
        for event in _EVENT.finditer(text):
            if event["name"]:
                is_next = event["directive"] == b"include_next"
                named = [self._look_up(stack[-1], event["name"], is_next, is_read=True)]
                if stack[-1] == 0:
                    gch = event["name"][:-1] + b".gch" + event["name"][-1:]
                    self._look_up(0, gch, is_next, is_read=True)
            elif event["move"] == b"2":
                del stack[max(len(stack) - 1, 1) :]
            elif event["path"].startswith(b"<"):  # Such as <built-in>.
                stack.append(-1)
            else:
                stack.append(self._enter(event["path"], [*named, *self._unannounced]))

    def finish(self, uses_paths: bool) -> Trace:
        is_general = True
        files = {place: self._search.found[place].path for place in self._entered}
        for place, path in files.items():
            text = Path(path).read_bytes()
            if _UNSEEN_READ.search(text):
                raise Uncacheable(
                    f"{path} embeds a file, or asks for a header that a macro names or picks"
                )
            is_general = is_general and (place == 0 or not MAY_BE_UNKEYED.search(text))
            for ending, name in _HAS_INCLUDE.findall(text):
                self._look_up(place, name, ending.lower() == b"_next", is_read=False)
        return Trace(list(self._places), list(files.values()), uses_paths, is_general)

    def _look_up(self, includer: int, spelling: bytes, is_next: bool, is_read: bool) -> int:
        if includer < 0:
            return 0  # Clang spells out the forced headers, which the search has already.
        form = "next" if is_next else chr(spelling[0])
        name = os.fsdecode(spelling[1:-1])
        return self._add(Lookup(form, 0 if form == "<" else includer, name, is_read))

    def _add(self, lookup: Lookup) -> int:
        if lookup not in self._places:
            self._places[lookup] = len(self._search.found)
            self._search.add([lookup])
        return self._places[lookup]

    def _enter(self, quoted: bytes, expected: list[int]) -> int:
        path = os.path.join(self._directory, os.fsdecode(_unescaped(quoted)))
        for place in expected:
            found = self._search.found[place].path
            if found == path or (found and os.path.realpath(found) == os.path.realpath(path)):
                self._entered[place] = None
                return place
        raise Uncacheable(f"its compiler found {path} in a way that is not known")


def _unescaped(text: bytes) -> bytes:
    def character(found: "re.Match[bytes]") -> bytes:
        return bytes([int(found[1], 8)]) if found[1] else b"\n" if found[2] == b"n" else found[2]

    return re.sub(rb"\\(?:([0-3][0-7]{2})|(.))", character, text)
