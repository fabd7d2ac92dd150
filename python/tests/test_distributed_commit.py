"""Distributed saves that overlap, are killed, or replace private files."""

import contextlib
import errno
import fcntl
import http.client
import http.server
import itertools
import os
import signal
import stat
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import poppack

torch = pytest.importorskip("torch", minversion="2.11", reason="PyTorch is not installed")
import torch.distributed.checkpoint as dcp  # noqa: E402
from distributed_support import load, rank_fails, rank_file, save  # noqa: E402

from poppack._distributed import metadata_file, rank_writer, server_commit, storage_writer  # noqa: E402
from poppack.torch.distributed import StorageWriter  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore:torch.distributed is", "ignore:.*fork:DeprecationWarning"
)


def state_of(step):
    return {"t": torch.full((2,), step)}


def loaded_step(place="c"):
    return load(state_of(0), place)["t"][0].item()


@pytest.fixture
def steps(monkeypatch):
    """Calls `steps.before(name)`, where a thread has set it, before each use of the storage."""

    def watch(owner, name):
        def watched(*arguments, **options):
            getattr(steps, "before", lambda name: None)(name)
            return original(*arguments, **options)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, watched)

    steps = threading.local()
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for name in ("open", "listdir", "chmod", "fsync", "rename", "unlink"):
        watch(os, name)
    for name in ("__init__", "close"):
        watch(poppack.Writer, name)
    watch(poppack.Reader, "__init__")
    return steps


class PausedSave:
    """Runs on a thread of its own, and waits before its step number `pause`."""

    def __init__(self, steps, step, pause, writer):
        halted, self._resumed, self.is_paused = threading.Event(), threading.Event(), False

        def before(name, count=itertools.count()):  # noqa: B008
            if next(count) == pause:
                self.is_paused = True
                halted.set()
                assert self._resumed.wait(60)

        def run():
            steps.before = before
            dcp.save(state_of(step), storage_writer=writer)

        self._future = (pool := ThreadPoolExecutor(1)).submit(run)
        self._future.add_done_callback(lambda _: halted.set())
        pool.shutdown(wait=False)
        assert halted.wait(60)

    def succeeds(self):
        self._resumed.set()
        if error := self._future.exception(60):
            with rank_fails("CONFLICT", "a save that began later"):
                raise error
        return error is None


def overlap(steps, place, pauses, writer=None):
    """Saves 1, and then 2 and 3 at once. Returns whether each paused, and who succeeded."""
    save(state_of(1), place, sync=False)
    saves = {
        step: PausedSave(steps, step, pause, writer or StorageWriter(place, sync=False))
        for step, pause in zip((2, 3), pauses, strict=True)
    }
    assert loaded_step(place) in (1, 2, 3)
    winners = []
    for step, one in saves.items():
        winners += [step] * one.succeeds()
        assert loaded_step(place) in (2, 3) if winners else loaded_step(place) in (1, 3)
    assert loaded_step(place) in winners
    return [one.is_paused for one in saves.values()], winners


def sweep_overlaps(steps, place, stride):
    """Yields who succeeded, for each step of one save and every `stride`th of the other."""
    for first in itertools.count():
        for second in itertools.count(first % stride, stride):
            paused, winners = overlap(steps, place, (first, second))
            yield winners
            if not paused[1]:
                break
        if not paused[0]:
            return


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_two_saves_leave_one_whole_checkpoint_and_nothing_else(steps, stride):
    outcomes = set()
    for winners in sweep_overlaps(steps, "c", stride):
        outcomes.add(tuple(winners))
        assert len(os.listdir("c")) == 2
    assert {(2, 3), (3,)} <= outcomes


def test_one_writer_may_run_two_saves_at_once(steps):
    for pause in range(12):
        overlap(steps, "c", (pause, pause), StorageWriter("c"))
        assert len(os.listdir("c")) == 2


def test_two_saves_to_s3_leave_one_whole_checkpoint(steps, s3):
    for winners in sweep_overlaps(steps, "s3://models/overlapping", 4):
        assert winners == [2, 3]


def test_a_repeated_upload_that_undoes_a_later_save_is_reported(s3, monkeypatch):
    def repeating(*arguments):
        def write(*where):
            metadata_writer(*arguments)(*where)
            save(state_of(2), "s3://models/repeated")
            metadata_writer(*arguments)(*where)

        monkeypatch.setattr(storage_writer, "metadata_writer", metadata_writer)
        return write

    metadata_writer = storage_writer.metadata_writer
    monkeypatch.setattr(storage_writer, "metadata_writer", repeating)
    with rank_fails("CONFLICT", "has emptied this one's files"):
        save(state_of(1), "s3://models/repeated")


@pytest.fixture
def gateway(s3, s3_server, monkeypatch):
    """Stands before S3. `faults` has a function for each of the next uploads of metadata.

    That gets a function that delivers the upload, and the client then gets no answer.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

            def deliver():
                with contextlib.closing(http.client.HTTPConnection(address)) as connection:
                    connection.request(self.command, self.path, body, dict(self.headers))
                    return (answer := connection.getresponse()), answer.read()

            if self.command == "PUT" and self.path.endswith("metadata.pop"):
                server.uploads += 1
                if server.faults:
                    server.faults.pop(0)(deliver)
                    return
            answer, content = deliver()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_PUT = do_HEAD = do_GET  # noqa: N815

    address = s3_server["AWS_ENDPOINT_URL"].removeprefix("http://")
    monkeypatch.setattr(server_commit, "_FIRST_PAUSE", 0)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults, server.uploads = [], 0
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_an_upload_whose_answer_is_lost_never_undoes_a_later_save(gateway):
    place = "s3://models/unanswered"
    gateway.faults = [lambda deliver: (deliver(), save(state_of(2), place))]
    with rank_fails("CONFLICT", "another save has taken"):
        save(state_of(1), place)
    assert loaded_step(place) == 2 and gateway.uploads == 2


def test_an_upload_is_repeated_only_if_it_did_not_arrive(gateway, monkeypatch):
    place = "s3://models/retried"
    for step in (1, 2):
        gateway.faults, gateway.uploads = [lambda deliver: None, lambda deliver: deliver()], 0
        save(state_of(step), place)
        assert loaded_step(place) == step and gateway.uploads == 2
    monkeypatch.setenv("POPPACK_REMOTE_RETRIES", "1")
    gateway.faults, gateway.uploads = [lambda deliver: None] * 3, 0
    with rank_fails("IO", "metadata.pop"):
        save(state_of(3), place)
    assert loaded_step(place) == 2 and gateway.uploads == 2


def is_killed_at(steps, moment, step, place="c"):
    if (child := os.fork()) == 0:
        try:
            count = itertools.count()
            steps.before = lambda _: next(count) == moment and os.kill(os.getpid(), signal.SIGKILL)
            save(state_of(step), place, threads=1)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def modes(place="c"):
    return {stat.S_IMODE(path.stat().st_mode) for path in Path(place).iterdir()}


def test_a_killed_save_leaves_a_checkpoint_and_only_private_files_that_the_next_removes(steps):
    save(state_of(1))
    rank_file().chmod(0o600)
    Path("c/metadata.pop").chmod(0o600)
    found, most_files = set(), 0
    for moment in itertools.count():
        if not is_killed_at(steps, moment, 2):
            break
        found.add(loaded_step())
        most_files = max(most_files, len(os.listdir("c")))
        assert modes() == {0o600}
        save(state_of(1))
        assert len(os.listdir("c")) == 2
    assert found == {1, 2} and most_files == 4


def files_when_the_next_save_writes():
    class Looking(StorageWriter):
        def write_data(self, *arguments):
            found.extend(os.listdir("c"))
            return super().write_data(*arguments)

    found = []
    dcp.save(state_of(1), storage_writer=Looking("c"))
    assert len(os.listdir("c")) == 2
    return len(found)


def test_a_save_has_the_space_of_a_killed_one(steps):
    save(state_of(1))
    for moment in itertools.count():
        if not is_killed_at(steps, moment, 2):
            break
        assert files_when_the_next_save_writes() == 3  # The checkpoint, and the new claim.


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_save_has_the_space_of_one_that_failed_on_another_rank(has_locks, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    class Unfinished(StorageWriter):
        def finish(self, metadata, results):
            pass

    if not has_locks:
        monkeypatch.setattr(fcntl, "flock", refuse)
    save(state_of(1))
    dcp.save(state_of(2), storage_writer=Unfinished("c"))
    assert len(os.listdir("c")) == 4 and files_when_the_next_save_writes() == 3
    Path(f"c/.poppack-save-{'0' * 32}.tmp").touch()  # Without locks, its save may be running.
    assert files_when_the_next_save_writes() == (3 if has_locks else 4)


@pytest.mark.parametrize("look", ["stat", "Reader"])
def test_a_failed_look_removes_nothing_that_is_needed(look, monkeypatch):
    def failing(path, *arguments, **options):
        if str(path).endswith("metadata.pop") and next(count) == moment:
            if look == "stat":
                raise OSError(errno.ESTALE, "Stale file handle")
            raise poppack._errors.make_error(poppack.ErrorCode.IO, "stale", errno.ESTALE)
        return original(path, *arguments, **options)

    owner = os if look == "stat" else metadata_file
    original = getattr(owner, look)
    for moment in itertools.count():
        save(state_of(1))
        rank_file().chmod(0o600)
        count, expected = itertools.count(), 1
        with monkeypatch.context() as patch, contextlib.suppress(dcp.CheckpointException):
            patch.setattr(owner, look, failing)
            save(state_of(2))
            expected = 2
        assert loaded_step() == expected and (expected == 1 or modes() <= {0o600})
        Path("c/metadata.pop").chmod(0o644)
        if next(count) <= moment:
            break
    assert moment > 2


def test_a_failed_look_does_not_let_another_file_be_replaced(monkeypatch):
    def failing(*arguments, **options):
        raise poppack._errors.make_error(poppack.ErrorCode.IO, "stale", errno.ESTALE)

    os.mkdir("c")
    poppack.torch.save_state({"notes": 1}, "c/metadata.pop")
    monkeypatch.setattr(metadata_file, "Reader", failing)
    with rank_fails("IO", "stale"):
        save(state_of(1))
    assert poppack.torch.load_state("c/metadata.pop") == {"notes": 1}


def test_a_mode_that_cannot_be_set_does_not_affect_the_other_files(monkeypatch, caplog):
    def chmod(path, mode, original=os.chmod):
        if ".poppack-save" in path:
            raise PermissionError(errno.EPERM, "Operation not permitted")
        original(path, mode)

    save(state_of(1))
    for path in Path("c").iterdir():
        path.chmod(0o640)
    monkeypatch.setattr(os, "chmod", chmod)
    save(state_of(2))
    assert stat.S_IMODE(rank_file().stat().st_mode) == 0o640 and "cannot set" in caplog.text


def test_the_next_save_to_s3_empties_what_a_killed_one_had_replaced(steps, s3):
    found = set()
    for moment in itertools.count():
        save(state_of(1), place := f"s3://models/killed-{moment}")
        (first,) = s3.list_objects_v2(Bucket="models", Prefix=f"killed-{moment}/rank-")["Contents"]
        if not is_killed_at(steps, moment, 2, place):
            break
        found.add(loaded_step(place))
        save(state_of(3), place)
        assert not poppack.Reader(f"s3://models/{first['Key']}").sections()
    assert found == {1, 2}


def test_an_interruption_at_any_step_leaves_a_checkpoint(steps):
    def interrupt(name):
        if next(count) == moment:
            raise KeyboardInterrupt

    for moment in itertools.count():
        save(state_of(1))
        count, steps.before = itertools.count(), interrupt
        with contextlib.suppress(KeyboardInterrupt, dcp.CheckpointException):
            save(state_of(2))
        del steps.before
        assert loaded_step() in (1, 2)
        if next(count) <= moment:
            break


def test_another_writers_temporary_file_is_removed_only_when_it_is_old():
    os.mkdir("c")
    for name in ("1a", "2b"):
        Path(f"c/.poppack-{name}.tmp").touch()
    os.utime("c/.poppack-1a.tmp", (1, 1))
    save(state_of(1))
    assert [path.name for path in Path("c").glob(".*")] == [".poppack-2b.tmp"]


def test_each_step_is_on_the_disk_before_the_next(monkeypatch):
    def note(owner, name, describe):
        def noted(*arguments, **options):
            events.append(describe(*arguments, **options))
            return original(*arguments, **options)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, noted)

    save(state_of(1))
    events = []
    note(rank_writer, "Writer", lambda file, sync, **_: f"rank's file, sync={sync}")
    note(os, "fsync", lambda file: "names" if os.path.isdir(file) else "metadata")
    note(os, "rename", lambda *_: "rename")
    note(os, "unlink", lambda _: "remove")
    save(state_of(2))
    assert events == ["rank's file, sync=True", "metadata", "rename", "names", "names", "remove"]


def test_a_first_checkpoint_has_the_mode_of_any_new_file():
    before = os.umask(0o027)
    try:
        save(state_of(1))
    finally:
        os.umask(before)
    assert modes() == {0o640}


@pytest.mark.parametrize(
    ("metadata", "rank", "new"), [(0o600, 0o644, 0o600), (0o644, 0o440, 0o640), (0o666,) * 3]
)
def test_a_checkpoint_is_open_only_to_those_who_could_use_all_of_the_last(metadata, rank, new):
    save(state_of(1))
    Path("c/metadata.pop").chmod(metadata)
    rank_file().chmod(rank)
    save(state_of(2))
    assert modes() == {new}


def test_a_group_that_cannot_be_kept_gives_its_access_to_no_other(monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    groups = [1] if os.geteuid() == 0 else [one for one in os.getgroups() if one != os.getegid()]
    if not groups:
        pytest.skip("this user has only one group")
    save(state_of(1))
    for path in Path("c").iterdir():
        os.chown(path, -1, groups[0])
        path.chmod(0o640)
    save(state_of(2))
    assert modes() == {0o640} and {path.stat().st_gid for path in Path("c").iterdir()} == {
        groups[0]
    }
    monkeypatch.setattr(os, "chown", refuse)
    save(state_of(3))
    assert modes() == {0o600}


def test_access_lists_come_from_the_last_checkpoint_and_not_from_the_folder():
    def lists():
        paths = Path("c").iterdir()
        return {os.getxattr(one, name) if name in os.listxattr(one) else None for one in paths}

    # The owner may write, and only the user 12345 may also read.
    entries = (1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    name = "system.posix_acl_access"
    save(state_of(1))
    try:
        os.setxattr("c", "system.posix_acl_default", acl)
    except OSError:
        pytest.skip("this file system has no access lists")
    save(state_of(2))
    assert lists() == {None}
    for path in Path("c").iterdir():
        os.setxattr(path, name, acl)
    os.removexattr("c", "system.posix_acl_default")
    save(state_of(3))
    assert lists() == {acl}
