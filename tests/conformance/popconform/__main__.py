"""The runner's command line."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .case import Case
from .cases import OPTIONAL
from .cases.recovery import recoveries
from .checks import check_reader, check_recovery, check_writer, with_files_written
from .implementation import Implementation
from .profiles import REQUESTS, cases_of, parts_of


def _export(cases: Iterator[Case], folder: Path) -> None:
    for case in cases:
        stem = folder / case.name
        stem.parent.mkdir(parents=True, exist_ok=True)
        case.write(stem)
        named = with_files_written(case, stem, lambda path: path.name)
        exchanges = [{"request": request, "answers": right} for request, right in named]
        Path(f"{stem}.json").write_text(json.dumps(exchanges, indent=1) + "\n")


def _checks(
    cases: Iterator[Case],
    only: str,
    reader: Implementation,
    writer: Implementation | None,
    folder: Path,
) -> Iterator[tuple[str, str, Iterator[str]]]:
    for case in cases:
        yield "reader", case.name, check_reader(case, reader, folder)
        for compress in (False, True) if writer and case.segments else ():
            yield "writer", case.name, check_writer(case, writer, reader, folder, compress)
    for recovery in recoveries() if writer else ():
        if only in recovery.name:
            yield "writer", recovery.name, check_recovery(recovery, writer, reader, folder)


def _run(
    cases: Iterator[Case], only: str, reader: Implementation, writer: Implementation | None
) -> bool:
    run: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for role, name, check in _checks(cases, only, reader, writer, Path(folder)):
            complaints = list(check)
            run[role] += 1
            failed[role] += bool(complaints)
            for complaint in complaints:
                print(f"FAILED {name}: {complaint}")
    for role, count in run.items():
        print(f"{role}: {count - failed[role]} of {count} cases passed")
    statuses = [one.close() for one in (reader, writer) if one]
    if not run or any(statuses):
        print(f"FAILED: {run.total()} cases ran, and the exit statuses were {statuses}")
    return bool(run) and not failed.total() and not any(statuses)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="popconform", description="Tests Poppack implementations."
    )
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--reader", metavar="COMMAND")
    task.add_argument("--export", metavar="DIR", type=Path, help="write the cases there instead")
    parser.add_argument("--writer", metavar="COMMAND")
    parser.add_argument("--only", metavar="TEXT", default="", help="a part of the cases' names")
    parser.add_argument("--with", dest="optional", action="append", default=[], choices=OPTIONAL)
    parser.add_argument("--profile", choices=REQUESTS, default="full")
    arguments = parser.parse_args()
    profile, optional = arguments.profile, list(dict.fromkeys(arguments.optional))
    for part in optional:
        if part not in parts_of(profile):
            parser.error(f"--with {part} asks for more than a probe: use --profile minimal or full")
    if arguments.writer and profile != "full":
        parser.error("--writer needs --profile full, since what it writes has to be verified")
    cases = (case for case in cases_of(profile, optional) if arguments.only in case.name)
    try:
        if arguments.export:
            _export(cases, arguments.export)
            return 0
        writer = Implementation(arguments.writer) if arguments.writer else None
        return 0 if _run(cases, arguments.only, Implementation(arguments.reader), writer) else 1
    except (OSError, ValueError) as error:
        print(f"popconform: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
