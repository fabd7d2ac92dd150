"""Distributed saves that a test can pause or kill at any step."""

import itertools
import os
import signal
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as dcp
from distributed_support import load, rank_fails, save

import poppack
from poppack.torch.distributed import StorageWriter

MARKS = pytest.mark.filterwarnings(
    "ignore:torch.distributed is", "ignore:.*fork:DeprecationWarning"
)


def state_of(step):
    return {"t": torch.full((2,), step)}


def loaded_step(place="c"):
    return load(state_of(0), place)["t"][0].item()


@pytest.fixture(name="steps")
def watched_steps(monkeypatch):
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
            with rank_fails("CONFLICT", "has taken this one's place"):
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
