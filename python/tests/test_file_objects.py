import gzip
import io
import os
import subprocess
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from python_support import fails

import poppack.numpy
from poppack import Reader, Writer

DATA = os.urandom(5_000_000)


def write_to(file):
    with Writer(file) as out:
        out.add_executable("net", DATA, hash=7)
        out.add_opaque("copied", io.BytesIO(DATA))


class Trickle(io.RawIOBase):
    """Moves a little at a time, as a socket or an unbuffered pipe may."""

    def __init__(self, data=b""):
        self.inner = io.BytesIO(data)
        self.seek, self.tell, self.seekable = self.inner.seek, self.inner.tell, lambda: True

    def write(self, data):
        return self.inner.write(data[:70_001])

    def read(self, size):
        return self.inner.read(min(size, 70_001))


def test_a_file_object_gets_the_same_bytes_as_a_path():
    write_to("m.pop")
    slow = Trickle()
    write_to(slow)
    assert slow.inner.getvalue() == Path("m.pop").read_bytes()
    assert Reader(Trickle(slow.inner.getvalue())).opaque("copied").load() == DATA


def test_a_file_object_is_read_from_its_position_and_stays_open():
    file = io.BytesIO()
    file.write(b"prefix")
    write_to(file)
    file.seek(6)
    assert poppack.check_file_for_valid_executable(file) == 7
    poppack.verify(file)
    with Reader(file, threads=4) as reader:
        assert reader.executable().load() == DATA
    assert not file.closed


def test_archives_and_pipes():
    with gzip.open("m.gz", "wb", compresslevel=1) as file:
        write_to(file)
    with zipfile.ZipFile("m.zip", "w") as archive, archive.open("m.pop", "w") as file:
        write_to(file)
    with gzip.open("m.gz") as file:
        assert Reader(file).executable().load() == DATA
    with zipfile.ZipFile("m.zip") as archive, archive.open("m.pop") as file:
        assert Reader(file).executable().load() == DATA
    with subprocess.Popen(["zcat", "m.gz"], stdout=subprocess.PIPE) as child:
        assert Reader(child.stdout).executable().load() == DATA


def test_a_file_objects_own_exception_reaches_the_caller():
    class Full(io.BytesIO):
        def write(self, data):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        write_to(Full())

    file = io.BytesIO()
    write_to(file)
    file.seek(0)
    section = Reader(file, threads=4).executable()
    file.truncate(2_000_000)
    with fails("TRUNCATED"):
        section.load()
    file.close()
    with pytest.raises(ValueError, match="closed"):
        section.load()


def test_text_mode_is_refused():
    with open("m.pop", "w+") as file:
        for use in (Writer, Reader):
            with pytest.raises(TypeError, match="binary mode"):
                use(file)


def test_a_file_object_is_read_forwards_on_the_calling_thread():
    class Watched(io.BytesIO):
        def read(self, size):
            reads.append((threading.get_ident(), self.tell()))
            return super().read(size)

    reads = []
    reader = Reader(Watched(poppack.numpy.save({n: np.ones(1 << 20) for n in "abcd"})))
    reads.clear()
    reader.load(reader.sections())
    assert reads == sorted(reads)
    assert {thread for thread, _ in reads} == {threading.get_ident()}


def test_an_open_file_is_read_without_the_position_that_a_fork_shares():
    with open("m.pop", "w+b") as file:
        write_to(file)
        file.seek(0)
        section = Reader(file).executable()
        os.lseek(file.fileno(), 5, os.SEEK_SET)
        assert section.load() == DATA
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 5
    with pytest.raises(ValueError, match="closed"):
        section.load()


def test_the_mmap_backend_reads_a_file_object():
    file = io.BytesIO(poppack.numpy.save({"a": np.ones(1 << 20)}))
    assert poppack.numpy.load_file(file, backend="mmap")["a"].sum() == 1 << 20


def test_a_pause_in_a_pipe_is_not_taken_for_its_end():
    out, into = os.pipe2(os.O_NONBLOCK)
    with open(out, "rb") as pipe, open(into, "wb", buffering=0) as feeder:
        feeder.write(b"the first half")
        with pytest.raises(BlockingIOError), Writer("m.pop") as writer:
            writer.add_opaque("a", pipe)
    assert os.listdir() == []


def test_a_section_serves_as_a_file_for_text_and_archives():
    with Writer("m.pop") as out:
        with io.TextIOWrapper(out.begin_opaque("text"), "utf-8") as text:
            text.write("é")
        with out.begin_opaque("arrays") as section:
            np.savez(section, a=np.arange(3))
    assert Reader("m.pop").opaque("text").load() == "é".encode()
    assert np.load(Reader("m.pop").opaque("arrays").open())["a"].tolist() == [0, 1, 2]
