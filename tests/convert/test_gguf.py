import struct
from pathlib import Path

import gguf
import numpy as np
import pytest
from convert_support import (
    attributes_of,
    check_every_cut,
    create,
    described,
    f32,
    gguf_fields,
    gguf_tensors,
    imported,
    noise,
    payload,
    poppack,
    random_array,
    refusal_of,
    refused,
    round_trip,
    tensors_of,
    write_gguf,
)
from gguf import GGMLQuantizationType as Kind
from gguf import GGUFValueType as Type

VALUES = {
    Type.UINT8: (200, {"$unsigned": 200}),
    Type.INT8: (-100, -100),
    Type.UINT16: (60000, {"$unsigned": 60000}),
    Type.INT16: (-30000, -30000),
    Type.UINT32: (4 * 10**9, {"$unsigned": 4 * 10**9}),
    Type.INT32: (-(2**31), -(2**31)),
    Type.UINT64: (2**64 - 1, 2**64 - 1),
    Type.INT64: (-(2**63), -(2**63)),
    Type.FLOAT32: (0.5, {"$float": 0.5}),
    Type.FLOAT64: (0.1, 0.1),
    Type.BOOL: (True, True),
    Type.STRING: ("☃", "☃"),
    Type.ARRAY: ([[1, 2], [3]], [[1, 2], [3]]),
}
ARRAYS = {"a": random_array("f4", (2, 3)), "b": random_array("i2", (5,))}


def add_metadata(writer):
    for kind, (value, _) in VALUES.items():
        writer.add_key_value(kind.name, value, kind)
    writer.add_token_list([f"token {i}" for i in range(400)])
    writer.add_token_scores([i / 4 for i in range(1100)])


def text(word):
    return struct.pack("<Q", len(word)) + word


def pair(key, kind, value):
    return text(key) + struct.pack("<I", kind) + value


def entry(name=b"w", dims=(2,), kind=0, offset=0):
    return text(name) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, kind, offset)


def by_hand(pairs=(), entries=(), data=bytes(64), version=3):
    head = b"GGUF" + struct.pack("<IQQ", version, len(entries), len(pairs))
    head += b"".join([*pairs, *entries])
    return head + bytes(-len(head) % 32) + data


def test_every_block_type_with_the_kept_header_and_a_fresh_one():
    sizes = gguf.GGML_QUANT_SIZES
    raw = {k.name: (random_array("u1", (3, 2, 2 * size)), k) for k, (_, size) in sizes.items()}
    pop = round_trip(write_gguf("all.gguf", raw))
    found = tensors_of(pop)
    for kind, (elements, _) in sizes.items():
        name = kind.name.lower() if elements == 1 else "gguf." + kind.name.lower()
        assert (found[kind.name]["type"], found[kind.name]["shape"]) == (name, [3, 2, 2 * elements])
        assert payload(pop, kind.name) == raw[kind.name][0].tobytes()
    poppack("repack", pop, "-o", "bare.pop", "--drop-kind", "opaque")
    assert poppack("export", "bare.pop", "-o", "fresh.gguf") == ""
    assert Path("fresh.gguf").read_bytes() == Path("all.gguf").read_bytes()


@pytest.mark.parametrize(("kind", "elements", "size"), [(9, 32, 36), (9, 32, 40), (42, 64, 18)])
def test_block_sizes_that_depend_on_the_release(kind, elements, size):
    data = noise(16 * size)
    Path("m.gguf").write_bytes(by_hand([], [entry(dims=(elements, 16), kind=kind)], data))
    assert payload(round_trip("m.gguf"), "w") == data


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_all_13_value_types(order):
    pop = round_trip(write_gguf("m.gguf", ARRAYS, add_metadata, endianess=order))
    assert attributes_of(pop)["gguf"] == {
        "general.architecture": "test",
        "tokenizer.ggml.tokens": None,
        "tokenizer.ggml.scores": None,
        **{kind.name: shown for kind, (_, shown) in VALUES.items()},
    }
    assert {name: payload(pop, name) for name in "ab"} == {
        n: a.tobytes() for n, a in ARRAYS.items()
    }


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_a_fresh_header_keeps_large_values_and_exact_types(order):
    pop = imported(write_gguf("m.gguf", ARRAYS, add_metadata, endianess=order))
    poppack("merge", pop, create("more.pop", [f32("c", 7)]), "-o", "both.pop")
    assert poppack("export", "both.pop", "-o", "both.gguf") == ""
    expected = write_gguf("expected.gguf", ARRAYS | {"c": np.array([7], "f4")}, add_metadata)
    assert Path("both.gguf").read_bytes() == expected.read_bytes()


def test_changed_metadata_wins_and_keeps_its_types():
    pop = imported(write_gguf("m.gguf", ARRAYS, add_metadata))
    values = attributes_of(pop)["gguf"]
    del values["BOOL"]
    values |= {"UINT8": 7, "INT8": 1000, "FLOAT32": 0.25, "new": [-1, 2], "map": {}}
    values["general.alignment"] = 256
    poppack(
        "merge", pop, create("new.pop", [], {"gguf": values}), "-o", pop, "--on-conflict", "last"
    )
    assert 'fit no GGUF type: "map"' in poppack("export", pop, "-o", "new.gguf")
    expected = gguf_fields("m.gguf") | {
        "UINT8": ([Type.UINT8], 7),
        "INT8": ([Type.UINT32], 1000),
        "FLOAT32": ([Type.FLOAT32], 0.25),
        "new": ([Type.ARRAY, Type.INT32], [-1, 2]),
        "general.alignment": ([Type.UINT32], 256),
    }
    del expected["BOOL"]
    assert gguf_fields("new.gguf") == expected
    assert described(gguf_tensors("new.gguf")) == described(ARRAYS)


def test_large_values_that_were_dropped_are_reported():
    pop = imported(write_gguf("m.gguf", ARRAYS, add_metadata))
    poppack("repack", pop, "-o", pop, "--drop-kind", "opaque")
    assert '"tokenizer.ggml.tokens"' in poppack("export", pop, "-o", "bare.gguf")


def test_large_values_come_from_the_import_that_wins():
    def part(name, word, tensor):
        tokens = [word] * 1000
        path = write_gguf(f"{name}.gguf", {tensor: ARRAYS["a"]}, lambda w: w.add_token_list(tokens))
        return Path(imported(path, out=f"{name}.pop")).read_bytes()

    Path("both.pop").write_bytes(part("first", "x", "w") + part("last", "y", "w"))
    for winner in ("first", "last"):
        assert "(replaced)" in poppack(
            "export", "both.pop", "-o", "m.gguf", "--on-conflict", winner
        )
        assert Path("m.gguf").read_bytes() == Path(f"{winner}.gguf").read_bytes()

    Path("both.pop").write_bytes(part("first", "x", "v") + part("last", "y", "w"))
    assert 'large GGUF values in opaque "gguf:v"' in poppack("export", "both.pop", "-o", "m.gguf")
    assert gguf_fields("m.gguf") == gguf_fields("last.gguf")


def test_big_endian_blocks():
    little = gguf.quantize(np.linspace(-1, 1, 64, dtype="f4").reshape(2, 32), Kind.Q8_0)
    big = little.copy()
    big[:, :2] = little[:, 1::-1]
    path = write_gguf("m.gguf", {"w": (big, Kind.Q8_0)}, endianess=gguf.GGUFEndian.BIG)
    assert payload(round_trip(path), "w") == little.tobytes()
    write_gguf(path, {"w": (np.zeros(20, "u1"), Kind.Q4_1)}, endianess=gguf.GGUFEndian.BIG)
    assert 'tensor "w": the file is big-endian' in refusal_of(path.read_bytes())


def test_odd_layouts_come_back():
    pairs = [pair(b"bytes", 8, text(b"\xff")), pair(b"none", 9, struct.pack("<IQ", 8, 0))]
    entries = [entry(b"late", offset=64), entry(b"empty", (0, 3), offset=64), entry(b"early")]
    data = noise(72)
    Path("m.gguf").write_bytes(by_hand(pairs, entries, data, version=2))
    pop = round_trip("m.gguf")
    assert attributes_of(pop)["gguf"] == {"bytes": {"$bytes": "ff"}, "none": []}
    assert (payload(pop, "early"), payload(pop, "late")) == (data[:8], data[64:])


def test_an_alignment_of_its_own():
    pop = round_trip(write_gguf("m.gguf", ARRAYS, lambda w: w.add_custom_alignment(512)))
    assert payload(pop, "b") == ARRAYS["b"].tobytes()


def test_a_vocabulary_with_no_tensors_and_no_padding():
    Path("m.gguf").write_bytes(by_hand([pair(b"k", 0, b"\7")], data=b"").rstrip(b"\0"))
    assert attributes_of(round_trip("m.gguf")) == {"gguf": {"k": {"$unsigned": 7}}}


def write_split():
    write_gguf("m.gguf", ARRAYS, add_metadata, split_max_tensors=1, small_first_shard=True)
    return [Path(f"m-0000{number}-of-00003.gguf") for number in (1, 2, 3)]


@pytest.mark.parametrize("given", [0, 2])
def test_any_part_brings_in_a_split_model(given):
    assert poppack("export", imported(write_split()[given]), "-o", "joined.gguf") == ""
    whole = write_gguf("whole.gguf", ARRAYS, add_metadata)
    assert Path("joined.gguf").read_bytes() == whole.read_bytes()


def test_parts_that_are_missing_or_misnamed():
    first, second, third = write_split()
    second.rename("renamed.gguf")
    assert f"part 2 of 3: {second}: cannot open" in refused("import", first, "m.pop")
    assert "NAME-00002-of-00003.gguf" in refused("import", "renamed.gguf", "m.pop")
    second.symlink_to("/bin/sh")
    assert "outside the folder" in refused("import", first, "m.pop")
    second.unlink()
    second.write_bytes(third.read_bytes())
    assert "does not say that it is part 2 of 3" in refused("import", first, "m.pop")


def test_cut_at_every_length():
    words = pair(b"k", 9, struct.pack("<IQ", 8, 1) + text(b"a"))
    check_every_cut(by_hand([words], [entry()], bytes(8)))


MALFORMED = {
    "version 1": by_hand(version=1),
    "too soon for 4611686018427387904 tensors": b"GGUF" + struct.pack("<IQQ", 3, 2**62, 0),
    "too soon for 4611686018427387904 metadata keys": b"GGUF" + struct.pack("<IQQ", 3, 0, 2**62),
    "too soon for 9223372036854775808 values": by_hand(
        [pair(b"k", 9, struct.pack("<IQ", 4, 2**63))]
    ),
    'key "k": truncated': by_hand([pair(b"k", 8, struct.pack("<Q", 2**64 - 1))]),
    "number 13, is unknown": by_hand([pair(b"k", 13, b"")]),
    "nested more than 16": by_hand([pair(b"k", 9, struct.pack("<IQ", 9, 1) * 100)]),
    'the key "k" twice': by_hand([pair(b"k", 0, b"1")] * 2),
    "claims 1000000 bytes": by_hand([struct.pack("<Q", 10**6)]),
    "general.alignment is 0": by_hand([pair(b"general.alignment", 4, bytes(4))]),
    "general.alignment is not a whole number": by_hand([pair(b"general.alignment", 8, text(b"8"))]),
    r'"\xff" is not UTF-8': by_hand([], [entry(b"\xff")]),
    'tensor "w": its type, number 31, is unknown or retired': by_hand([], [entry(kind=31)]),
    "not whole blocks of 32": by_hand([], [entry(dims=(16, 2), kind=8)]),
    "does not fit in 64 bits": by_hand([], [entry(dims=(2**40, 2**40))]),
    "65 dimensions": by_hand([], [entry(dims=[1] * 65)]),
    'tensor "w" is listed twice': by_hand([], [entry(), entry(offset=32)]),
    'tensor "v" overlaps tensor "w"': by_hand([], [entry(), entry(b"v")]),
    'tensor "w" needs 8 bytes': by_hand([], [entry(offset=2**64 - 32)]),
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_malformed(cause):
    assert cause in refusal_of(MALFORMED[cause])
