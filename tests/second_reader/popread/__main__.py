"""The command line."""

import argparse
import signal
import sys
from collections.abc import Callable
from functools import partial

from .bases import open_bases
from .conventions import hash_text
from .delta import WindowReader
from .errors import IO_ERROR_NAME, PoppackError
from .forward import verify
from .indexed import open_segments
from .probe import probe
from .serve import serve
from .source import Source

FileVerb = Callable[[Source, WindowReader], list[str]]


def probe_lines(source: Source, _read_window: WindowReader) -> list[str]:
    program_hash = probe(source)
    return ["none" if program_hash is None else hash_text(program_hash)]


def list_lines(source: Source, read_window: WindowReader) -> list[str]:
    lines = []
    for segment in open_segments(source):
        for section in segment.sections:
            digest = hash_text(segment.recompute_digest(section, read_window))
            lines.append(f"{section.descriptor.canonical.hex()} {section.size} {digest}")
    return lines


def verify_lines(source: Source, read_window: WindowReader) -> list[str]:
    verify(source, read_window)
    return ["ok"]


def signed_lines(source: Source, read_window: WindowReader, keys_path: str) -> list[str]:
    # Imported here, so that the other verbs neither need `cryptography` nor wait for it to load.
    from .keys import read_keys
    from .signatures import signed_content

    keys = read_keys([keys_path])
    signed_content(open_segments(source), keys, read_window).check_chunks(read_window)
    return ["ok"]


# Each verb returns its lines, so that a late fault leaves only the error's name on stdout.
FILE_VERBS: dict[str, FileVerb] = {
    "probe": probe_lines,
    "list": list_lines,
    "verify": verify_lines,
}


def report_fault(name: str, cause: Exception) -> int:
    print(name)
    print(cause, file=sys.stderr)
    return 1


def run_file_verb(verb: FileVerb, path: str, base_paths: list[str]) -> int:
    try:
        with open(path, "rb") as file, open_bases(base_paths) as read_window:
            lines = verb(Source(file), read_window)
    except PoppackError as error:
        return report_fault(error.name, error)
    except OSError as error:
        return report_fault(IO_ERROR_NAME, error)
    for line in lines:
        print(line)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="popread", description="Reads a Poppack file.")
    verbs = parser.add_subparsers(dest="verb", required=True)
    for verb in FILE_VERBS:
        verbs.add_parser(verb).add_argument("file")
    signed = verbs.add_parser("signed", help="check that a trusted key vouches for the file")
    signed.add_argument("file")
    signed.add_argument("keys", help="a PEM file of one or more public keys")
    parser.set_defaults(base=[])
    for verb in ("list", "verify", "signed"):
        verbs.choices[verb].add_argument(
            "--base",
            action="append",
            default=[],
            metavar="FILE",
            help="a file that may hold the bases of a delta; may be repeated",
        )
    verbs.add_parser("serve", help="answer the requests of spec/conformance.md on standard input")
    arguments = parser.parse_args()
    if arguments.verb == "serve":
        # As bytes, so that the locale cannot change what a name means.
        serve(sys.stdin.buffer, sys.stdout)
        return 0
    if arguments.verb == "signed":
        signed_verb = partial(signed_lines, keys_path=arguments.keys)
        return run_file_verb(signed_verb, arguments.file, arguments.base)
    return run_file_verb(FILE_VERBS[arguments.verb], arguments.file, arguments.base)


if __name__ == "__main__":
    # Python would otherwise answer a closed pipe with a traceback.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main())
