"""Non-blocking standard streams are waited for, and no byte is lost or repeated."""

import contextlib
import errno
import gzip
import io
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from poppack import Reader, Writer

DATA = os.urandom(1_500_000)
PAUSE = 0.15
RAW_AND_BUFFERED = pytest.mark.parametrize("buffering", [0, 4096, 4 << 20])


def write_to(file):
    with Writer(file) as out:
        out.add_opaque("a", DATA)


@pytest.fixture(scope="module")
def whole():
    file = io.BytesIO()
    write_to(file)
    return file.getvalue()


@pytest.fixture(params=["pipe", "socket"])
def open_ends(request):
    """A function that opens a non-blocking descriptor 0 in `mode`, and the blocking other end."""

    def open_both(mode, buffering):
        if request.param == "pipe":
            near, far = os.pipe()[:: 1 if mode == "rb" else -1]
        else:
            near, far = (end.detach() for end in socket.socketpair())
        os.set_blocking(near, False)
        os.dup2(near, 0)
        os.close(near)
        return open(0, mode, buffering), open(far, "wb" if mode == "rb" else "rb")

    standard_input = os.dup(0)
    yield open_both
    os.dup2(standard_input, 0)
    os.close(standard_input)


def send_slowly(file, data):
    with file:
        for part in (data[:1000], data[1000:]):
            time.sleep(PAUSE)
            file.write(part)
            file.flush()


def receive_late(file):
    with file:
        time.sleep(PAUSE)
        return file.read()


@RAW_AND_BUFFERED
def test_a_reader_waits_for_bytes(open_ends, buffering, whole):
    file, other_end = open_ends("rb", buffering)
    with ThreadPoolExecutor() as pool, file:
        pool.submit(send_slowly, other_end, whole)
        assert Reader(file).opaque("a").load() == DATA


@RAW_AND_BUFFERED
def test_a_payload_is_waited_for(open_ends, buffering):
    file, other_end = open_ends("rb", buffering)
    with ThreadPoolExecutor() as pool, file, Writer("m.pop") as out:
        pool.submit(send_slowly, other_end, DATA)
        out.add_opaque("a", file)
    assert Reader("m.pop").opaque("a").load() == DATA


# The largest buffer takes the whole file, so that only the flush has to wait.
@RAW_AND_BUFFERED
def test_a_writer_waits_for_room(open_ends, buffering, whole):
    file, other_end = open_ends("wb", buffering)
    with ThreadPoolExecutor() as pool, file:
        received = pool.submit(receive_late, other_end)
        write_to(file)
    assert received.result() == whole


def test_a_writer_stops_waiting_when_the_other_end_is_closed(open_ends):
    file, other_end = open_ends("wb", 0)
    with ThreadPoolExecutor() as pool, file, pytest.raises(ConnectionError):
        pool.submit(lambda: (time.sleep(PAUSE), other_end.close()))
        write_to(file)


def test_standard_input_and_output():
    program = """
import os, sys, poppack
os.set_blocking(0, False)
os.set_blocking(1, False)
print(file=sys.stderr, flush=True)
with poppack.Writer(sys.stdout.buffer) as out:
    out.add_opaque("a", sys.stdin.buffer)
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as child:
        child.stderr.readline()
        time.sleep(PAUSE)
        output, errors = child.communicate(DATA, timeout=60)
    assert (child.returncode, errors) == (0, b"")
    assert Reader(output).opaque("a").load() == DATA


@pytest.mark.parametrize("mode", ["rb", "wb"])
def test_a_signal_handler_can_stop_the_wait(open_ends, mode):
    file, other_end = open_ends(mode, 0)
    before = signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
    try:
        with file, other_end, pytest.raises(ZeroDivisionError):
            signal.setitimer(signal.ITIMER_REAL, PAUSE)
            (Reader if mode == "rb" else write_to)(file)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


class NeverReady(io.RawIOBase):
    def read(self, size):
        return None

    def write(self, data):
        return None


class AlwaysRaises(io.RawIOBase):
    def read(self, size):
        raise BlockingIOError(errno.EAGAIN, "not now")

    write = read


@pytest.mark.parametrize("file_class", [NeverReady, AlwaysRaises])
@pytest.mark.parametrize("use", [Reader, write_to])
def test_a_file_without_a_descriptor_is_not_waited_for(use, file_class):
    with pytest.raises(BlockingIOError):
        use(file_class())


def test_a_wrapper_that_cannot_resume_is_not_retried(open_ends):
    file, other_end = open_ends("wb", 4096)
    wrapper = gzip.GzipFile(fileobj=file, mode="wb")
    with other_end, pytest.raises(BlockingIOError):
        write_to(wrapper)
    for unfinished in (wrapper, file):
        with contextlib.suppress(OSError):
            unfinished.close()
