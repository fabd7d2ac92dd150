"""Takes the programs under test through the cases."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from .case import Case
from .checks import Complaint, check_reader, check_recovery, check_writer
from .implementation import Implementation
from .report import Report

_MOST_HANGS = 3
_MOST_SILENCES_IN_A_ROW = 10


def _checks(
    cases: Iterable[Case],
    recoveries: Iterable[Case],
    programs: dict[str, Implementation],
    folder: Path,
) -> Iterator[tuple[str, Case, Iterator[Complaint]]]:
    reader, writer = programs["reader"], programs.get("writer")
    for case in cases:
        yield "reader", case, check_reader(case, reader, folder)
        for compress in (False, True) if writer and case.segments else ():
            yield "writer", case, check_writer(case, writer, reader, folder, compress)
    for case in recoveries:
        yield "writer", case, check_recovery(case, writer, reader, folder)


def _reason_to_give_up(programs: dict[str, Implementation]) -> str | None:
    for role, program in programs.items():
        if program.hangs >= _MOST_HANGS:
            return f"the {role} hung {program.hangs} times"
        if program.silences_in_a_row >= _MOST_SILENCES_IN_A_ROW:
            return f"the {role} gave no answer {program.silences_in_a_row} times in a row"
    return None


def run(
    cases: Iterable[Case],
    recoveries: Iterable[Case],
    programs: dict[str, Implementation],
    report: Report,
    keep: Path | None,
) -> None:
    """`programs` has the `reader`, and perhaps the `writer`."""
    with tempfile.TemporaryDirectory(prefix="popconform-") as temporary:
        folder = Path(temporary)
        try:
            for role, case, check in _checks(cases, recoveries, programs, folder):
                complaint = next(check, None)
                log = "".join(program.take_log() for program in programs.values())
                report.add(role, case, complaint, log)
                if complaint and keep:
                    shutil.copytree(folder, keep / case.name, dirs_exist_ok=True)
                for path in folder.iterdir():
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
                if reason := _reason_to_give_up(programs):
                    report.fail(f"{reason}, so any further cases were not run")
                    break
            for role, program in programs.items():
                if fault := program.finish():
                    report.fail(f"the {role} {fault}", program.take_log())
        finally:
            for program in programs.values():
                program.stop()
