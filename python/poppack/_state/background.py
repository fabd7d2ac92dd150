"""Runs saves on one thread, in the order of their calls, and lets no failure go unnoticed."""

import atexit
import collections
import logging
import multiprocessing
import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future

from .. import _native

Save = Callable[[], None]

_LOG = logging.getLogger("poppack")
# Each holds a snapshot, so with a slow disk and no limit they would use up the memory.
_MOST_PENDING = 2


class _SaveFuture(Future[None]):
    """Notes whether its outcome has been given to anyone."""

    was_asked = False

    def result(self, timeout: float | None = None) -> None:
        self.exception(timeout)
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self.done():
            SAVES.catch_up()
        error = super().exception(timeout)
        self.was_asked = True
        return error


class _Queue:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        # Its lock is reentrant, as a signal handler may save.
        self._changed = threading.Condition()
        self._pending: collections.deque[tuple[Save, _SaveFuture]] = collections.deque()
        self._failures: list[tuple[_SaveFuture, BaseException]] = []
        self._thread: threading.Thread | None = None
        self._is_writing = False
        self._watches_exit = False

    def catch_up(self) -> bool:
        """Returns whether this is the saving thread, and if so, runs the pending saves.

        A future's callback runs on that thread, which cannot wait for itself.
        """
        if threading.current_thread() is not self._thread:
            return False
        while self._pending and not self._is_writing:
            try:
                self._run_first()
            except BaseException:
                # A future lets a callback's SystemExit through. Later saves must still be written.
                _LOG.exception("a callback of a save failed")
        return True

    def wait_for_turn(self, most_pending: int = 0) -> None:
        """Waits until so few saves are pending."""
        if not self.catch_up():
            with self._changed:
                self._changed.wait_for(lambda: len(self._pending) <= most_pending)

    def submit(self, prepare: Callable[[], Save]) -> Future[None]:
        """Calls `prepare` when there is room, and later runs the save that it returns."""
        future = _SaveFuture()
        if not threading.main_thread().is_alive():
            # The interpreter is exiting, and might not wait for a new thread.
            self.wait_for_turn()
            prepare()()
            future.set_result(None)
            return future
        self.wait_for_turn(_MOST_PENDING - 1)
        save = prepare()
        with self._changed:
            if self._thread is None:
                # The interpreter waits for it at exit, as it is not a daemon.
                thread = threading.Thread(target=self._work, name="poppack-save", daemon=False)
                thread.start()
                self._thread = thread
            self._pending.append((save, future))
        return future

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._pending:
                    self._thread = None
                    return
            self.catch_up()

    def _run_first(self) -> None:
        save, future = self._pending[0]
        is_wanted, error = future.set_running_or_notify_cancel(), None
        self._is_writing = True  # A file object's write() may itself save.
        try:
            if is_wanted:
                save()
        except BaseException as caught:
            error = caught
            traceback.clear_frames(error.__traceback__)  # They hold the snapshot.
            _LOG.error("a save in the background failed: %s", error)
        self._is_writing = False
        del save
        with self._changed:
            self._pending.popleft()
            if error is not None:
                self._keep_failure(future, error)
            self._changed.notify_all()
        if error is not None:
            future.set_exception(error)
        elif is_wanted:
            future.set_result(None)

    def _keep_failure(self, future: _SaveFuture, error: BaseException) -> None:
        self._failures = [one for one in self._failures if not one[0].was_asked]
        self._failures.append((future, error))
        if not self._watches_exit and _is_forked_worker():
            self._watches_exit = True
            threading.Thread(target=self._end_worker, name="poppack-exit", daemon=False).start()

    def _print_failures(self) -> bool:
        """Prints those that nobody has asked for, and returns whether there were any."""
        errors = [error for future, error in self._failures if not future.was_asked]
        self._failures = []
        for error in errors:
            print("poppack: a save_state_async failed, and nobody asked for it:", file=sys.stderr)
            traceback.print_exception(error)
        return bool(errors)

    def report_at_exit(self) -> None:
        if self._print_failures():
            _native.fail_at_exit()

    def _end_worker(self) -> None:
        while others := [
            thread
            for thread in threading.enumerate()
            if thread.is_alive() and not thread.daemon and thread is not threading.current_thread()
        ]:
            others[0].join()
        if self._print_failures():
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(1)


def _is_forked_worker() -> bool:
    """Such a process waits for its threads, and then leaves by os._exit, past all exit handlers."""
    is_worker = multiprocessing.parent_process() is not None
    return is_worker and multiprocessing.get_start_method(allow_none=True) != "spawn"


SAVES = _Queue()
atexit.register(SAVES.report_at_exit)
os.register_at_fork(after_in_child=SAVES.clear)
