"""Checks the suite itself: that it covers the specification, and that it can fail."""

import hashlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from popconform import example
from popconform.cases import all_cases, left_out
from popconform.cases.recovery import recoveries

HERE = Path(__file__).parent
SPEC = HERE.parents[1] / "spec"


@pytest.fixture(scope="module")
def cases():
    return [(case.name, case.rule, hashlib.sha256(case.data).digest()) for case in all_cases()]


def test_there_are_over_500_different_files_and_they_are_the_same_each_time(cases):
    assert len({name for name, _, _ in cases}) == len(cases)
    assert len({digest for _, _, digest in cases}) > 500
    assert [hashlib.sha256(case.data).digest() for case in all_cases()] == [c[2] for c in cases]


def test_each_must_of_the_format_has_a_case(cases):
    # The introduction says what the word means.
    text = (SPEC / "format.md").read_text().partition("## Conventions")[2]
    for page in ("deltas", "cross-compression", "signatures"):
        text += (SPEC / f"{page}.md").read_text()
    text = " ".join(text.split())
    covered = set()
    others = {one.rule for one in (*recoveries(), *left_out.cases(()))}
    for rule in ({rule for _, rule, _ in cases} | others) - {""}:
        assert text.count(rule) == 1, rule
        covered |= set(range(text.index(rule), text.index(rule) + len(rule)))
    musts = [found.start() for found in re.finditer(r"MUST(?! is broken)", text)]
    assert [text[at - 40 : at + 60] for at in musts if at not in covered] == []


def test_the_example_in_the_specification_is_what_its_notes_say():
    assert f"```text\n{example.dump()}```" in (SPEC / "example.md").read_text()


@pytest.mark.parametrize(
    "program", ["for _ in open(0): print('{}', flush=True)", "input()", "input(); print('what')"]
)
def test_a_reader_that_is_wrong_or_dies_fails(program):
    reader = shlex.join([sys.executable, "-c", program])
    command = [sys.executable, "-B", "-m", "popconform", "--reader", reader, "--only", "/rank-6"]
    result = subprocess.run(command, cwd=HERE, capture_output=True, text=True)
    assert result.returncode == 1
    assert "reader: 0 of 2 cases passed" in result.stdout
