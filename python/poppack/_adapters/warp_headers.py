"""Finds the headers that Warp's compilers may read. They search only the folders that it names."""

import functools
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .builds.tracing import MAY_BE_UNKEYED
from .hooks import Uncacheable

_GAP = rb"(?:[ \t]|/\*.*?\*/)*"
_NAME = rb'(?:<([^>\n]+)>|"([^"\n]+)")'
_INCLUDE = re.compile(rb"#%s(?:include_next|include|import|embed)\b%s%s?" % (_GAP, _GAP, _NAME))
_HAS_INCLUDE = re.compile(rb"__has_include(?:_next)?\s*\(\s*%s?" % _NAME)


def digest(source: bytes, source_folder: str, folders: Sequence[str]) -> str:
    """Covers every file that an #include could name, whether or not an #if lets it be read."""
    files = [(source, source_folder)]
    numbers: dict[tuple[int, int, int], int] = {}

    @functools.cache
    def number(path: str) -> int:
        """Returns the file's place in `files`, or 0 if there is none."""
        if not os.path.isfile(path):
            return 0
        folder = os.path.dirname(path)
        status = os.stat(path)
        identity = status.st_dev, status.st_ino, os.stat(folder).st_ino
        if identity not in numbers:
            numbers[identity] = len(files)
            files.append((Path(path).read_bytes(), folder))
        return numbers[identity]

    try:
        found = [
            number(os.path.join(folder, name))
            for text, own_folder in files  # It grows meanwhile.
            for name in _names(text)
            for folder in (own_folder, *folders)
        ]
    except OSError as error:
        raise Uncacheable(f"a header cannot be read: {error}") from None
    contents = [hashlib.sha256(text).digest() for text, _ in files[1:]]
    return hashlib.sha256(repr((found, contents)).encode()).hexdigest()


def _names(text: bytes) -> Iterator[str]:
    text = text.replace(b"\\\r\n", b"").replace(b"\\\n", b"")
    if MAY_BE_UNKEYED.search(text):
        raise Uncacheable("its C++ uses the date or the time, or has the assembler read a file")
    for found in (*_INCLUDE.finditer(text), *_HAS_INCLUDE.finditer(text)):
        if name := found[1] or found[2]:
            yield os.fsdecode(name)
            continue
        before = text[text.rfind(b"\n", 0, found.start()) + 1 : found.start()]
        if not re.match(rb"\s*(//|\*\s)", before):
            raise Uncacheable("its C++ includes a header that a macro names")
