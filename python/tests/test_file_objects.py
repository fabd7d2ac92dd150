import gzip
import io
import os
import subprocess
import zipfile
from pathlib import Path

import pytest
from python_support import fails

import poppack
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
