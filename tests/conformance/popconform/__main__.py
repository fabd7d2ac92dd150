"""The runner's command line."""

import argparse
import itertools
import json
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

from .case import Case
from .cases import OPTIONAL
from .cases.recovery import recoveries
from .checks import with_files_written
from .implementation import Implementation
from .materials import SPEC, checked_files
from .profiles import REQUESTS, cases_of, parts_of
from .report import Report
from .runner import run


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="popconform",
        description="Tests a reader or a writer of Poppack files.",
        epilog="The manual is conformance.md, in the folder that --spec prints.",
    )
    task = parser.add_mutually_exclusive_group(required=True).add_argument
    task("--reader", metavar="COMMAND", help="the reader to test")
    task("--export", metavar="DIR", type=Path, help="write the cases there instead")
    task("--spec", action="store_true", help="print the folder of the specification")
    flag = parser.add_argument
    flag("--writer", metavar="COMMAND", help="a writer to test too")
    flag("--profile", choices=REQUESTS, default="full", help="what the reader does (default: full)")
    flag(
        "--with",
        dest="optional",
        action="append",
        default=[],
        choices=OPTIONAL,
        help="an optional part that it has; may be repeated",
    )
    flag("--only", metavar="TEXT", default="", help="a part of the cases' names")
    flag("--timeout", metavar="SECONDS", type=float, default=60, help="for an answer (default: 60)")
    flag("--keep", metavar="DIR", type=Path, help="save the files of each failed case there")
    flag("--verbose", action="store_true", help="show every failure, and more of standard error")
    return parser


def _arguments() -> argparse.Namespace:
    parser = _parser()
    arguments = parser.parse_args()
    arguments.optional = list(dict.fromkeys(arguments.optional))
    for part in arguments.optional:
        if part not in parts_of(arguments.profile):
            parser.error(f"--with {part} asks for more than a probe: use --profile minimal or full")
    for flag in ("writer", "keep"):
        if getattr(arguments, flag) is not None and arguments.reader is None:
            parser.error(f"--{flag} needs --reader")
    if arguments.writer is not None and arguments.profile != "full":
        parser.error("--writer needs --profile full, since what it writes has to be verified")
    if not 0 < arguments.timeout <= 86400:
        parser.error("--timeout must be above 0, and at most 86400")
    return arguments


def _export(cases: Iterable[Case], folder: Path) -> None:
    for case in cases:
        stem = folder / case.name
        stem.parent.mkdir(parents=True, exist_ok=True)
        case.write(stem)
        named = with_files_written(case, stem, lambda path: path.name)
        exchanges = [{"request": request, "answers": right} for request, right in named]
        Path(f"{stem}.json").write_text(json.dumps(exchanges, indent=1) + "\n")


def _perform(arguments: argparse.Namespace) -> bool:
    checked_files()
    if arguments.spec:
        print(SPEC)
        return True

    profile, optional, only = arguments.profile, arguments.optional, arguments.only
    selection = ["--profile", profile, *(word for part in optional for word in ("--with", part))]
    to_recover = [case for case in recoveries() if arguments.writer and only in case.name]
    cases = (case for case in cases_of(profile, optional) if only in case.name)
    first = list(itertools.islice(cases, 1))
    if not first and not to_recover:
        raise ValueError(f"no case of {' '.join(selection)} has {only!r} in its name")
    if arguments.export:
        _export(itertools.chain(first, cases), arguments.export)
        return True

    given = {"reader": arguments.reader, "writer": arguments.writer}
    commands = {role: command for role, command in given.items() if command is not None}
    programs = {role: Implementation(one, arguments.timeout) for role, one in commands.items()}
    flags = [word for role, command in commands.items() for word in (f"--{role}", command)]
    report = Report(selection, flags, arguments.verbose)
    run(itertools.chain(first, cases), to_recover, programs, report, arguments.keep)
    return report.finish()


def main() -> int:
    arguments = _arguments()
    sys.stdout.reconfigure(errors="backslashreplace")
    # The programs under test are in process groups of their own, so we have to stop them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return 0 if _perform(arguments) else 1
    except (ImportError, OSError, ValueError) as error:
        print(f"popconform: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
