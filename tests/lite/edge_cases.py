"""edge_cases.py COMMAND...: gives agent.c what the conformance suite does not."""

import struct
import sys
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from adapter import STATUSES
from agent import Agent, Failure
from popconform.contents import ALIAS, CHUNK, FRAMED, ZSTD, Section, Segment
from popconform.descriptors import EXECUTABLE, Anchor, Descriptor, Info, Metadata
from popconform.encoder import encode
from popconform.keys import Key, sha256
from popconform.signing import Signer, structure_hash
from popconform.values import h128, hash_field

SIGNER = Signer(Key.ed25519("edge cases"))


def status_of(agent: Agent, letter: bytes, *arguments: int | str | None) -> str:
    try:
        agent.call(letter, *arguments)
    except Failure as failure:
        return str(STATUSES[failure.status])
    return "OK"


def open_file(agent: Agent, *keys: str, scratch: int = 1 << 21) -> None:
    """Opens it through the read function, and passes over the listing."""
    agent.call(b"O", False, scratch, len(keys), *keys)
    agent.blob()
    while agent.number():
        _ = agent.map(), agent.number(), agent.number()
        for _program in range(agent.number()):
            _ = agent.blob(), agent.hash()


def take_section(agent: Agent) -> int:
    """Gives its size."""
    return (agent.map(), agent.hash(), agent.number(), agent.number(), agent.number())[2]


def build(number: int, arch: str = "") -> Section:
    properties = [("arch", arch)] if arch else []
    return Section(Descriptor(EXECUTABLE, "p", "p", properties=properties, hash=number), b"code")


def _plus(item: bytes, code: str, offset: int, more: int) -> bytes:
    changed = bytearray(item)
    struct.pack_into(code, changed, offset, struct.unpack_from(code, item, offset)[0] + more)
    return bytes(changed)


def test_reads_past_4_gib(agent: Agent) -> None:
    count, zeros, tail = 4097, bytes(CHUNK), bytes(range(1, 256)) * 9
    gap, start, zero_hash = count * CHUNK, 4096, hash_field(h128(zeros))
    # The first payload gets the gap before its tail. Only the index and the footer say so.
    first = Section(Descriptor(name="large"), tail, alignment_log2=12)
    first.changes = {"size": gap + len(tail)}
    packed = Section(Descriptor(name="packed"), tail, FRAMED, (ZSTD,))
    packed.changes = {"entry.offset": lambda at: at + gap, "entry.first_chunk": count + 1}
    added = [zero_hash + struct.pack("<QII", start + i * CHUNK, CHUNK, 0) for i in range(count)]
    changes = {
        "chunks": lambda chunks: added + [_plus(chunk, "<Q", 16, gap) for chunk in chunks],
        "footer.segment_size": lambda size: size + gap,
        "footer.index_offset": lambda at: at + gap,
    }
    later = Segment([build(7)], appended=True)
    whole: Any = SimpleNamespace(
        **vars(first) | {"payload": range(gap + len(tail))}, digest=first.digest
    )
    signature = SIGNER.segment(
        content := [Segment([first, packed], changes=changes), later],
        structure=lambda _: structure_hash([Segment([whole, packed]), later]),
        chunks=lambda hashes: sha256(zeros) * count + hashes,
    )
    file = encode(*content, signature)
    agent.call(b"F", file)
    agent.call(b"G", start, gap)
    agent.call(b"P", False, 0)
    assert int(agent.hash(), 16) == 7
    for keys in (), (SIGNER.key.id,):
        for scratch in 300_000, 1 << 21:  # A chunk is streamed, and then held.
            open_file(agent, *keys, scratch=scratch)
            for number, offset, wanted in (
                (0, gap - 3, bytes(3) + tail),
                (1, 0, tail),
                (2, 1, b"ode"),
            ):
                agent.call(b"S", number)
                assert take_section(agent) == offset + len(wanted)
                agent.call(b"R", offset, len(wanted))
                assert agent.blob() == wanted
    agent.call(b"S", 0)
    take_section(agent)
    agent.call(b"X", start)
    assert status_of(agent, b"R", gap, 1) == "CORRUPT_PAYLOAD"


def test_check_reads_the_file_again(agent: Agent) -> None:
    agent.call(b"F", file := encode(Segment([Section()])))
    open_file(agent)
    agent.call(b"S", 0)
    take_section(agent)
    assert status_of(agent, b"C") == "OK"
    agent.call(b"X", file.index(b"payload"))
    assert status_of(agent, b"C") == "CORRUPT_PAYLOAD"


def _find(agent: Agent, *descriptors: Descriptor) -> str:
    """Looks among sections of one name. The first has a segment of its own."""
    first, *others = (Section(descriptor, b"") for descriptor in descriptors)
    agent.call(b"F", encode(Segment([first]), Segment(others)))
    open_file(agent)
    status = status_of(agent, b"N", first.descriptor.kind, "a", None, 0, False, 0)
    if status == "OK":
        take_section(agent)
    return status


def test_each_field_tells_sections_apart(agent: Agent) -> None:
    def of(**fields: Any) -> Descriptor:
        return Descriptor(9, program="p", **fields)

    def anchored(**fields: Any) -> Descriptor:
        return of(metadata=Metadata([Anchor(**fields)]))

    differing = [
        *(of(), of(format="x"), of(format="y"), of(hash=0), of(hash=1 << 127)),
        *(of(attributes={"k": 1}), of(attributes={"k": 2}), of(replica_groups=2)),
        *(of(tensor=Info()), of(tensor=Info(shape=[1])), of(tensor=Info(shape=[1 + 2**32]))),
        *(of(metadata=Metadata()), of(metadata=Metadata(iterations=0))),
        *(anchored(), anchored(direction=1), anchored(direction=2), anchored(per_replica=1)),
    ]
    for one, other in pairwise(differing):
        assert _find(agent, one, other) == _find(agent, other, one) == "CONFLICT", other
        assert _find(agent, other, other) == "OK", other
    assert _find(agent, anchored(per_replica=1), anchored(per_replica=2)) == "OK"
    assert _find(agent, of(features=["x"]), of(features=["y"])) == "AMBIGUOUS"
    assert _find(agent, of(properties=[("k", "x")]), of(properties=[("k", "y")])) == "AMBIGUOUS"


def test_look_up_does_not_walk_a_large_descriptor_for_each_rival(agent: Agent) -> None:
    """That would take minutes."""
    large = Descriptor(9, metadata=Metadata(load=[0] * 400_000))
    assert _find(agent, large, *[Descriptor(9)] * 2000) == "CONFLICT"


def test_choice_among_builds_has_a_limit(agent: Agent) -> None:
    for builds, variants, wanted in (2, 200, "OK"), (300, 2, "OK"), (2, 2200, "LIMIT_EXCEEDED"):
        segments = (
            Segment([build(number, str(arch)) for arch in range(variants)])
            for number in range(builds)
        )
        agent.call(b"F", encode(*segments))
        open_file(agent)
        for choice, number in (1, 0), (2, builds - 1):
            assert status_of(agent, b"H", "p", choice) == wanted, (variants, choice)
            assert wanted != "OK" or int(agent.hash(), 16) == number


def test_aliases_cannot_multiply_what_is_hashed_without_limit(agent: Agent) -> None:
    def tied(size: int, count: int) -> Segment:
        aliases = (Section(Descriptor(name=str(i)), b"", ALIAS) for i in range(count))
        return Segment([Section(Descriptor(attributes={"k": bytes(size)}), b""), *aliases])

    ordinary = tied(300, 300)
    signature = SIGNER.segment([ordinary])
    agent.call(b"F", encode(ordinary, signature))
    open_file(agent, SIGNER.key.id)
    agent.call(b"F", encode(tied(100_000, 400), signature))
    assert status_of(agent, b"O", False, 1 << 20, 1, SIGNER.key.id) == "LIMIT_EXCEEDED"


def main() -> int:
    agent = Agent(sys.argv[1:])
    for name, test in globals().items():
        if name.startswith("test_"):
            print(name, flush=True)
            test(agent)
    return agent.close()


if __name__ == "__main__":
    sys.exit(main())
