"""How soon Ctrl-C ends a call in Python. It goes through the stop token that C++ callers have."""

import signal
import time
from collections.abc import Callable
from pathlib import Path

import poppack
import poppack.numpy
import weights
from remote_benchmarks import servers_module
from results import Results


def _slowest_ms(call: Callable[[], object], delays: list[float]) -> float:
    slowest = 0.0
    for delay in delays:
        try:
            due = time.perf_counter() + delay
            signal.setitimer(signal.ITIMER_REAL, delay)
            call()
        except KeyboardInterrupt:
            slowest = max(slowest, time.perf_counter() - due)
        else:
            raise SystemExit("a call ended before it could be cancelled")
    return 1000 * slowest


def measure(folder: Path) -> Results:
    tensors, path = weights.gibibyte(), folder / "a.pop"
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    delays = [0.1 + 0.007 * step for step in range(15)]
    with servers_module().web_and_redis() as web:
        poppack.numpy.save_file(dict(list(tensors.items())[:20]), Path(web["HTTP_ROOT"], "a.pop"))
        silent = poppack.Reader(web["FAULTY_URL"] + "/silence/3-9999/a.pop")
        poppack.Writer(path).close()
        with poppack.Writer.append(path):
            calls: dict[str, Callable[[], object]] = {
                "save": lambda: poppack.numpy.save_file(tensors, folder / "b.pop", compress=True),
                "server": lambda: silent.load(silent.sections()),
                "lock": lambda: poppack.Writer.append(path),
            }
            return {
                f"cancel/{name}": {"value": _slowest_ms(call, delays)}
                for name, call in calls.items()
            }
