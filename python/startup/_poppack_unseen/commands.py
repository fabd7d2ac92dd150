"""Tells from a command line whether it compiles C, C++ or CUDA."""

import itertools
import os
import re
import shlex
from collections.abc import Sequence

LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
_SHELLS = ("sh", "bash", "dash")
_COMPILER = re.compile(
    r"(.*-)?(g?cc|[cg]\+\+|(amd)?clang(\+\+)?|cc1(plus)?|icp?[cx]|mpi(cc|cxx|c\+\+)"
    r"|nvcc|nvc(\+\+)?|hipcc|ptxas|tileiras)(-[\d.]+)?(-posix)?"
)
_SOURCE = re.compile(
    r"[^-].*\.(c|cc|cp|cpp|cxx|c\+\+|C|CPP|cu|hip|i|ii|h|hh|hpp|ptx)"
    r"|(?!.*/probe[^/]*$).*\.bytecode"  # cuTile asks for its compiler's version with empty probes.
)
_QUERY = re.compile(
    r"-(E|Eonly|M|MM|###|fsyntax-only|dryrun|dump(full)?version|dumpmachine|dumpspecs)"
    r"|--(version|dryrun|preprocess|generate-(nonsystem-)?dependencies|help(=.*)?)|--?print-.*"
)
_TAKE_VALUES = ("-o", "-D", "-I", "-L", "-include", "-imacros", "-MF", "-MT", "-MQ", "-Xlinker")


def first_program(command: Sequence[str]) -> list[str]:
    """Looks behind a shell and a launcher. Whether a shell's later commands run is not known."""
    words = list(command)
    if len(words) > 2 and os.path.basename(words[0]) in _SHELLS and words[1] == "-c":
        lexer = shlex.shlex(words[2].strip().partition("\n")[0], posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            words = list(itertools.takewhile(lambda word: word.strip("();<>|&"), lexer))
        except ValueError:
            return []
    return without_launcher(words)


def without_launcher(words: list[str]) -> list[str]:
    return words[1:] if words and os.path.basename(words[0]) in LAUNCHERS else words


def is_compiler(words: Sequence[str]) -> bool:
    return bool(words and _COMPILER.fullmatch(os.path.basename(words[0])))


def compiles(words: Sequence[str]) -> bool:
    """A link is no compile, and nor is a question such as `--version` or `-E`."""
    if not is_compiler(words) or any(map(_QUERY.fullmatch, words)):
        return False
    has_language = any(word.startswith("-x") for word in words)
    for before, word in itertools.pairwise(words):
        is_input = before not in (*_TAKE_VALUES, "-x") and (word == "-" or word[:1] != "-")
        if is_input and word != os.devnull:
            is_in_file = word.startswith("@") and "-c" in words
            if has_language or is_in_file or _SOURCE.fullmatch(word):
                return True
    return False
