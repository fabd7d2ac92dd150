"""Files from later versions."""

from collections.abc import Iterator

from ..case import Case, invalid, refused, valid
from ..contents import ALIAS, FRAMED, ZSTD, Section, Segment
from ..descriptors import Anchor, Descriptor, Info, Metadata
from ..encoder import encode
from ..flat import numbers, scalar
from .parts import changed, compressed, described, executable, metadata, prose, tensor

LATER = {
    "later_text": "from the future",
    "later_number": scalar("Q", 7),
    "later": numbers("I", [1]),
}


def extended(value: object) -> object:
    """With more fields in every table."""
    if isinstance(value, dict):
        return {name: extended(field) for name, field in value.items()} | LATER
    return list(map(extended, value)) if isinstance(value, list) else value


def _accepted() -> Iterator[Case]:
    for minor in (1, 2**16 - 1):
        yield valid(f"minor-{minor}", Segment([executable()], changes={"minor": minor}))
    later = Segment([described()], appended=True, changes={"minor": 3})
    yield valid("minors-mixed", Segment([executable()]), later)
    for kind in (6, 7, 62, 63, 64, 2**16 - 1):
        yield valid(f"kind-{kind}", described(kind=kind), executable(), writable=False)
    free = described(kind=9, tensor=Info(shape=[99]), metadata=Metadata(), replica_groups=2)
    yield valid("kind-with-every-field", free, writable=False)
    yield valid("element-type", tensor(Info("f3e1m1", [16], 8, 3), 6))

    rule = "A tool that rewrites a file MUST copy descriptors byte for byte"
    sections = {
        "executable": executable(properties=[("k", "v")]),
        "tensor": tensor(Info(shape=[2]), 2),
        "metadata": metadata(anchors=[Anchor()], program_names=[(1, "x")]),
    }
    for name, section in sections.items():
        section.changes = {"table": extended}
        yield valid(f"fields-in-{name}", section, rule=rule)
    yield valid("fields-in-index", Segment([executable()], changes={"table": extended}))

    for name in (
        "section.reserved",
        "section.original",
        "section.size",
        "frame.reserved",
        "frame.distance",
        "end.reserved",
    ):
        yield valid(name.replace(".", "-") + "-used", compressed({name: -1}))
    for name in (
        "index_record.reserved",
        "index_record.reserved_too",
        "footer.flags",
        "footer.previous",
    ):
        yield valid(name.replace(".", "-") + "-used", Segment([described()], changes={name: -1}))


def _partly_accepted() -> Iterator[Case]:
    known = described(name="known")
    alias = Section(Descriptor(name="b"), prose(5000), ALIAS)
    for number in (200, 255):
        yield valid(f"codec-{number}", compressed({}, codec=number), alias, known)
        filtered = Section(payload=prose(5000), layout=FRAMED, codecs=(ZSTD,), filter=number)
        yield valid(f"filter-{number}", filtered, alias, known)
    yield valid("filter-on-contiguous", changed({}, filter=200), known)
    yield valid("filter-on-nothing", changed({}, payload=b"", filter=200), known)


def _refused() -> Iterator[Case]:
    news = {f"major-{major}": {"major": major} for major in (0, 2, 2**16 - 1)}
    news |= {f"feature-{bit}": {"features": 1 << bit} for bit in (0, 31, 32, 63)}
    for name, changes in news.items():
        segment = Segment([executable()], changes=changes)
        rule = "The checksum holds, but the major version"
        yield invalid(name, rule, segment, by="probe", error="unsupported")
        yield invalid(f"{name}-second", rule, Segment(), segment, by="probe", error="unsupported")
        # A later version need not fill whole pages, and the header has to settle that first.
        other = encode(Segment([executable()], changes=changes | {"padding": b""}))
        rule = "Read the header at the start of the file. Check its magic number"
        yield refused(f"{name}-in-another-form", rule, other, "unsupported")


def cases() -> Iterator[Case]:
    for group in (_accepted, _partly_accepted, _refused):
        yield from group()
