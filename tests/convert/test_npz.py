import io
import zipfile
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
    run,
    tensors_of,
)

ARRAYS = {
    "ints": np.arange(5),
    "layer/é": random_array("f2", (2, 3)),
    "scalar": np.array(1.5),
    "empty": np.zeros((0, 2)),
    "text": np.array(["a", "bc"]),
    "records": random_array([("a", "<i4"), ("b", "S3")], (2,)),
    "chunks": np.arange(2_200_000, dtype="u4") // 1000,
}


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def zipped(*members, method=zipfile.ZIP_STORED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_values_come_back(save, zip64, monkeypatch):
    with monkeypatch.context() as patch:
        if zip64:
            patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        save("m.npz", **ARRAYS)
    assert (b"PK\6\6" in Path("m.npz").read_bytes()[-100:]) == zip64
    assert poppack("export", imported("m.npz", "--compress"), "-o", "back.npz") == ""
    with np.load("back.npz") as back:
        assert list(back) == list(ARRAYS)
        assert described(back) == described(ARRAYS)


def test_deflated_fortran_big_endian_members():
    array = np.asfortranarray(random_array(">i4", (30, 4, 5)))
    np.savez_compressed("m.npz", array)
    assert payload(imported("m.npz"), "arr_0") == array.astype("<i4").tobytes("C")


def test_no_arrays():
    np.savez("m.npz")
    poppack("export", imported("m.npz"), "-o", "back.npz")
    assert Path("back.npz").read_bytes() == Path("m.npz").read_bytes()


def test_an_export_has_no_date():
    np.savez("m.npz", a=np.ones(1))
    poppack("export", imported("m.npz"), "-o", "back.npz")
    with zipfile.ZipFile("back.npz") as archive:
        assert archive.getinfo("a.npy").date_time == (1980, 1, 1, 0, 0, 0)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_archives_made_by_hand():
    members = [
        ("a.npy", npy(np.zeros(1))),
        ("a.npy", npy(np.ones(1))),
        ("b", npy(np.ones(1)) + b"x"),
    ]
    members += [("dir/", b""), ("notes.txt", b"hello"), ("__MACOSX/._a.npy", b"\0\5\26\7")]
    Path("m.npz").write_bytes(zipped(*members))
    notes = poppack("import", "m.npz", "-o", "m.pop")
    assert 'namesake replaces: "a.npy"' in notes and "1 bytes after its array" in notes
    assert list(tensors_of("m.pop")) == ["a", "b"]
    assert payload("m.pop", "a") == np.ones(1).tobytes()
    assert run("popinspect", "extract", "m.pop", "notes.txt", "-o", "-").stdout == b"hello"


def test_cut_at_every_length():
    check_every_cut(zipped(("a.npy", npy(np.ones(1))), method=zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_changed_byte_is_found(method):
    content = bytearray(zipped(("a.npy", npy(random_array("u1", (99_000,)))), method=method))
    content[50_000] ^= 1
    assert 'member "a.npy": the zip archive is damaged' in refusal_of(content)


def encrypted(content):
    flags = content.index(b"PK\1\2") + 8
    return content[:flags] + b"\1" + content[flags + 1 :]


MALFORMED = {
    'member "a.npy": it is an object array': zipped(("a.npy", npy(np.zeros(1, object)))),
    'member "a.npy": truncated': zipped(("a.npy", npy(np.ones(4))[:-1])),
    'member "a.npy": it is not a .npy file': zipped(("a.npy", b"something else")),
    "encrypted": encrypted(zipped(("a.npy", npy(np.ones(1))))),
    "PyTorch checkpoint": zipped(("model/data.pkl", b"\x80\2")),
    "has no .npy array": zipped(("word/document.xml", b"<w/>")),
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_malformed(cause):
    assert cause in refusal_of(MALFORMED[cause])
