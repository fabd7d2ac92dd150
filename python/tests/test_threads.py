import io
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from python_support import fails

from poppack import Reader, Writer

MIB = 1 << 20


@pytest.fixture(autouse=True)
def heeding_ctrl_c():
    """A shell starts its background jobs with that signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def zeros():
    """A section of 2 GiB that takes little room, and long to load."""
    with Writer("m.pop", compress=True, level=1) as out, out.begin_opaque("a") as section:
        for _ in range(32):
            section.write(bytes(64 * MIB))
    return Reader("m.pop", threads=1).opaque("a")


@pytest.fixture
def no_switching():
    """Another thread then runs only while this one has let go of the GIL."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    yield
    sys.setswitchinterval(before)


def test_another_thread_runs_during_a_load_and_ctrl_c_stops_it(zeros, no_switching):
    out = np.zeros(zeros.size, np.uint8)
    out[[0, -1]] = 1

    def interrupt_once_begun():
        while out[0]:
            os.sched_yield()
            threading.Event().wait(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    watcher = threading.Thread(target=interrupt_once_begun)
    with pytest.raises(KeyboardInterrupt):
        watcher.start()
        zeros.read_into(out)
    watcher.join()
    assert out[-1] == 1


def test_ctrl_c_stops_a_save_and_commits_nothing():
    os.mkfifo("endless")

    def feed():
        with open("endless", "wb", buffering=0) as pipe, pytest.raises(BrokenPipeError):
            pipe.write(bytes(MIB))
            os.kill(os.getpid(), signal.SIGINT)
            while True:
                pipe.write(bytes(MIB))

    with ThreadPoolExecutor() as pool:
        with pytest.raises(KeyboardInterrupt), Writer("m.pop", compress=True) as out:
            fed = pool.submit(feed)
            out.add_opaque("a", next(os.scandir()))
        fed.result()
    assert os.listdir() == ["endless"]


@pytest.mark.parametrize("given_as", [bytes, io.BytesIO])
def test_threads_share_a_writer_and_a_reader(given_as):
    payloads = {str(i): os.urandom(MIB + i) for i in range(16)}
    file = io.BytesIO()
    with ThreadPoolExecutor(4) as pool:
        with Writer(file) as out:
            list(pool.map(out.add_opaque, payloads, map(given_as, payloads.values())))
        file.seek(0)
        reader = Reader(file)
        loaded = pool.map(lambda name: reader.opaque(name).load(), payloads)
        assert list(loaded) == list(payloads.values())


def test_a_writer_that_is_called_from_its_own_file_says_so():
    class Meddling(io.BytesIO):
        writer = None

        def write(self, data):
            return self.writer.close() if self.writer else super().write(data)

    file = Meddling()
    file.writer = Writer(file)
    with fails("INVALID_STATE", "another call"):
        file.writer.add_opaque("a", bytes(8 * MIB))
