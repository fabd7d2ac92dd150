"""Keys a build by all that it reads, and stores its outputs.

Which headers a build reads is known only from a preprocessor's run. So a second entry lists the
look-ups of that run, and a later build repeats them to make its key. A list is only a hint: the
key holds the list too, so a wrong or lost one costs a run of the preprocessor and nothing else.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from _poppack_unseen.reports import accounted

from ..._core import files, machine
from .. import store
from ..hooks import Adapter, Uncacheable
from . import commands as command_lines
from . import launchers, steps, toolchain, tracing
from .files import replace_file
from .search import Lookup, Search, digest_of_headers

_MOST_LISTS = 16

# The lists that this process has traced, by the headers that they then led to.
_complete: set[tuple[str, str]] = set()


def compiler_key(command: Sequence[str]) -> str:
    """Returns a digest of the real C++ compiler behind `command`, such as ["g++"]."""
    parsed = command_lines.parse([*command, "-c"], os.sep)
    return _digest(steps.describe(toolchain.plan(parsed, ".cpp"), os.sep).encode())


def build(
    adapter: Adapter,
    kind: str,
    commands: Sequence[Sequence[str]],
    outputs: Sequence[files.Path],
    run: Callable[[], object],
    *,
    directory: files.Path | None = None,
    is_generated: bool = False,
) -> bool:
    """Writes the stored `outputs` of `commands`, and returns True. Or else `run` must make them.

    Raises Uncacheable before it calls `run`. Relative paths start at `directory`. Sources that a
    framework generated make no use of their paths, so one run of the preprocessor may serve many.
    """
    start = os.path.abspath(directory or os.curdir)
    paths = [os.path.abspath(os.path.join(start, output)) for output in outputs]
    with accounted():
        return _get_or_run(
            adapter, lambda: _Build(adapter, kind, commands, paths, start), run, is_generated
        )


def _get_or_run(
    adapter: Adapter, survey: "Callable[[], _Build]", run: Callable[[], object], is_generated: bool
) -> bool:
    try:
        before = survey()
        listed, key = before.find_key(is_generated)
    except OSError as error:
        raise Uncacheable(f"an input of its build cannot be read: {error}") from None
    with store.cache().claim(key) as claim:
        if claim.entry is not None:
            for path, content in zip(before.outputs, claim.entry.files.values(), strict=True):
                replace_file(path, bytes(content))
            return True
        with launchers.bypassed():
            run()
        toolchain.forget()
        try:
            is_unchanged = survey().key(listed) == key
        except (OSError, Uncacheable):
            is_unchanged = False
        if is_unchanged:
            claim.put({str(n): Path(path).read_bytes() for n, path in enumerate(before.outputs)})
        else:
            adapter.report("an input changed while it was compiled")
        return False


class _Build:
    """The inputs of some commands, as they are now."""

    def __init__(
        self,
        adapter: Adapter,
        kind: str,
        lines: Sequence[Sequence[str]],
        outputs: list[str],
        directory: str,
    ) -> None:
        self.outputs = outputs
        self._runs: list[tuple[toolchain.Preprocessor, str]] = []
        made: list[str] = []
        own, real = [], []
        for line in lines:
            command = command_lines.parse(line, directory, made)
            if not command.output:
                raise Uncacheable("a command of its build has no -o")
            made.append(command.output)
            own.append(steps.describe_own(command.layout, directory))
            for source in command.sources or ("objects.o",):
                plan = toolchain.plan(command, os.path.splitext(source)[1])
                real.append(plan)
                self._runs += ((one, source) for one in plan.preprocessors)
        if not set(outputs) <= set(made):
            raise Uncacheable("its build has an output that no command makes")

        described = {plan: steps.describe(plan, directory) for plan in set(real)}
        is_native = any(word.endswith("=native") for line in lines for word in line)
        fields = {
            "commands": "\n".join(own),
            "outputs": [made.index(output) for output in outputs],
            "compiler": _digest("\n\n".join(described[plan] for plan in real).encode()),
            "c_library": machine.c_library(),
            "cpu": machine.cpu_key() if is_native else None,
            "run_path": os.environ.get("LD_RUN_PATH"),
        }
        texts = {path: Path(path).read_bytes() for _, path in self._runs}
        directives = [_digest(tracing.directives(text)) for text in texts.values()]
        self._list_key = adapter.key(f"headers of a {kind}", **fields, directives=directives)
        self._key = adapter.key(kind, **fields, sources=list(map(_digest, texts.values())))

    def key(self, listed: bytes) -> dict[str, Any]:
        searches = [Search(preprocessor, source) for preprocessor, source in self._runs]
        paths = []
        for search, (lookups, uses_paths) in zip(searches, json.loads(listed), strict=True):
            search.add(map(Lookup._make, lookups))
            paths += [found.path for found in search.found if uses_paths]
        return self._key | {
            "includes": _digest(listed),
            "headers": digest_of_headers(searches),
            "paths": _digest(repr(paths).encode()) if paths else None,
        }

    def find_key(self, is_generated: bool) -> tuple[bytes, dict[str, Any]]:
        """Returns a list that is complete for this build, and the key that it gives."""
        stored = []
        for list_key, listed in self._stored_lists():
            stored.append(listed)
            key = self.key(listed)
            if (is_generated and self._proof(key) in _complete) or store.cache().peek(key):
                store.cache().get(list_key)  # So that it is evicted no sooner than the outputs.
                return listed, key

        start = time.time_ns()
        traces = [tracing.trace(preprocessor, source) for preprocessor, source in self._runs]
        listed = json.dumps(
            [(one.lookups, one.uses_paths) for one in traces], separators=(",", ":")
        ).encode()
        key = self.key(listed)
        for path in {path for one in traces for path in one.files}:
            if start <= os.stat(path).st_ctime_ns <= time.time_ns():
                raise Uncacheable(f"{path} changed while it was read")
        if all(one.is_general for one in traces):
            _complete.add(self._proof(key))
        if listed not in stored:
            variant = min(len(stored), _MOST_LISTS - 1)
            store.cache().replace(self._list_key | {"variant": variant}, listed)
        return listed, key

    def _stored_lists(self) -> Iterator[tuple[dict[str, Any], bytes]]:
        for variant in range(_MOST_LISTS):
            key = self._list_key | {"variant": variant}
            if (entry := store.cache().peek(key)) is None:
                return
            yield key, bytes(entry.binary)

    def _proof(self, key: dict[str, Any]) -> tuple[str, str]:
        return repr(self._list_key), key["includes"] + key["headers"]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
