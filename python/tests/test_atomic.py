import io
import os
from pathlib import Path

import numpy as np
import pytest
from python_support import fails

import poppack.numpy
from poppack import Reader, Writer

# Large enough for the "mmap" backend to map it.
OLD = {"a": np.arange(1 << 20, dtype=np.float32)}


def with_writer(file, **options):
    with Writer(file, **options) as out:
        out.add_opaque("a", b"new")


def with_numpy(file, **options):
    poppack.numpy.save_file({"a": np.ones(3)}, file, **options)


def with_torch(file, **options):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    from poppack.torch import save_file

    save_file({"a": torch.ones(3)}, file, **options)


def with_torch_model(file, **options):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    from poppack.torch import save_model

    save_model(torch.nn.LayerNorm(3), file, **options)


@pytest.fixture(params=[with_writer, with_numpy, with_torch, with_torch_model])
def save(request):
    return request.param


@pytest.fixture
def path():
    poppack.numpy.save_file(OLD, "m.pop")
    return Path("m.pop")


def test_a_save_replaces_the_file_by_default(save, path):
    inode = path.stat().st_ino
    mapped = poppack.numpy.load_file(path, backend="mmap")["a"]
    save(path)
    assert path.stat().st_ino != inode
    assert np.array_equal(mapped, OLD["a"])


def test_a_save_in_place_keeps_the_inode_and_writes_the_same_bytes(save, path):
    inode = path.stat().st_ino
    save(path, atomic=False)
    assert path.stat().st_ino == inode
    assert os.listdir() == [path.name]
    save("atomic.pop")
    assert path.read_bytes() == Path("atomic.pop").read_bytes()


def test_a_save_in_place_makes_a_new_file(save):
    save("new.pop", atomic=False)
    poppack.verify("new.pop")


def test_a_save_in_place_is_refused_while_an_array_is_mapped(save, path):
    before = path.read_bytes()
    mapped = poppack.numpy.load_file(path, backend="mmap")["a"]
    with fails("INVALID_STATE", "this process is reading"):
        save(path, atomic=False)
    assert path.read_bytes() == before
    assert np.array_equal(mapped, OLD["a"])
    del mapped
    save(path, atomic=False)
    assert path.read_bytes() != before


def test_a_save_in_place_is_refused_while_a_reader_is_open(path):
    with Reader(path) as reader:
        with fails("INVALID_STATE", "this process is reading"):
            with_writer(path, atomic=False)
        assert np.array_equal(reader.tensor("a").numpy(), OLD["a"])
    with_writer(path, atomic=False)


def test_the_option_has_no_effect_on_a_file_object(save):
    first, second = io.BytesIO(), io.BytesIO()
    save(first)
    save(second, atomic=False)
    assert first.getvalue() == second.getvalue()


def test_the_option_has_no_effect_on_an_append(path):
    with Reader(path), Writer.append(path, atomic=False) as out:
        out.add_opaque("b", b"more")
    assert [section.name for section in Reader(path).sections()] == ["a", "b"]
