"""How the tools meet signals, non-blocking streams, limits, and file systems without rename."""

import array
import fcntl
import os
import signal
import socket
import subprocess
import termios
import time
from pathlib import Path

import numpy as np
import pytest

import poppack
from poppack.numpy import save_file

# A mount that has neither nameless files nor rename.
NO_RENAME = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fcntl.h>
#include <sys/syscall.h>
long syscall(long, ...);
int renameat(void) { errno = ENOSYS; return -1; }
int openat(int folder, const char* name, int flags, int mode) {
  if ((flags & O_TMPFILE) != O_TMPFILE) return syscall(SYS_openat, folder, name, flags, mode);
  errno = EOPNOTSUPP;
  return -1;
}
"""


@pytest.fixture(scope="module")
def no_rename(tmp_path_factory):
    library = tmp_path_factory.mktemp("mount") / "mount.so"
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=NO_RENAME, text=True, check=True)
    return str(library)


@pytest.fixture
def model(sh):
    save_file({f"t{i}": np.full(3, i) for i in range(2000)}, "m.pop")
    sh("poppack append m.pop --executable net=/bin/sh")


def fed_and_signalled(line, number, handling="default", **more):
    """Starts a command, and signals it once it has taken 40 MiB from its standard input."""
    command = ["env", f"--{handling}-signal={int(number)}", *line.split()]
    tool = subprocess.Popen(command, stdin=subprocess.PIPE, **more)
    tool.stdin.write(bytes(40 << 20))
    tool.stdin.flush()
    tool.send_signal(number)
    tool.stdin.close()
    return tool.wait(60)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("flags", ["", "--compress"])
def test_an_interrupted_append_is_undone(model, number, flags):
    before = Path("m.pop").read_bytes()
    assert fed_and_signalled(f"poppack append m.pop --opaque b=- {flags}", number) == -number
    assert Path("m.pop").read_bytes() == before


def test_an_append_is_undone_as_the_first_process_of_a_container(model):
    if subprocess.run(["unshare", "-Upf", "true"]).returncode != 0:
        pytest.skip("this system gives no process namespaces")
    before = Path("m.pop").read_bytes()
    line = "unshare -Upf poppack append m.pop --opaque b=-"
    with subprocess.Popen(line.split(), stdin=subprocess.PIPE) as outer:
        outer.stdin.write(bytes(40 << 20))
        outer.stdin.flush()
        tool = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()
        os.kill(int(tool), signal.SIGTERM)
    assert outer.returncode == 128 + signal.SIGTERM
    assert Path("m.pop").read_bytes() == before


def test_an_ignored_signal_stays_ignored(model):
    line = "poppack append m.pop --opaque b=-"
    assert fed_and_signalled(line, signal.SIGHUP, "ignore") == 0
    assert poppack.Reader("m.pop").opaque("b").size == 40 << 20


def test_an_interrupted_save_leaves_no_temporary_file(no_rename):
    mounted = os.environ | {"LD_PRELOAD": no_rename}
    status = fed_and_signalled("poppack create o.pop --opaque b=-", signal.SIGTERM, env=mounted)
    assert (status, os.listdir()) == (-signal.SIGTERM, [])


@pytest.mark.parametrize(
    "line",
    [
        "poppack create out --opaque a=m.pop",
        "poppack repack m.pop -o out",
        "poppack merge m.pop m.pop -o out",
        "poppack recover m.pop -o out",
        "poppack import m.npz -o out",
        "poppack export m.pop -o out --format npz",
        "poppack export m.pop -o out/",
        "popinspect extract m.pop net -o out",
        "popinspect unpack m.pop -o out",
        "popcache pack cache -o out",
    ],
)
def test_no_atomic_is_named_and_works_where_there_is_no_rename(model, sh, no_rename, line):
    np.savez("m.npz", a=np.ones(3))
    poppack.Cache("cache").put({"k": 1}, b"code")
    before = set(os.listdir())
    message = sh(f"LD_PRELOAD={no_rename} {line}", status=1)
    assert "--no-atomic" in message and "atomic=False" in message
    assert set(os.listdir()) == before
    sh(f"{line} && mv out expected && LD_PRELOAD={no_rename} {line} --no-atomic")
    sh("diff -r expected out")


def wait_until_it_sleeps(tool):
    """Returns when the tool sleeps, as it does only for a pipe or a lock, or has failed."""
    while tool.poll() is None and Path(f"/proc/{tool.pid}/stat").read_text().split()[2] != "S":
        time.sleep(0.002)


@pytest.mark.parametrize(
    ("line", "source"),
    [
        ("popinspect -", "m.pop"),
        ("popinspect check -", "m.pop"),
        ("popinspect verify -", "m.pop"),
        ("poppack repack - -o out", "m.pop"),
        ("poppack import - -o out", "m.npy"),
        ("poppack create out --manifest -", "m.json"),
        ("poppack sign m.pop --key -", "key"),
    ],
)
def test_non_blocking_input_is_waited_for(model, line, source):
    np.save("m.npy", np.ones(100_000))
    Path("m.json").write_text('{"sections": []}')
    poppack.generate_key("key")
    out, into = os.pipe()
    os.set_blocking(out, False)
    tool = subprocess.Popen(line.split(), stdin=out, stdout=subprocess.DEVNULL)
    os.close(out)
    wait_until_it_sleeps(tool)
    with open(into, "wb") as pipe:
        pipe.write(Path(source).read_bytes())
    assert tool.wait(60) == 0


@pytest.mark.parametrize(
    "line", ["popinspect m.pop", "popinspect --json m.pop", "poppack repack m.pop -o -"]
)
def test_non_blocking_output_is_waited_for(model, line):
    out, into = os.pipe()
    os.set_blocking(into, False)
    tool = subprocess.Popen(line.split(), stdout=into)
    os.close(into)
    queued = array.array("i", [0])
    while tool.poll() is None and queued[0] == 0:
        fcntl.ioctl(out, termios.FIONREAD, queued)
    wait_until_it_sleeps(tool)
    with open(out, "rb") as pipe:
        assert pipe.read() == subprocess.check_output(line.split())
    assert tool.wait(60) == 0


def test_a_listing_ends_quietly_when_its_reader_leaves(model, sh):
    assert sh("popinspect --json m.pop | head -1; exit ${PIPESTATUS[0]}", 141) == "{\n"


@pytest.mark.parametrize(
    "line",
    [
        "cat big.npy | poppack import - -o out",
        "poppack export big.pop -o out.npz",
        "cat big.pop | popinspect -",
        "ulimit -f 0; poppack keygen out",
        "ulimit -f 0; popinspect big.pop > listing",
    ],
)
def test_a_file_size_limit_is_an_error_and_not_a_signal(sh, line):
    np.save("big.npy", np.zeros(20 << 20, "u1"))
    sh("poppack import big.npy -o big.pop")
    assert "File too large" in sh(f"ulimit -f 4096; {line}", status=1)
    assert not list(Path().glob("out*"))


def test_a_key_passed_by_descriptor_is_read_from_its_start(model, sh):
    sh("poppack keygen key; exec 3< key; cat <&3; poppack sign m.pop --key /dev/fd/3")
    poppack.verify("m.pop", trusted_keys="key.pub")


def test_a_cache_that_cannot_be_examined_does_not_pass_for_empty(sh):
    assert "symbolic links" in sh("ln -s loop loop; POPPACK_CACHE_DIR=loop popcache verify", 1)


def test_a_failed_json_listing_prints_no_json(sh):
    assert sh("echo x > pack; popcache list --json pack 2> /dev/null", 1) == ""


@pytest.mark.parametrize("verb", ["repack", "merge", "recover"])
def test_a_rewrite_in_place_waits_for_an_append_and_keeps_it(model, sh, verb):
    with poppack.Writer.append("m.pop") as late:
        late.add_opaque("late", bytes(1 << 20))
        tool = subprocess.Popen(["poppack", verb, "m.pop", "-o", "m.pop", "--compress"])
        wait_until_it_sleeps(tool)
    assert tool.wait(60) == 0
    assert poppack.Reader("m.pop").opaque("late").stored_size < 1000
    assert "cannot be an input" in sh(f"poppack {verb} m.pop -o m.pop --no-atomic", status=2)


def test_code_from_a_socket_is_stored_after_it_is_detected():
    ours, theirs = socket.socketpair()
    ours.sendall(b".version 8.0\n.target sm_80\n")
    ours.close()
    line = "poppack create f.pop --detect --executable k=/dev/stdin"
    subprocess.run(line.split(), stdin=theirs, check=True)
    assert bytes(poppack.Reader("f.pop").executable().load()).endswith(b"sm_80\n")
