"""Kinds, element types, metadata and the soundness of a descriptor's FlatBuffer."""

from collections.abc import Iterator

from ..case import Case, invalid, valid
from ..contents import Section, Segment
from ..descriptors import FEED, METADATA, TENSOR, Anchor, Descriptor, Info, Metadata
from ..flat import Array, Flat, numbers, scalar
from .parts import changed, described, executable, metadata, tensor

BITS = {
    "bool": 8,
    "bf16": 16,
    **{f"{sign}{bits}": bits for sign in "iu" for bits in (1, 2, 4, 8, 16, 32, 64)},
    **{f"f{bits}": bits for bits in (16, 32, 64)},
    **{f"c{bits}": bits for bits in (32, 64, 128)},
    **{f"f8{form}": 8 for form in ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz")},
    **{f"f8{form}": 8 for form in ("e5m2", "e5m2fnuz", "e8m0fnu")},
    **{"f6e2m3fn": 6, "f6e3m2fn": 6, "f4e2m1fn": 4},
}
BAD = "caf\udce9"


def _types() -> Iterator[Case]:
    rule = "those of a [standard type](registry.md#element-types) MUST be its own"
    for name, bits in BITS.items():
        elements = next(count for count in (1, 2, 4, 8) if count * bits % 8 == 0)
        block = elements, elements * bits // 8
        yield valid(f"{name}-scalar", tensor(Info(name, [], *block), -(-bits // 8)))
        yield valid(f"{name}-3x5", tensor(Info(name, [3, 5], *block), -(-15 * bits // 8)))
        doubled = Info(name, [8], 2 * block[0], 2 * block[1])
        yield invalid(f"{name}-other-block", rule, tensor(doubled, bits))
    yield valid("opaque-items", tensor(Info("opaque", [3], 1, 12), 36))
    yield valid("block-encoding", tensor(Info("gguf.q4_k", [2, 256], 256, 144), 288))
    yield valid("rank-64", tensor(Info(shape=[1] * 64), 1))
    yield valid("no-elements", tensor(Info(shape=[2**64 - 1, 2**64 - 1, 0]), 0))
    yield valid("replica-groups", tensor(Info("u4", [3], 2, 1), 6, replica_groups=3))

    rule = "`type` MUST NOT be empty, both block sizes MUST be above zero"
    yield invalid("type-empty", rule, tensor(Info(""), 1))
    yield invalid("block-of-no-elements", rule, tensor(Info("my.type", [1], 0, 1), 1))
    yield invalid("block-of-no-bytes", rule, tensor(Info("my.type", [1], 1, 0), 0))
    yield invalid("rank-65", "The rank MUST be at most 64", tensor(Info(shape=[1] * 65), 1))
    rule = "Both MUST fit in a `u64`"
    yield invalid("count-wraps", rule, tensor(Info(shape=[2**32, 2**32]), 0))
    yield invalid("size-wraps", rule, tensor(Info("u16", [2**63], 1, 2), 0))
    rule = "the payload's size MUST be the byte size of `tensor` times `replica_groups`"
    for size in (0, 4, 7, 9):
        yield invalid(f"tensor-of-{size}", rule, tensor(Info(shape=[4]), size, replica_groups=2))
    yield invalid("groups-wrap", rule, tensor(Info(shape=[2**63]), 0, replica_groups=2))
    rule = "MUST be above zero and divide the payload's size"
    yield invalid("feed-of-nothing", rule, tensor(Info(shape=[0]), 0, kind=FEED))
    yield invalid("feed-of-part", rule, tensor(Info(shape=[4]), 6, kind=FEED))


def _kinds() -> Iterator[Case]:
    anchors = [
        Anchor("w", "h", Info("f32", [2], 1, 4), direction, direction % 2, [0, 2])
        for direction in range(3)
    ]
    options = [("z", "1"), ("a", ""), ("z", "2")]
    yield valid("metadata-plain", metadata())
    flow = {"load": [0], "main": [1, 1], "save": [2], "program_names": [(0, "in"), (7, "")]}
    counts = {"replication_factor": 2, "device_count": 0, "process_count": 3, "iterations": 2**40}
    rest = {"training": 1, "seed_handle": "s", "engine_options": options, "device_options": options}
    yield valid("metadata-full", metadata(anchors=anchors, **flow, **counts, **rest))
    yield valid("bool-of-2", metadata(training=2, anchors=[Anchor(per_replica=255)]))
    with_bytes = Section(metadata().descriptor, b"bytes")
    yield valid("metadata-with-payload", with_bytes, writable=False)
    target = {"properties": [("", ""), ("api", "cuda"), ("é", "x")], "features": ["", "a", "ab"]}
    yield valid("everything-said", executable(format="cubin", hash=2**128 - 1, **target))
    yield valid("hash-of-zero", executable(hash=0))
    yield valid("hash-without-executable", described(program="net", hash=5))
    for number, name in enumerate(["", "\0", "a\0b", "../x", "\x1b[2J", "名前", "😀", "n" * 16384]):
        yield valid(f"name-{number}", described(name=name, program=name))

    rule = "`name` MUST NOT be empty, and `program` MUST equal it"
    yield invalid("executable-unnamed", rule, executable(""))
    yield invalid("executable-of-other", rule, executable(program="other"))
    programless = described(b"", kind=METADATA, metadata=Metadata())
    yield invalid("metadata-of-none", "`program` MUST NOT be empty; the payload", programless)
    rule = (
        "`tensor` MUST be present just in kinds 4 and 5, `metadata` MUST be present just in kind 2,"
        " and `replica_groups` MUST be 1 except in kind 4"
    )
    for kind in range(1, 6):
        right = {
            "tensor": Info() if kind in (TENSOR, FEED) else None,
            "metadata": Metadata() if kind == METADATA else None,
            "replica_groups": 1,
        }
        wrong = {
            "tensor": None if right["tensor"] else Info(),
            "metadata": None if right["metadata"] else Metadata(),
            "replica_groups": 0 if kind == TENSOR else 2,
        }
        for name, value in wrong.items():
            section = described(b"x", kind=kind, program="a", **right | {name: value})
            yield invalid(f"kind-{kind}-wrong-{name}", rule, section)


def _fields() -> Iterator[Case]:
    rule = "`replication_factor` MUST NOT be 0"
    yield invalid("kind-0", rule, described(kind=0))
    yield invalid("replication-0", rule, metadata(replication_factor=0))
    yield invalid("unknown-kind-groups-0", rule, described(kind=9, replica_groups=0))
    yield invalid(
        "hash-of-none", "If `hash` is present, `program` MUST NOT be empty", described(hash=1)
    )
    rule = "the numbers of `program_names` MUST be strictly ascending"
    for name, keys in {"descending": "ba", "repeated": "aa"}.items():
        yield invalid(f"properties-{name}", rule, described(properties=[(key, "") for key in keys]))
        yield invalid(f"features-{name}", rule, described(features=list(keys)))
        yield invalid(
            f"names-{name}", rule, metadata(program_names=[(ord(key), "") for key in keys])
        )
    rule = "`direction` MUST be 0, 1 or 2"
    yield invalid("direction-3", rule, metadata(anchors=[Anchor(direction=3)]))
    yield invalid("anchor-type-empty", "", metadata(anchors=[Anchor(tensor=Info(""))]))

    rule = "Text MUST be valid UTF-8"
    texts = {
        "name": described(name=BAD),
        "program": described(program=BAD),
        "format": described(format=BAD),
        "key": described(properties=[(BAD, "")]),
        "value": described(properties=[("", BAD)]),
        "feature": described(features=[BAD]),
        "type": tensor(Info(BAD), 1),
        "anchor": metadata(anchors=[Anchor(name=BAD)]),
        "handle": metadata(anchors=[Anchor(handle=BAD)]),
        "entry-point": metadata(program_names=[(0, BAD)]),
        "seed": metadata(seed_handle=BAD),
        "option": metadata(device_options=[("", BAD)]),
    }
    for name, section in texts.items():
        yield invalid(f"text-of-{name}", rule, section)
    for wrong in ("c080", "eda080", "f4908080", "e282", "80", "f888808080"):
        name = bytes.fromhex(wrong).decode(errors="surrogateescape")
        yield invalid(f"text-{wrong}", rule, described(name=name))

    rule = "Two sections of one segment MUST NOT have the same"
    yield invalid("identity-twice", rule, described(), described(), by="verify")
    yield invalid(
        "identity-twice-apart",
        rule,
        described(),
        described(name="b"),
        described(format="x"),
        by="verify",
    )
    others = {"kind": 9, "program": "p", "features": ["f"], "properties": [("k", "v")]}
    yield valid(
        "identities", described(), *(described(**{k: v}) for k, v in others.items()), writable=False
    )


def _poked(place: str, code: str, number: int, beyond: int = 0) -> Section:
    def poke(flat: Flat) -> None:
        flat.set(place, code, number, beyond)

    return tensor(Info(shape=[7]), 7, changes={"flat": poke})


def _with_fields(descriptor: Descriptor, payload: bytes = b"payload", **fields: object) -> Section:
    return changed({"table": lambda table: table | fields}, descriptor=descriptor, payload=payload)


def _soundness() -> Iterator[Case]:
    empties = {"program": "", "format": "", "target": {"properties": [], "features": []}}
    explicit = _with_fields(
        Descriptor(), attributes=Array(b"", 0, 1), replica_groups=scalar("I", 1), **empties
    )
    yield valid("defaults-written-out", explicit)
    yield valid("table-size-unused", _poked("vtable of root", "H", 0, 2))
    short = changed({"table": lambda table: {"kind": table["kind"], "name": table["name"]}})
    yield valid("short-vtable", short)
    scalar_tensor = Descriptor(TENSOR, tensor=Info())
    unaligned = Info().table() | {"shape": Array(b"", 0, 8, 4)}
    yield valid("empty-vector-unaligned", _with_fields(scalar_tensor, b"x", tensor=unaligned))

    rule = "It MUST be sound"
    pokes = {
        "root-zero": ("offset of root", "I", 0),
        "root-outside": ("offset of root", "I", 4000),
        "root-odd": ("offset of root", "I", 29),
        "vtable-before": ("root", "i", 4000),
        "vtable-after": ("root", "i", -4000),
        "vtable-odd": ("vtable of root", "H", 23),
        "vtable-long": ("vtable of root", "H", 4000),
        "field-outside": ("vtable of root", "H", 4000, 4),
        "offset-outside": ("offset of name", "I", 4000),
        "offset-wraps": ("offset of name", "I", 2**32 - 4),
        "string-long": ("name", "I", 4000),
        "string-unended": ("name", "B", 1, 5),
        "vector-long": ("tensor.shape", "I", 2),
        "vector-wraps": ("tensor.shape", "I", 2**29 + 1),
        "required-absent": ("vtable of tensor", "H", 0, 4),
    }
    for name, poke in pokes.items():
        yield invalid(f"flat-{name}", rule, _poked(*poke))
    # The offset would read as an empty string, with the zero after it as its end.
    itself = {
        "table": lambda table: {"kind": table["kind"], "name": "x"},
        "flat": lambda flat: [flat.set(at, "I", 0) for at in ("offset of name", "name")],
    }
    yield invalid("flat-offset-zero", rule, described(name="", changes=itself))
    skewed = Info().table() | {"shape": Array(numbers("Q", [1]).data, 1, 8, shift=4)}
    yield invalid("flat-vector-unaligned", rule, _with_fields(scalar_tensor, b"x", tensor=skewed))
    yield invalid("flat-empty", rule, changed({"flat": lambda flat: flat.data.clear()}))

    rule = "counted once for each use, MUST NOT exceed the buffer's size"
    pair = {"key": "k", "value": "v" * 100_000}
    bomb = Metadata().table() | {"engine_options": [pair] * 10_000}
    section = _with_fields(metadata().descriptor, b"", metadata=bomb)
    yield invalid("flat-shared-many-times", rule, section, error="corrupt limit_exceeded")


def _programs() -> Iterator[Case]:
    fp8 = {"features": ["fp8"], "payload": b"other"}
    yield valid("variants-hash-of-first", executable(), executable(**fp8))
    yield valid("hash-stated-later", executable(), described(program="net", hash=5))
    yield valid("two-programs", executable("b"), executable("a", b"other"))
    yield valid("two-programs-one-hash", executable("a", hash=5), executable("b", hash=5))
    yield valid("hash-carried", Segment([executable()], carried={"net": 5}), writable=False)
    rule = "All hashes stated for one program in a segment MUST be equal"
    yield invalid(
        "hashes-differ", rule, executable(hash=5), described(program="net", hash=6), by="verify"
    )
    yield invalid(
        "hash-not-listed", rule, Segment([executable(hash=5)], carried={"net": 6}), by="verify"
    )


def cases() -> Iterator[Case]:
    for group in (_types, _kinds, _fields, _soundness, _programs):
        yield from group()
