"""Files that are kept rather than made: the frozen ones, and the specification's example."""

import json
from collections.abc import Iterator
from pathlib import Path

from .. import example
from ..case import PROBE, READ, VERIFY, Case, valid

TOP = Path(__file__).parents[4]


def cases() -> Iterator[Case]:
    case = valid("example", example.SEGMENT)
    case.data = example.bytes_in((TOP / "spec/example.md").read_text())
    yield case
    for listing in sorted(TOP.glob("tests/frozen/*/*.json")):
        answers, path = json.loads(listing.read_text()), listing.with_suffix(".pop")
        if "bases" in answers:
            continue  # It is among the cases of deltas.
        exchanges = [(PROBE, [answers["probe"]]), (READ, [answers["read"]]), (VERIFY, [{}])]
        yield Case(f"frozen-{path.parent.name}-{path.stem}", path.read_bytes(), exchanges)
