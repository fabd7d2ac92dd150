"""Records, padding, the chain of segments, and files that are cut or are something else."""

from collections.abc import Iterator

from ..case import Case, invalid, refused, valid
from ..contents import ALIAS, DUPLICATE, FRAMED, Section, Segment
from ..descriptors import Descriptor
from ..encoder import SegmentEncoder, encode
from .parts import changed, compressed, described, executable, flip


def _segment(changes: dict, appended: bool = False) -> Segment:
    return Segment([executable()], {"by": "me"}, appended, changes=changes)


def _checksums() -> Iterator[Case]:
    rule = "A reader MUST check it before it trusts any other field"
    for what in ("checksum", "seed"):
        for record, by in {"header": "probe", "index_record": "verify", "footer": "probe"}.items():
            yield invalid(f"{record}-{what}", rule, _segment({f"{record}.{what}": flip}), by=by)
        for record in ("section", "frame", "end"):
            section = compressed({f"{record}.{what}": flip})
            yield invalid(f"{record}-{what}", rule, section, by="verify")
        later = _segment({}), _segment({f"header.{what}": flip})
        yield invalid(f"later-header-{what}", rule, *later, by="verify")


def _disagreements() -> Iterator[Case]:
    # A wrong size can send a forward reader past the end of the file.
    error = "corrupt truncated"
    fields = {
        "section": "magic descriptor_size descriptor_hash alignment_log2",
        "frame": "magic stored_size decoded_size codec hash",
        "end": "magic size digest",
    }
    for record, names in fields.items():
        for name in names.split():
            section = compressed({f"{record}.{name}": flip})
            yield invalid(f"{record}-{name}", "", section, by="verify", error=error)
    yield invalid("section-size", "", changed({"section.size": flip}), by="verify")
    for size in (2**40, 2**63, 2**64 - 1):
        huge = changed({"section.size": size, "size": size})
        yield invalid(f"claims-{size}-bytes", "", huge, error=error + " limit_exceeded")
    for name in (
        "header.attributes_size",
        "header.attributes_hash",
        "header_attributes",
        "index_record.magic",
        "index_record.index_size",
        "footer.content_hash",
    ):
        yield invalid(name.replace(".", "-"), "", _segment({name: flip}), by="verify")

    for layout in (4, 255):
        second = changed({"layout": layout}, descriptor=Descriptor(name="b"), layout=DUPLICATE)
        yield invalid(f"layout-{layout}", "layout: MUST be 0 to 3", Section(), second)
    rule = "`alignment_log2`: MUST be 6 to 21, in every layout"
    for power in (0, 5, 22, 64, 255):
        section = changed({"alignment_log2": power}, layout=FRAMED)
        yield invalid(f"alignment-{power}", rule, section)
    yield invalid("alignment-of-contiguous", rule, Section(alignment_log2=5))
    alias = Section(Descriptor(name="b"), layout=ALIAS, alignment_log2=5)
    yield invalid("alignment-of-alias", rule, Section(), alias)

    rule = "Padding between records MUST be zero"
    yield invalid("payload-padding", rule, changed({"padding": flip}), by="verify")
    yield invalid("index-padding", rule, _segment({"padding": flip}), by="verify")
    yield invalid("payload-too-late", "", changed({"padding": lambda zeros: zeros + bytes(64)}))
    rule = "the segment's size MUST be `align(e + index size + 128, 4096)`"
    yield invalid("a-page-too-many", rule, _segment({"padding": lambda zeros: zeros + bytes(4096)}))


def _footers() -> Iterator[Case]:
    def probed(name: str, rule: str, changes: dict) -> Case:
        return invalid(name, rule, _segment(changes), by="probe")

    yield probed("footer-minor", "feature bits MUST equal the header's", {"footer.minor": 1})
    for name in ("major", "features"):
        header = _segment({f"header.{name}": 2})
        rule = "feature bits MUST equal the header's"
        yield invalid(f"header-{name}", rule, header, by="probe", error="unsupported corrupt")
    state = {"footer.hash_state": 3, "footer.program_hash": 0}
    yield probed("state-3", "hash state: MUST be 0 (none), 1 (one) or 2", state)
    linked = _segment({}), _segment({"footer.appended": 2}, appended=True)
    yield invalid("appended-2", "appended: MUST be 0 or 1", *linked, by="probe")
    none = Segment([described()], changes={"footer.program_hash": 1})
    yield invalid("none-with-a-hash", "otherwise it MUST be zero", none)
    two = Segment([executable("a"), executable("b", b"other")], changes={"footer.program_hash": 1})
    yield invalid("several-with-a-hash", "otherwise it MUST be zero", two)
    stateless = {"footer.hash_state": 0, "footer.program_hash": 0}
    yield probed("executable-without-hash", "MUST NOT be 0 if bit 1 of `kinds` is set", stateless)
    rule = "The segment's size MUST be a multiple of 4096, above zero and at most"
    for size in (0, 2048, 8192, 2**64 - 4096):
        offset = {"footer.index_offset": lambda at, size=size: at + size - 4096}
        yield probed(f"segment-of-{size}", rule, {"footer.segment_size": size} | offset)
    for name in ("index_offset", "index_size"):
        yield probed(
            f"footer-{name}", "the index ends where the footer starts", {f"footer.{name}": flip}
        )
    wrapped = {f"footer.index_{name}": lambda old: old + 2**63 for name in ("offset", "size")}
    yield probed("index-wraps", "the index ends where the footer starts", wrapped)
    rule = "for each segment check the index's hash"
    for name in ("index_hash", "program_hash", "kinds", "section_count"):
        yield invalid(f"footer-{name}", rule, _segment({f"footer.{name}": flip}))
    several = {"footer.hash_state": 2, "footer.program_hash": 0}
    yield invalid("one-hash-as-several", rule, _segment(several))


def _chains() -> Iterator[Case]:
    first = Segment([executable(hash=5)])
    yield valid("concatenated", first, Segment([described()], {"b": 1}), first, writable=False)
    yield valid("appended", first, Segment([described()], appended=True), Segment(appended=True))
    variant = Segment([executable(features=["fp8"])], appended=True, carried={"net": 5})
    yield valid("appended-variant", first, variant)
    data = Segment([described()])
    yield valid("executable-between", data, first, data, writable=False)
    yield valid("two-builds", first, Segment([executable(hash=6)]), writable=False)
    several = Segment([executable("a"), executable("b", b"other")])
    yield valid("several-then-one", several, first, writable=False)
    yield valid("100-segments", *[Segment()] * 100, writable=False)
    rule = "An appended segment MUST follow a segment whose footer has the checksum that it records"
    stranger = _segment({"footer.previous": flip}, appended=True)
    yield invalid("appended-to-another", rule, first, stranger, by="probe")
    yield invalid("appended-to-nothing", rule, _segment({}, appended=True), by="probe")


def _cuts() -> Iterator[Case]:
    encoder = SegmentEncoder(Segment([executable(), compressed({})], {"by": "me"}))
    whole = bytes(encoder.data)
    starts = [at for at, label in encoder.labels.items() if label.endswith(("magic", "payload"))]
    for size in sorted({at + more for at in starts for more in (0, 1)} - {0} | {len(whole) - 1}):
        rule = "Let `end` be the file's size. It MUST be a multiple of 4096"
        yield refused(f"cut-at-{size}", rule, whole[:size], "truncated")
    unpadded = Segment([executable()], changes={"padding": lambda zeros: zeros[8:]})
    yield refused("short-of-a-page", rule, encode(unpadded), "truncated corrupt")
    rule = "The file ends inside a segment"
    yield refused("cut-in-second-segment", rule, whole + whole[:100], "truncated")
    paged = encode(Segment([described(bytes(9000))]))
    yield refused("cut-at-a-page", rule, paged[:8192], "truncated")
    rule = "The file MUST end where a segment does"
    for name, tail in {"a-byte": b"\0", "a-page": bytes(4096)}.items():
        yield refused(f"followed-by-{name}", rule, whole + tail, "truncated", "corrupt")
    rule = "If only the magic number is wrong"
    yield refused("footer-magic", rule, whole[:-128] + b"X" + whole[-127:], "corrupt")
    others = {
        "empty": b"",
        "one-byte": b"x",
        "zeros": bytes(4096),
        "elf": b"\x7fELF" + whole[4:],
        "as-text": whole.replace(b"\r\n", b"\n"),
        "prefixed": bytes(4096) + whole,
    }
    rule = "its first bytes are not the header's magic number"
    for name, data in others.items():
        yield refused(f"not-poppack-{name}", rule, data, "not_poppack")


def cases() -> Iterator[Case]:
    for group in (_checksums, _disagreements, _footers, _chains, _cuts):
        yield from group()
