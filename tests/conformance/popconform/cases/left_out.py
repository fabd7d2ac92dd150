"""Files that need a part which the reader has not declared.

A reader without the part has to refuse them. One that has it after all may answer rightly.
"""

from collections.abc import Collection, Iterator

from ..case import Case, errors
from . import cross, deltas

RULE = "A reader that leaves one out MUST refuse such a file as `unsupported`"


def cases(declared: Collection[str]) -> Iterator[Case]:
    for part, samples in {"deltas": deltas.samples, "cross": cross.samples}.items():
        for case in () if part in declared else samples():
            case.name, case.rule = f"without-{part}/{case.name}", RULE
            case.exchanges = [(one, errors("unsupported") + right) for one, right in case.exchanges]
            yield case
