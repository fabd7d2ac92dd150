"""The command line."""

import argparse
import signal
import sys
from collections.abc import Callable

from .conventions import hash_text
from .errors import PoppackError
from .forward import verify
from .indexed import open_segments
from .probe import executable_hash, probe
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


# Each verb returns its lines, so that a late fault leaves only the error's name on stdout.
VERBS: dict[str, Callable[[Source], list[str]]] = {
    "probe": probe_lines,
    "list": list_lines,
    "verify": verify_lines,
}


def report_fault(name: str, cause: Exception) -> int:
    print(name)
    print(cause, file=sys.stderr)
    return 1


def main() -> int:
    parser = argparse.ArgumentParser(prog="popread", description="Reads a Poppack file.")
    parser.add_argument("verb", choices=VERBS)
    parser.add_argument("file")
    arguments = parser.parse_args()
    try:
        with open(arguments.file, "rb") as file:
            lines = VERBS[arguments.verb](Source(file))
    except PoppackError as error:
        return report_fault(error.name, error)
    except OSError as error:
        # The specification names only faults in a file's bytes.
        return report_fault("io", error)
    for line in lines:
        print(line)
    return 0


if __name__ == "__main__":
    # Python would otherwise answer a closed pipe with a traceback.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main())
