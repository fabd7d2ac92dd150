"""Distributed saves to a folder that overlap, fail or are killed."""

import contextlib
import errno
import fcntl
import itertools
import os
from pathlib import Path

import pytest

import poppack

pytest.importorskip("torch", minversion="2.11", reason="PyTorch is not installed")
import torch.distributed.checkpoint as dcp  # noqa: E402
from commit_support import (  # noqa: E402
    MARKS,
    is_killed_at,
    loaded_step,
    modes,
    overlap,
    state_of,
    sweep_overlaps,
    watched_steps,  # noqa: F401
)
from distributed_support import rank_fails, rank_file, save  # noqa: E402

from poppack._distributed import metadata_file, rank_writer  # noqa: E402
from poppack.torch.distributed import StorageWriter  # noqa: E402

pytestmark = MARKS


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
