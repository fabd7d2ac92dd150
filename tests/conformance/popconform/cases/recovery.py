"""Files for a writer to recover, with what a reader must then say of the result."""

from collections.abc import Iterator

from ..case import PROBE, READ, VERIFY, Case
from ..contents import Section, Segment, probe_answer, read_answer
from ..encoder import encode
from . import incomplete
from .parts import described, executable, flip


def _case(name: str, rule: str, data: bytes, *left: Segment) -> Case:
    segments = list(left)
    exchanges = [(PROBE, [probe_answer(segments)]), (READ, [read_answer(segments)]), (VERIFY, [{}])]
    return Case(f"recovery/{name}", data, exchanges, rule, shows="A file to recover.")


def recoveries() -> Iterator[Case]:
    code = executable(hash=5)
    whole, marked = Segment([code]), Segment([code], incomplete=True)

    rule = "A tool that **recovers** sections MUST NOT search for magic numbers"
    nested = encode(Segment([executable("inner")]))
    data = encode(Segment([code, Section(payload=nested + b"lost", alignment_log2=12)]))
    yield _case("cut-after-a-nested-file", rule, data[: data.index(nested) + len(nested)], marked)

    rule = "it MUST mark the segments that it writes as incomplete"
    data = encode(Segment([code, described(b"the lost one")]))
    yield _case("cut-in-a-payload", rule, data[: data.index(b"lost one")], marked)
    yield _case("cut-between-sections", rule, data[: data.rindex(b"SECT")], marked)
    damaged = Segment([code, described(changes={"after_hashing": flip})])
    yield _case("damaged-payload", rule, encode(damaged), marked)
    data = encode(whole, Segment([described(b"the lost one")], appended=True))
    yield _case("cut-in-an-append", rule, data[: data.index(b"lost one")], marked)

    yield _case("whole", "", encode(whole), whole)
    yield _case("incomplete", incomplete.RULE, encode(marked), marked)
