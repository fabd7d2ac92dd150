"""Tells the user what failed."""

import shlex
import textwrap
from collections import Counter

from .case import Case
from .checks import Complaint
from .difference import brief
from .rules import rule_with

_MOST_FAILURES = 10
_MOST_LOG_LINES = 12

# Where the specification says what each request does.
_SECTIONS = {
    "probe": 'format.md, "Probe"',
    "read": 'format.md, "Open", "Identity and sameness" and "Payloads"',
    "verify": 'format.md, "Verify"',
    "find": 'format.md, "Look-up"',
    "hash": 'format.md, "Look-up"',
    "choose": 'registry.md, "Devices"',
    "state": "state.md",
    "checkpoint": "state.md",
}


def say(line: str) -> None:
    """Prints one line. Nothing in it can act on the terminal."""
    print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), flush=True)


def _field(label: str, text: str) -> None:
    say(f"  {label + ':' if label else '':9}{text}")


def _prose(label: str, text: str) -> None:
    for number, line in enumerate(textwrap.wrap(text, 88, break_on_hyphens=False)):
        _field("" if number else label, line)


class Report:
    def __init__(self, selection: list[str], commands: list[str], is_verbose: bool) -> None:
        """The lists are the user's flags that choose the cases, and that name the programs."""
        self._selection, self._commands, self._is_verbose = selection, commands, is_verbose
        self._run: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()
        self._not_shown: Counter[str] = Counter()
        self._has_other_failure = False

    def add(self, role: str, case: Case, complaint: Complaint | None, log: str) -> None:
        self._run[role] += 1
        if complaint is None:
            return
        self._failed[role] += 1
        if self._failed.total() > _MOST_FAILURES and not self._is_verbose:
            self._not_shown[case.name.partition("/")[0]] += 1
            return
        say(f"FAILED {case.name}: {complaint.text}")
        if complaint.message is not None:
            _field("message", brief(complaint.message, 300))
        if complaint.request:
            _field("request", brief(complaint.request, 300))
        self._explain(role, case, complaint)
        self._log(log)
        self._way_to_file(role, case)
        say("")

    def fail(self, text: str, log: str = "") -> None:
        """For a fault that belongs to no case."""
        self._has_other_failure = True
        say(f"FAILED: {text}")
        self._log(log)

    def finish(self) -> bool:
        """Prints the score. Says whether all is well."""
        if self._not_shown:
            groups = ", ".join(f"{count} in {group}/" for group, count in self._not_shown.items())
            say(f"{self._not_shown.total()} more failed, which --verbose shows: {groups}")
        for role, count in self._run.items():
            say(f"{role}: {count - self._failed[role]} of {count} cases passed")
        return not self._failed.total() and not self._has_other_failure

    def _explain(self, role: str, case: Case, complaint: Complaint) -> None:
        rule = rule_with(case.rule) if case.rule else None
        # A reader cannot break a rule for writers.
        if rule and (role == "writer" or rule.section != "Writing"):
            _prose("rule", str(rule))
            return
        _prose("case", case.shows)
        operation = complaint.request.get("op")
        section = _SECTIONS.get(operation, 'conformance.md, "Writers"')
        if "keys" in complaint.request and section.startswith("format"):
            section = 'signatures.md, "Checking"'
        error = complaint.rights[0].get("error") if complaint.rights else None
        if error and section != "state.md":
            section += '; for the error, format.md, "Errors"'
        elif operation == "probe" and "keys" not in complaint.request:
            _prose("rule", str(rule_with("The file **holds a valid executable** if")))
            section += ', "Records" and "Conventions"'
        _prose("see", section)

    def _log(self, log: str) -> None:
        lines = [line for line in log.splitlines() if line.strip()]
        if len(lines) > _MOST_LOG_LINES and not self._is_verbose:
            half = _MOST_LOG_LINES // 2
            lines = [*lines[:half], "... (--verbose shows more)", *lines[-half:]]
        for number, line in enumerate(lines):
            _field("" if number else "stderr", line if self._is_verbose else line[:200])

    def _way_to_file(self, role: str, case: Case) -> None:
        command = ["popconform", *self._selection, "--only", case.name]
        if role == "writer":
            command += [*self._commands, "--keep", "failed"]
            place = f"failed/{case.name}/"
        else:
            command += ["--export", "cases"]
            place = f"cases/{case.name}{'.pop' if case.folder is None else '/'}"
        _field("file", f"{shlex.join(command)}  # writes {place}")
