"""The program under test, behind the protocol."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path

from .difference import brief

_MOST_ANSWER_BYTES = 64 << 20
_MOST_LOG_BYTES = 64 << 10
# For a program that has closed its output to end, and for its last words to arrive.
_GRACE_SECONDS = 2


class NoAnswer(Exception):
    """Says what the program did instead."""


def _in_background(work: Callable[[], None]) -> threading.Thread:
    # A pipe that some other process has inherited can block it for ever.
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def _ending(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with exit status {status}"


class Implementation:
    """Starts the command when it is first asked, and again after it has given no answer."""

    def __init__(self, command: str, timeout: float) -> None:
        self._command, self._timeout = shlex.split(command), timeout
        if not self._command:
            raise ValueError("the command to test is empty")
        self._process: subprocess.Popen[bytes] | None = None
        self._log = bytearray()
        self.hangs = 0
        self.silences_in_a_row = 0

    def ask(self, request: dict, file: Path) -> dict:
        process = self._process or self._start()
        lines: list[bytes] = []

        def exchange() -> None:
            with contextlib.suppress(OSError):
                process.stdin.write(json.dumps(request | {"file": str(file)}).encode() + b"\n")
                process.stdin.flush()
            lines.append(process.stdout.readline(_MOST_ANSWER_BYTES))

        _in_background(exchange).join(self._timeout)
        try:
            answer = self._parsed(lines[0] if lines else None)
        except NoAnswer:
            self.silences_in_a_row += 1
            self.stop()
            raise
        self.silences_in_a_row = 0
        return answer

    def take_log(self) -> str:
        """The end of what it has written to standard error since the last call."""
        log = bytes(self._log)
        del self._log[: len(log)]
        return log.decode(errors="backslashreplace")

    def finish(self) -> str | None:
        """Ends its input. Says what is wrong, unless it then ends well."""
        if (process := self._process) is None:
            return None
        with contextlib.suppress(OSError):
            process.stdin.close()
        try:
            status = process.wait(self._timeout)
        except subprocess.TimeoutExpired:
            self.stop()
            return f"did not end within {self._timeout:g} s of the end of its input"
        self._process = None
        if status:
            self._logging.join(_GRACE_SECONDS)
        return f"{_ending(status)} after its last answer" if status else None

    def stop(self) -> None:
        """Kills it, and what it has started, since a script may stand before the real program."""
        if (process := self._process) is None:
            return
        self._process = None
        if os.name == "posix":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        self._logging.join(_GRACE_SECONDS)

    def _start(self) -> subprocess.Popen[bytes]:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            process = subprocess.Popen(self._command, start_new_session=True, **pipes)
        except OSError as error:
            raise OSError(f"cannot start {self._command[0]}: {error.strerror}") from error

        def keep_log() -> None:
            while data := process.stderr.read1():
                self._log += data
                del self._log[:-_MOST_LOG_BYTES]

        self._process, self._logging = process, _in_background(keep_log)
        return process

    def _parsed(self, line: bytes | None) -> dict:
        if line is None:
            self.hangs += 1
            raise NoAnswer(
                f"gave no answer in {self._timeout:g} s. Does it end each line, and flush it?"
            )
        if not line:
            try:
                ending = _ending(self._process.wait(_GRACE_SECONDS))
            except subprocess.TimeoutExpired:
                ending = "closed its output"
            raise NoAnswer(f"{ending} before it answered")
        if len(line) == _MOST_ANSWER_BYTES:
            raise NoAnswer(f"wrote {_MOST_ANSWER_BYTES >> 20} MiB without ending the line")
        try:
            answer = json.loads(line.decode())
        except (ValueError, RecursionError) as error:
            problem = f"JSON in UTF-8 ({error})"
        else:
            if isinstance(answer, dict):
                return answer
            problem = "a JSON object"
        start = brief(line[:999].decode(errors="replace").rstrip("\r\n"))
        raise NoAnswer(f"answered {start}, which is not {problem}")
