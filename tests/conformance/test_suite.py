"""Checks the suite itself: that it covers the specification."""

import hashlib
import re

import pytest
from popconform import example
from popconform.cases import all_cases, left_out
from popconform.cases.recovery import recoveries
from popconform.materials import SPEC
from popconform.rules import rule_with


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
        assert len(rule_with(rule).sentence) > 15
        covered |= set(range(text.index(rule), text.index(rule) + len(rule)))
    musts = [found.start() for found in re.finditer(r"MUST(?! is broken)", text)]
    assert [text[at - 40 : at + 60] for at in musts if at not in covered] == []


def test_the_example_in_the_specification_is_what_its_notes_say():
    assert f"```text\n{example.dump()}```" in (SPEC / "example.md").read_text()


@pytest.mark.parametrize(
    "words, told",
    [
        ("MUST be strictly ascending. Two", "Keys MUST be strictly ascending. Two values are"),
        ("The rank MUST", 'format.md, "Descriptors": The rank MUST be at most 64.'),
        ("layout: MUST be 0 to 3", 'format.md, "SectionRecord": 8 | u8 | layout: MUST be 0 to 3'),
        ("The root MUST", 'cross-compression.md, "Parents": The root MUST have codec 0 or 1.'),
        ("MUST fail as `missing_base`, since", "no other fault, the probe MUST fail"),
    ],
)
def test_a_rule_is_told_with_its_page_section_and_sentence(words, told):
    assert told in str(rule_with(words))
