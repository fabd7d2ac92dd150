"""The program under test, behind the protocol."""

import json
import shlex
import subprocess
import threading
from pathlib import Path

PATIENCE_SECONDS = 60


class Implementation:
    """Starts the command when it is first asked, and again after it has died."""

    def __init__(self, command: str) -> None:
        self._command = shlex.split(command)
        self._process: subprocess.Popen[str] | None = None

    def ask(self, request: dict, file: Path) -> dict:
        self._process = process = self._process or subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )
        watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
        watchdog.start()
        try:
            print(json.dumps(request | {"file": str(file)}), file=process.stdin, flush=True)
            return dict(json.loads(process.stdout.readline()))
        except (BrokenPipeError, TypeError, ValueError) as error:
            process.kill()
            self._process = None
            return {"no answer": str(error), "exit status": process.wait()}
        finally:
            watchdog.cancel()

    def close(self) -> int:
        """Gives its exit status."""
        if self._process is None:
            return 0
        self._process.communicate(timeout=PATIENCE_SECONDS)
        return self._process.returncode
