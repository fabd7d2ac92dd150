"""repack and merge."""

import os

import numpy as np
import pytest
from python_support import fails

import poppack
from poppack.numpy import load_file, save_file

ZEROS = bytes(1 << 16)
BOTH = pytest.mark.parametrize("rewrite", [poppack.repack, poppack.merge])


def sections(file):
    return [
        (one.name, one.target.properties.get("arch")) for one in poppack.Reader(file).sections()
    ]


@BOTH
def test_each_section_keeps_its_compression_unless_told(rewrite):
    def compressed(**options):
        rewrite("in.pop", "out.pop", **options)
        return [one.stored_size < one.size for one in poppack.Reader("out.pop").sections()]

    with poppack.Writer("in.pop") as out:
        out.add_opaque("small", ZEROS, compress=True)
        out.add_opaque("plain", ZEROS + b"!")
    assert compressed() == [True, False]
    assert compressed(compress=True) == [True, True]
    assert compressed(compress=False) == [False, False]


@BOTH
def test_devices_and_a_filter_choose_the_sections(rewrite):
    with poppack.Writer("in.pop") as out:
        for arch in "sm_80", "sm_86", "sm_90":
            out.add_executable("k", arch.encode(), target={"arch": arch})
        out.add_opaque("notes", b"notes")
    rewrite("in.pop", "out.pop", devices=["sm_89", {"arch": "sm_90"}])
    assert sections("out.pop") == [("k", "sm_86"), ("k", "sm_90"), ("notes", None)]
    rewrite("in.pop", "out.pop", devices="sm_80", keep=lambda one: one.kind != "opaque")
    assert sections("out.pop") == [("k", "sm_80")]
    with fails("NOT_FOUND"):
        rewrite("in.pop", "out.pop", devices=["sm_75"])
    with pytest.raises(ZeroDivisionError):
        rewrite("in.pop", "out.pop", keep=lambda _: 1 / 0)
    assert sections("out.pop") == [("k", "sm_80")]


@BOTH
def test_a_program_keeps_its_parts(rewrite):
    def is_whole(section):
        return section.part_of is None

    with poppack.Writer("in.pop") as out:
        out.add_executable("net", b"host")
        out.add_executable("kernels", b"device", part_of="net")
        out.add_executable("other", b"other")
        out.add_opaque("shared", b"shared")
    rewrite("in.pop", "out.pop", program="net")
    assert [name for name, _ in sections("out.pop")] == ["net", "net/kernels", "shared"]
    with fails("NOT_FOUND", "absent"):
        rewrite("in.pop", "out.pop", program="absent")
    with fails("NOT_FOUND"):
        rewrite("in.pop", "out.pop", keep=is_whole)
    rewrite("in.pop", "out.pop", keep=is_whole, allow_split_programs=True)
    assert [name for name, _ in sections("out.pop")] == ["net", "other", "shared"]


def test_merge_joins_files_and_may_replace_one():
    save_file({"a": np.zeros(2), "b": np.zeros(3)}, "model.pop")
    save_file({"b": np.ones(3)}, "update.pop")
    with fails("CONFLICT"):
        poppack.merge(["model.pop", "update.pop"], "model.pop")
    poppack.merge(["model.pop", "update.pop"], "model.pop", on_conflict="last")
    assert {name: one.sum() for name, one in load_file("model.pop").items()} == {"a": 0, "b": 3}


def test_repack_keeps_a_signature():
    poppack.generate_key("key")
    save_file({"w": np.zeros(1 << 16)}, "in.pop", private_key="key")
    poppack.repack("in.pop", "out.pop", compress=True)
    assert os.path.getsize("out.pop") < os.path.getsize("in.pop") // 10
    assert poppack.verify("out.pop", trusted_keys="key.pub") == poppack.key_id("key.pub")
