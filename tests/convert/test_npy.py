import ast
import io
import struct
from pathlib import Path

import numpy as np
import pytest
from convert_support import (
    check_every_cut,
    described,
    imported,
    payload,
    poppack,
    random_array,
    refusal_of,
    refused,
    round_trip,
    tensors_of,
)
from numpy.lib import format as npy_format

STANDARD = {
    "?": "bool",
    **{f"{kind}{n}": f"{kind}{8 * n}" for kind in "iu" for n in (1, 2, 4, 8)},
    **{f"f{n}": f"f{8 * n}" for n in (2, 4, 8)},
    "c8": "c64",
    "c16": "c128",
}
RECORD = [("a", ">i4"), ("b", [("x", ">f8", (2,)), ("y", "u1"), ("z", "<i2")], (3,)), ("c", ">U2")]


def saved(array, version=None):
    out = io.BytesIO()
    npy_format.write_array(out, array, version)
    return out.getvalue()


def by_hand(header, data=b"", version=b"\1\0"):
    return b"\x93NUMPY" + version + struct.pack("<H", len(header)) + header.encode("latin1") + data


def fields(descr="'<i2'", order="False", shape="(1,)"):
    return f"{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}"


def little_endian(array):
    """Moves bytes only, so that NaNs and the padding of long doubles stay as they are."""
    if array.dtype.names is None:
        swapped = array.byteswap() if array.dtype.byteorder == ">" else array
        return swapped.view(array.dtype.newbyteorder("<"))
    result = np.zeros(array.shape, array.dtype.newbyteorder("<"))
    for name in array.dtype.names:
        result[name] = little_endian(array[name])
    return result


def check(array, version=None):
    Path("w.npy").write_bytes(saved(array, version))
    pop = round_trip("w.npy")
    same = payload(pop, "w") == little_endian(array).tobytes("C")
    assert same
    tensor = tensors_of(pop)["w"]
    assert tensor["shape"] == list(array.shape)
    return tensor


def check_fresh_header(array):
    poppack("repack", "imported.pop", "-o", "bare.pop", "--drop-kind", "opaque")
    assert poppack("export", "bare.pop", "-o", "fresh.npy") == ""
    fresh = np.load("fresh.npy", max_header_size=10**6)
    assert described({"w": fresh}) == described({"w": little_endian(array)})


@pytest.mark.parametrize("code", STANDARD)
def test_numbers_become_row_major_and_little_endian(code):
    array = np.asfortranarray(random_array(">" + code, (2, 3, 4)))
    assert check(array)["type"] == STANDARD[code]
    check_fresh_header(array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions(version):
    array = random_array([("é", "<f4")], (3,))
    assert check(array, version)["attributes"] == {"numpy.dtype": "[('é', '<f4')]"}
    check_fresh_header(array)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1, 5, 1, 2), (2,) * 12])
def test_shapes(shape):
    array = np.array(random_array(">i2", shape), order="F")
    check(array)
    check_fresh_header(array)


@pytest.mark.parametrize(
    "dtype",
    [
        ">U3",
        "S5",
        "V7",
        ">M8[ns]",
        "<m8[25us]",
        ">g",
        ">G",
        RECORD,
        [(("title", "it's \"\\"), ">i2"), ("empty", ">f4", (0,))],
        [(f"column {i}", ">u2") for i in range(3500)],
    ],
    ids=lambda dtype: str(dtype)[:12],
)
def test_other_dtypes_are_opaque_items_that_say_what_they_are(dtype):
    array = np.asfortranarray(random_array(dtype, (2, 3)))
    tensor = check(array, (2, 0))
    assert (tensor["type"], tensor["block_bytes"]) == ("opaque", array.itemsize)
    stated = npy_format.descr_to_dtype(ast.literal_eval(tensor["attributes"]["numpy.dtype"]))
    assert stated == array.dtype.newbyteorder("<")
    check_fresh_header(array)


def test_records_with_padding():
    array = np.zeros(2, np.dtype([("a", "u1"), ("b", ">i8")], align=True))
    array["b"] = [1, 2]
    np.save("w.npy", array)
    assert payload(round_trip("w.npy"), "w") == struct.pack("<4q", 0, 1, 0, 2)


@pytest.mark.parametrize(
    ("dtype", "shape"), [(">f4", (2100, 2051)), ("<u8", (41, 3, 1400, 7)), ("S3", (2, 900_001))]
)
def test_fortran_arrays_of_many_tiles(dtype, shape):
    check(np.asfortranarray(random_array(dtype, shape)))


def test_words_that_straddle_the_pieces_of_a_copy():
    check(random_array([("a", "u1"), ("b", ">u8", (600_000,))], (2,)))


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }\n",
        '{"shape":(1,2,),"descr":"<i2","fortran_order":False}',
        fields("'i2'", shape="(1, 2)"),
        fields("u'=h'", shape="(1, 2)"),
    ],
)
def test_headers_as_other_writers_make_them(header):
    Path("w.npy").write_bytes(by_hand(header, b"abcd"))
    tensor = tensors_of(round_trip("w.npy"))["w"]
    assert (tensor["type"], tensor["shape"]) == ("i16", [1, 2])


def test_a_second_array_in_the_file_is_kept_and_reported():
    second = saved(np.ones(3))
    Path("w.npy").write_bytes(saved(np.zeros(2)) + second)
    assert f"last {len(second)} bytes are in no tensor" in poppack("import", "w.npy", "-o", "w.pop")
    assert poppack("export", "w.pop", "-o", "back.npy") == ""
    assert Path("back.npy").read_bytes() == Path("w.npy").read_bytes()
    assert f"imported file: {len(second)} in opaque" in poppack("export", "w.pop", "-o", "w.npz")


def test_merged_arrays_each_come_back():
    np.save("a.npy", np.asfortranarray(random_array(">f4", (2, 3))))
    np.save("other.npy", random_array("<f4", (2, 3)))
    parts = imported("a.npy", out="a.pop"), imported("other.npy", "--name", "b", out="b.pop")
    poppack("merge", *parts, "-o", "both.pop")
    for name, original in [("a", "a.npy"), ("b", "other.npy")]:
        assert poppack("export", "both.pop", "--tensor", name, "-o", "back.npy") == ""
        assert Path("back.npy").read_bytes() == Path(original).read_bytes()


@pytest.mark.parametrize("dtype", [object, [("a", "i4"), ("b", object)]])
def test_object_arrays_are_refused_by_name(dtype):
    assert "object array, and so a pickle" in refusal_of(saved(np.zeros(2, dtype)))


def test_fortran_items_past_the_limit():
    npy_format.open_memmap("w.npy", "w+", "V15000001", (2, 2), fortran_order=True)
    assert "w.npy: an array in Fortran order has items" in refused("import", "w.npy", "w.pop")


def test_cut_at_every_length():
    check_every_cut(saved(np.ones(3, "f4")))


MALFORMED = {
    "version 4.0": by_hand(fields(), version=b"\4\0"),
    "over the limit of 4194304": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "not UTF-8": b"\x93NUMPY\3\0\1\0\0\0\xff",
    "no 'shape'": by_hand("{'descr': '<i2', 'fortran_order': False}"),
    "keys besides": by_hand(fields()[:-1] + ", 'x': 1}"),
    "neither True nor False": by_hand(fields(order="0")),
    'expected a value at "-1': by_hand(fields(shape="(-1,)")),
    'expected a value at "open': by_hand(fields("open('x')")),
    "expected a string that ends": by_hand("{'descr\\"),
    "expected nothing more": by_hand(fields() + "x"),
    "nested more than 64": by_hand("[" * 1000),
    "not made of 64-bit numbers": by_hand(fields(shape=f"({2**64},)")),
    "does not fit in 64 bits": by_hand(fields(shape=f"({2**63},)")),
    'dtype "<i3" is unknown': by_hand(fields("'<i3'")),
    'dtype "" is unknown': by_hand(fields("''")),
    "items of no bytes": by_hand(fields("'>U0'")),
    "items of more than": by_hand(fields(f"[('a', '<f8', ({2**30},))]")),
    "not a name, a dtype": by_hand(fields("[('a',)]")),
    "is not a dtype": by_hand(fields("7")),
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_malformed(cause):
    assert cause in refusal_of(MALFORMED[cause])
