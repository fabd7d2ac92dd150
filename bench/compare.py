"""Times contenders in turns, and gives counters of the same form as poppack_bench's."""

import os
import statistics
import subprocess
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np

from libraries import Tensors
from results import Results
from worker import Contender, Worker, digest, started

# Where the files must be when a turn starts: in the page cache, or only on the disk.
Cache = Literal["warm", "cold"]


def prime_memory() -> None:
    """A virtual machine may hand idle memory back to its host, and is then slow to touch it."""
    pages = np.empty(2560 << 20, np.uint8)[::4096]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda half: np.copyto(half, 1), np.array_split(pages, 2)))


def drop_from_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def timed_command(
    command: list[str | Path], cwd: Path | None = None, feed: str = "", output: Path | None = None
) -> tuple[float, float]:
    """Gives its seconds, and its peak of memory in MiB."""
    timed = ["/usr/bin/time", "-f", "%M", *command]
    with open(output or os.devnull, "wb") as out:
        start = time.perf_counter()
        done = subprocess.run(
            timed, cwd=cwd, input=feed.encode(), check=True, stdout=out, stderr=subprocess.PIPE
        )
        return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024


def _timed_turn(worker: Worker, cache: Cache | None, size: int, expected: int | None) -> float:
    # The kernel may evict part of a warm file at any time. Such a turn is taken again.
    for _ in range(3):
        if cache == "cold":
            drop_from_page_cache(Path(worker.contender.path))
        prime_memory()
        turn = worker.turn(expected)
        share = turn.bytes_from_disk / size
        if cache is None or (share >= 1 if cache == "cold" else share < 0.01):
            return turn.seconds
    advice = "set TMPDIR to a folder on a disk" if cache == "cold" else "free some memory"
    raise SystemExit(f"{worker.contender} was not {cache}, with {share:.0%} from disk: {advice}")


def counters(ours: list[float], other: list[float]) -> dict[str, float]:
    ratios = [a / b for a, b in zip(ours, other, strict=True)]
    low, median, high = statistics.quantiles(ratios, method="inclusive")
    return {
        "ours_ms": 1000 * statistics.median(ours),
        "other_ms": 1000 * statistics.median(other),
        "ratio": median,
        "ratio_q1": low,
        "ratio_q3": high,
    }


def compare(
    pairs: Mapping[str, tuple[Contender, Contender]],
    tensors: Tensors,
    turns: int,
    cache: Cache | None = None,
) -> Results:
    """Gives each pair, Poppack first, a result. A contender in several pairs runs once a round.

    All must give `tensors`, which is checked in a discarded first round, and again in the last.
    """
    named = [one for pair in pairs.values() for one in pair]
    contenders = [one for place, one in enumerate(named) if named.index(one) == place]
    expected, size = digest(tensors), sum(tensor.nbytes for tensor in tensors.values())
    times: list[list[float]] = [[] for _ in contenders]
    with started(contenders) as workers:
        for worker in workers:
            worker.turn(expected)
        for turn in range(1, turns + 1):
            # Every other round goes backwards, so that no contender always follows the same one.
            for worker, seconds in list(zip(workers, times, strict=True))[:: -1 if turn % 2 else 1]:
                seconds.append(
                    _timed_turn(worker, cache, size, expected if turn == turns else None)
                )
    return {
        name: counters(times[contenders.index(ours)], times[contenders.index(other)])
        for name, (ours, other) in pairs.items()
    }
