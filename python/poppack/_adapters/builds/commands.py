"""Takes a compiler's command line apart."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from _poppack_unseen.commands import LAUNCHERS

from ..hooks import Uncacheable

_COMPILER_NAME = re.compile(r"cc|\+\+|cxx|clang")
_SOURCE_SUFFIXES = (".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".cu")
# Assembly and modules read files that the preprocessor does not see.
_OPAQUE_SUFFIXES = (".s", ".S", ".sx", ".cppm", ".ixx", ".f", ".f90", ".F", ".F90", ".m", ".mm")
_HIDES_INPUTS = re.compile(
    r"(^|^-W[alp],(.*,)?)@|^(--options-file|-optf|-I-$|-include-pch|-ivfsoverlay|-fmodule"
    r"|-fprofile-|-fauto-profile|-fbranch-probabilities|--coverage|-f(pass-)?plugin=|-load$)"
)
_DEPENDENCY_FLAGS = (
    "-MD",
    "-MMD",
    "-MP",
    "--generate-dependencies-with-compile",
    "--generate-nonsystem-dependencies-with-compile",
)
_DEPENDENCY_OPTIONS = ("-MF", "-MT", "-MQ", "--dependency-output", "--dependency-target-name")
# The next word is their value, whatever it looks like.
_TAKE_VALUES = ("-D", "-U", "-I", "-L", "-x", "-include", "-imacros", "--pre-include", "-isystem")


class Command(NamedTuple):
    program: tuple[str, ...]  # With any launcher.
    flags: tuple[str, ...]  # All but the sources, the output, and what earlier commands made.
    sources: tuple[str, ...]
    output: str
    # The flags in their order, among numbers that stand for those files.
    layout: tuple[str, ...]
    directory: str

    @property
    def is_nvcc(self) -> bool:
        return "nvcc" in os.path.basename(self.program[-1])


def parse(words: Sequence[str], directory: str, made: Sequence[str] = ()) -> Command:
    """`made` are the outputs of the earlier commands. Paths in the result are absolute."""
    length = 2 if words and os.path.basename(words[0]) in LAUNCHERS else 1
    program = tuple(words[:length])
    if len(program) < length or not _COMPILER_NAME.search(os.path.basename(program[-1])):
        raise Uncacheable(f"its build runs {' '.join(program)!r}, which is no known compiler")

    flags: list[str] = []
    sources: list[str] = []
    layout: list[str] = []
    output = ""
    for word, *value in _options(words[length:]):
        path = os.path.abspath(os.path.join(directory, word))
        is_option = word.startswith("-")
        if _HIDES_INPUTS.search(word) or (not is_option and word.endswith(_OPAQUE_SUFFIXES)):
            raise Uncacheable(f"it is built with {word!r}, which may read any file")
        if word == "-o":
            output = os.path.abspath(os.path.join(directory, value[0]))
        elif path in made:
            layout.append(f"<output {made.index(path)}>")
        elif not is_option and word.endswith(_SOURCE_SUFFIXES):
            layout.append(f"<source {len(sources)}{os.path.splitext(word)[1]}>")
            sources.append(path)
        elif word not in _DEPENDENCY_FLAGS + _DEPENDENCY_OPTIONS:
            flags += word, *value
            layout += word, *value
    _check_languages(layout, sources)
    return Command(program, tuple(flags), tuple(sources), output, tuple(layout), directory)


def without(words: Sequence[str], options: Collection[str]) -> list[str]:
    """Leaves out these options, with their values, whether joined to them or in the next word."""
    kept, rest, names = [], iter(words), tuple(options)
    for word in rest:
        if word in names:
            next(rest, None)
        elif not word.startswith(names):
            kept.append(word)
    return kept


def _options(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    rest = iter(words)
    for word in rest:
        if word not in ("-o", *_TAKE_VALUES, *_DEPENDENCY_OPTIONS):
            yield (word,)
        elif (value := next(rest, None)) is not None:
            yield word, value
        else:
            raise Uncacheable(f"its compiler's option {word} has no value")


def _check_languages(layout: list[str], sources: list[str]) -> None:
    """The compiler is asked about each source with all the flags before it."""
    places = [place for place, word in enumerate(layout) if word.startswith("-x")]
    first = next((place for place, word in enumerate(layout) if word.startswith("<source")), 0)
    if places and (not sources or places[-1] > first):
        raise Uncacheable("its compiler is given a language with -x, but not before its sources")
