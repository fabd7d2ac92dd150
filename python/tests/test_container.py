import io
import json
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from python_support import damage, fails

import poppack
from poppack import Anchor, Float32, Reader, Target, TensorInfo, Unsigned, Writer

HASH = 0xFEDC_BA98_7654_3210_0123_4567_89AB_CDEF


@pytest.mark.parametrize("compress", [False, True])
def test_every_kind_of_section_comes_back(compress):
    pair = TensorInfo("f32", [2])
    metadata = poppack.Metadata(
        anchors=[
            Anchor("x", pair, "input", handle="h0", programs=[1]),
            Anchor("w", pair, "input", per_replica=True),
            Anchor("seed", TensorInfo("mine.q", [8], (8, 3)), "input"),
            Anchor("y", pair, "output"),
        ],
        flow=poppack.ProgramFlow(load=[0], main=[1], save=[2], names={1: "step"}),
        replication_factor=2,
        device_count=4,
        process_count=3,
        training=True,
        iterations=5,
        seed_handle="h9",
        engine_options=[("k", "1"), ("k", "2")],
        device_options=[("a", "b")],
    )
    rows = np.arange(6, dtype=np.float32).reshape(3, 2)
    with Writer("m.pop", compress=compress, attributes={"by": "test"}) as out:
        out.add_executable("net", b"code", format="elf", hash=HASH)
        out.add_metadata(metadata, program="net", hash=HASH)
        with out.begin_opaque("state", program="net") as section:
            pickle.dump({"step": 7}, section)
        out.add_alias("tied", out.add_tensor("w", rows[:2], replica_groups=2), replica_groups=2)
        out.add_feed("x", rows)

    assert poppack.check_file_for_valid_executable("m.pop") == HASH
    with Reader("m.pop") as reader:
        assert reader.attributes == {"by": "test"}
        assert reader.read_executable_hash() == HASH
        assert reader.sections("metadata")[0].metadata == metadata
        assert reader.tensor("tied").tied_to == reader.tensor("w")
        assert reader.find("opaque", "absent") is None
        model = poppack.Model(reader)
    with fails("INVALID_STATE", "closed"):
        reader.sections()

    assert (model.name, model.hash, model.metadata) == ("net", HASH, metadata)
    assert (model.executable.load(), model.executable.format) == (b"code", "elf")
    assert pickle.load(model.opaques["state"].open()) == {"step": 7}
    assert model.tensors["w"].numpy().tolist() == rows[:2].tolist()
    assert model.feeds["x"].numpy().tolist() == rows.tolist()
    assert [item.tolist() for item in model.feeds["x"].items()] == rows.tolist()
    assert [anchor.name for anchor in model.file_inputs] == ["x", "w"]
    assert model.user_inputs + model.outputs == metadata.anchors[2:]


def test_the_tools_come_with_the_package_and_agree_with_it():
    Path("code").write_bytes(b"abc")
    subprocess.run(
        ["poppack", "create", "m.pop", "--executable", "net=code", "--hash", "5eed"], check=True
    )
    listed = json.loads(subprocess.check_output(["popinspect", "--json", "m.pop"]))["sections"]
    assert poppack.check_file_for_valid_executable("m.pop") == 0x5EED
    assert Reader("m.pop").executable().digest == int(listed[0]["digest"], 16)
    assert poppack.__version__ in subprocess.check_output(["popcache", "--version"], text=True)


def test_attributes_keep_their_types():
    plain = [None, True, -(2**63), -0.0, "é\0", b"\xff", {"a": [[]]}]
    with Writer("m.pop") as out:
        out.add_opaque(
            "a", b"", attributes={"v": [*plain, 2**64 - 1, Unsigned(1), Float32(0.5), np.int8(3)]}
        )
    found = Reader("m.pop").opaque("a").attributes["v"]
    assert repr(found) == repr([*plain, 2**64 - 1, 1, 0.5, 3])
    assert [type(value) for value in found[-4:]] == [Unsigned, Unsigned, Float32, int]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"attributes": {"v": 2**64}}, "64 bits"),
        ({"attributes": {1: 2}}, "name"),
        ({"attributes": {"v": {1, 2}}}, "set"),
        ({"attributes": {"v": np.zeros(2)}}, "ndarray"),
        ({"attributes": {"v": "\udc80"}}, "attribute"),
        ({"hash": -1}, "hash"),
        ({"hash": 2**128}, "hash"),
        ({"target": "sm_90"}, "target"),
        ({"program": 3}, "program"),
        ({"progam": "net"}, "progam"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(fields, words):
    with Writer("m.pop") as out:
        with pytest.raises(TypeError, match=words):
            out.add_opaque("a", b"bad", **fields)
        out.add_opaque("a", b"good")
    assert Reader("m.pop").opaque("a").load() == b"good"


def test_an_attribute_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with fails("LIMIT_EXCEEDED"):
        Writer("m.pop", attributes={"v": loop})


def test_variants_appends_and_conflicts():
    fp8 = Target({"arch": "sm_90"}, {"fp8"})
    with Writer("m.pop") as out:
        out.add_executable("net", b"plain", target={"arch": "sm_90"}, hash="5eed")
        out.add_opaque("step", b"1")
    with Writer.append("m.pop") as out:
        out.add_executable("net", b"fp8", target=fp8, hash="5eed")
    with Writer("later.pop") as out:
        out.add_opaque("step", b"2")

    reader = Reader(["m.pop", Path("later.pop")])
    assert reader.executable(device={"arch": "sm_90"}).load() == b"plain"
    assert reader.executable(device=fp8).target == fp8
    with fails("NOT_FOUND", "sm_80"):
        reader.executable(device={"arch": "sm_80"})
    with fails("CONFLICT"):
        reader.opaque("step")
    assert Reader(["m.pop", "later.pop"], on_conflict="last").opaque("step").load() == b"2"


def test_a_readers_program_is_the_default_of_its_look_ups():
    with Writer("m.pop") as out:
        for number, name in enumerate("ab"):
            out.add_executable(name, name.encode(), hash=number)
            out.add_metadata(poppack.Metadata(), program=name)
            out.add_opaque("notes", name.encode(), program=name)
    reader = Reader("m.pop", program="b")
    assert reader.executable().load() == reader.opaque("notes").load() == b"b"
    assert reader.opaque("notes", program="a").load() == b"a"
    assert reader.read_executable_hash() == poppack.Model(reader).hash == 1


def test_every_way_of_reading_gives_the_bytes_or_finds_damage():
    data = os.urandom(3_000_000)
    Path("data").write_bytes(data)
    with Writer("m.pop") as out:
        out.add_opaque("a", Path("data"))

    def tail_through_file(section):
        with section.open() as file:
            file.seek(-5, os.SEEK_END)
            return data[:-5] + file.read()

    def into(section):
        out = bytearray(len(data) - 1)
        section.read_into(out, 1)
        return data[:1] + out

    ways = [poppack.Section.load, poppack.Section.view, tail_through_file, into]
    ways.append(lambda section: Reader("m.pop").load([section])[0])
    for way in ways:
        assert way(Reader("m.pop").opaque("a")) == data
    assert Reader("m.pop").opaque("a").view().readonly
    poppack.verify("m.pop")

    damage("m.pop", data[-20:])
    for way in [*ways, lambda section: poppack.verify("m.pop")]:
        with fails("CORRUPT", "checksum"):
            way(Reader("m.pop").opaque("a"))


def test_a_copy_on_write_view_is_mapped_and_changes_nothing_else():
    with Writer("m.pop") as out:
        out.add_opaque("plain", b"abc")
        out.add_opaque("empty", b"")
        out.add_opaque("small", bytes(4096), compress=True)
    plain, empty, small = Reader("m.pop").sections()
    mine = plain.view_copy_on_write()
    assert str(Path("m.pop").absolute()) in Path("/proc/self/maps").read_text()
    mine[0] = ord("x")
    assert mine == b"xbc" and plain.view_copy_on_write() == plain.load() == b"abc"
    assert empty.view_copy_on_write() == b""
    with fails("UNSUPPORTED"):
        small.view_copy_on_write()


def test_an_exception_inside_with_commits_nothing():
    Path("m.pop").write_bytes(b"old")
    with pytest.raises(KeyError), Writer("m.pop") as out:
        out.add_opaque("a", b"new")
        raise KeyError
    with fails("INVALID_STATE"):
        out.close()
    assert Path("m.pop").read_bytes() == b"old"
    assert os.listdir() == ["m.pop"]


def test_half_a_section_is_never_committed():
    out = Writer("m.pop")
    with pytest.raises(KeyError), out.begin_opaque("a") as section:
        section.write(b"half")
        raise KeyError
    with fails("INVALID_STATE", "commits nothing"):
        out.close()
    assert os.listdir() == []


def test_a_closed_section_takes_no_more():
    with Writer("m.pop") as out:
        first = out.begin_opaque("a")
        first.close()
        with out.begin_opaque("b"), fails("INVALID_STATE", "has ended"):
            first.write(b"late")


@pytest.mark.parametrize("then", [Writer.close, lambda out: out.add_opaque("b", b"")])
def test_a_section_that_was_not_closed_fails_the_writer(then):
    with fails("INVALID_STATE", '"a": it was not closed'), Writer("m.pop") as out:
        out.begin_opaque("a").write(b"the first half")
        then(out)
    assert os.listdir() == []


def test_a_payload_must_be_plain_bytes():
    with Writer("m.pop") as out:
        with pytest.raises(TypeError, match="Path"):
            out.add_opaque("a", "text or path")
        with pytest.raises(TypeError, match="binary"):
            out.add_opaque("a", io.StringIO())
        with pytest.raises(ValueError, match="contiguous"):
            out.add_opaque("a", np.zeros((2, 2)).T)


def test_errors_are_also_pythons_own_and_survive_pickling():
    with pytest.raises(FileNotFoundError, match="absent") as caught:
        Reader("absent.pop")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, poppack.Error) and isinstance(copy, FileNotFoundError)
    assert (copy.code, copy.errno, str(copy)) == (poppack.ErrorCode.IO, 2, str(caught.value))
    assert poppack.check_file_for_valid_executable("absent.pop") is None
    with fails("NOT_POPPACK"):
        Reader(b"PK\3\4" + bytes(5000))


def test_the_error_codes_are_those_of_the_header():
    header = (Path(__file__).parents[2] / "include/poppack/error.hpp").read_text()
    codes = header.split("enum class ErrorCode {")[1].split("};")[0].strip().splitlines()
    assert [line.split(",")[0].strip() for line in codes] == [
        f"{code.name.title().replace('_', '')} = {code.value}" for code in poppack.ErrorCode
    ]


def test_a_path_need_not_be_utf8():
    name = os.fsdecode(b"caf\xe9.pop")
    with pytest.raises(FileNotFoundError, match="caf"):
        Reader(name)
    with Writer(name) as out:
        out.add_opaque("a", b"x")
    assert os.listdir(b".") == [b"caf\xe9.pop"]
    with open(name, "rb") as file:
        assert Reader(file).opaque("a").load() == b"x"


def test_a_pickle_does_not_open_another_version_of_its_file():
    def save(value):
        with Writer("m.pop") as out:
            out.add_tensor("w", np.full(3, value))

    save(1)
    pickles = [pickle.dumps(one) for one in (Reader("m.pop"), poppack.safe_open("m.pop", "numpy"))]
    save(1)
    assert pickle.loads(pickles[1]).get_tensor("w")[0] == 1
    save(2)
    for one in pickles:
        with fails("MISMATCH", "has changed"):
            pickle.loads(one)
