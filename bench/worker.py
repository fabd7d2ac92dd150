"""Runs one contender in a process of its own, a turn at a time, as its parent asks."""

import gc
import importlib
import json
import logging
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

import contenders

ENVIRONMENT = {
    "GLIBC_TUNABLES": "",
    # Dozens of workers import PyTorch, which takes several times as long without cached bytecode.
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONPYCACHEPREFIX": str(Path(__file__).parents[1] / "build/bench/pycache"),
}


class Contender(NamedTuple):
    # A function of contenders.py, or MODULE.FUNCTION. It gets the path, and the arguments by name.
    function: str
    path: Path | str
    arguments: Mapping[str, Any] = {}
    environment: Mapping[str, str] = {}
    # Words to put before the worker's command.
    launcher: Sequence[str] = ()
    # False for one that keeps nothing to check.
    gives_tensors: bool = True

    def __str__(self) -> str:
        return f"{self.function} of {self.arguments.get('module', Path(self.path).name)}"


class Turn(NamedTuple):
    seconds: float
    bytes_from_disk: int
    # Of the tensors, if the turn was checked.
    digest: int | None


def digest(tensors: Mapping[str, Any]) -> int:
    """Of the names, types, shapes and bytes. It is the same for NumPy and PyTorch."""
    state = xxhash.xxh3_64()
    for name in sorted(tensors):
        array = np.asarray(tensors[name])
        state.update(f"{name} {array.dtype} {array.shape}".encode())
        state.update(array.reshape(-1).view(np.uint8).data)
    return state.intdigest()


class Worker:
    """The parent's end of a contender's process."""

    def __init__(self, contender: Contender, process: subprocess.Popen[str]) -> None:
        self.contender, self.pid, self._process = contender, process.pid, process

    def reply(self) -> Any:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise SystemExit(f"{self.contender} failed")
        return json.loads(line)

    def turn(self, expected: int | None = None) -> Turn:
        """With `expected`, stops the benchmark unless the tensors have that digest."""
        expected = expected if self.contender.gives_tensors else None
        print(json.dumps(expected is not None), file=self._process.stdin, flush=True)
        turn = Turn(*self.reply())
        if turn.digest != expected:
            raise SystemExit(f"{self.contender} gave the wrong tensors")
        return turn


@contextmanager
def started(all_contenders: list[Contender]) -> Iterator[list[Worker]]:
    """Waits until all have prepared, so that none does so while another is timed."""
    with ExitStack() as stack:
        workers = []
        for one in all_contenders:
            process = subprocess.Popen(
                [
                    *one.launcher,
                    sys.executable,
                    __file__,
                    one.function,
                    one.path,
                    json.dumps(one.arguments),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env={**os.environ, **ENVIRONMENT, **one.environment},
            )
            workers.append(Worker(one, stack.enter_context(process)))
        for worker in workers:
            worker.reply()
        yield workers


class _ExitOnWarning(logging.Handler):
    """After a fall-back, as from direct I/O, a row would not measure what it says."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)
        # The library would swallow an exception.
        os._exit(1)


def _bytes_from_disk() -> int:
    return 512 * resource.getrusage(resource.RUSAGE_SELF).ru_inblock


def _take_turn(work: contenders.Work, is_checked: bool) -> Turn:
    before = _bytes_from_disk()
    start = time.perf_counter()
    result = work.run()
    seconds = time.perf_counter() - start
    from_disk = _bytes_from_disk() - before
    return Turn(seconds, from_disk, digest(work.outcome(result)) if is_checked else None)


def _serve(function: str, path: str, arguments: str) -> None:
    # What a library prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    logging.getLogger("poppack").addHandler(_ExitOnWarning(logging.WARNING))
    module, _, name = function.rpartition(".")
    work = getattr(importlib.import_module(module or "contenders"), name)(
        path, **json.loads(arguments)
    )
    # This keeps the collections below short.
    gc.collect()
    gc.freeze()
    print(json.dumps("ready"), file=replies)
    for line in sys.stdin:
        turn = _take_turn(work, json.loads(line))
        # A mapping that lingered in a cycle would keep its file in the page cache.
        gc.collect()
        work.reset()
        print(json.dumps(turn), file=replies)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
