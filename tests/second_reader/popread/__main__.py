"""The command line."""

import argparse
import signal
import sys
from collections.abc import Callable
from functools import partial

from .conventions import hash_text
from .errors import IO_ERROR_NAME, PoppackError
from .forward import verify
from .indexed import open_segments
from .probe import executable_hash, probe
from .serve import serve
from .source import Source


def probe_lines(source: Source) -> list[str]:
    program_hash = executable_hash(probe(source))
    return ["none" if program_hash is None else hash_text(program_hash)]


def list_lines(source: Source) -> list[str]:
    lines = []
    for segment in open_segments(source):
        for section in segment.sections:
            digest = hash_text(segment.recompute_digest(section))
            lines.append(f"{section.descriptor.canonical.hex()} {section.size} {digest}")
    return lines


def verify_lines(source: Source) -> list[str]:
    verify(source)
    return ["ok"]


def signed_lines(source: Source, keys_path: str) -> list[str]:
    # Imported here, so that the other verbs neither need `cryptography` nor wait for it to load.
    from .keys import read_keys
    from .signatures import check_signed

    with open(keys_path, "rb") as file:
        keys = read_keys(file.read())
    check_signed(open_segments(source), keys)
    return ["ok"]


# Each verb returns its lines, so that a late fault leaves only the error's name on stdout.
FILE_VERBS: dict[str, Callable[[Source], list[str]]] = {
    "probe": probe_lines,
    "list": list_lines,
    "verify": verify_lines,
}


def report_fault(name: str, cause: Exception) -> int:
    print(name)
    print(cause, file=sys.stderr)
    return 1


def run_file_verb(verb: Callable[[Source], list[str]], path: str) -> int:
    try:
        with open(path, "rb") as file:
            lines = verb(Source(file))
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
    verbs.add_parser("serve", help="answer the requests of spec/conformance.md on standard input")
    arguments = parser.parse_args()
    if arguments.verb == "serve":
        # As bytes, so that the locale cannot change what a name means.
        serve(sys.stdin.buffer, sys.stdout)
        return 0
    if arguments.verb == "signed":
        return run_file_verb(partial(signed_lines, keys_path=arguments.keys), arguments.file)
    return run_file_verb(FILE_VERBS[arguments.verb], arguments.file)


if __name__ == "__main__":
    # Python would otherwise answer a closed pipe with a traceback.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main())
