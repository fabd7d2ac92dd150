"""Finds a rule's words in the specification."""

import functools
import re
from dataclasses import dataclass

from .materials import SPEC

_PAGES = "format.md", "deltas.md", "cross-compression.md", "signatures.md"


@dataclass(frozen=True)
class Rule:
    page: str
    section: str
    sentence: str

    def __str__(self) -> str:
        return f'{self.page}, "{self.section}": {self.sentence}'


@functools.cache
def _blocks() -> list[tuple[str, str, str]]:
    """The page, the section and the text of each paragraph, item of a list and row of a table."""
    blocks, section = [], ""
    for page in _PAGES:
        for block in re.split(r"\n(?=\n|\||- |\d\. )", (SPEC / page).read_text("utf-8")):
            text = " ".join(block.split())
            if text.startswith("#"):
                section = text.lstrip("# ")
            else:
                blocks.append((page, section, re.sub(r"^(-|\d\.) ", "", text)))
    return blocks


def _around(words: str, text: str) -> str:
    """The sentences that have the words, or all of a table's row."""
    if text.startswith("|"):
        return text.strip("| ")
    start = text.index(words)
    before = text[:start].rpartition(". ")[2]
    after, stop, _ = text[start + len(words) :].partition(". ")
    return before + words + after + stop.strip()


def rule_with(words: str) -> Rule:
    for page, section, text in _blocks():
        if words in text:
            plain = re.sub(r"\[([^\]]+)\]\([^)]+\)|\*\*", r"\1", _around(words, text))
            return Rule(page, section, plain)
    raise ValueError(f"the specification in {SPEC} does not go with this suite: it lacks {words!r}")
