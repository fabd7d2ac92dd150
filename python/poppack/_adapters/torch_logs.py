"""Keeps what PyTorch stores only for its logs out of entries, since it quotes the program."""

import copy
import dataclasses
import re
from typing import Any

from .hooks import Adapter

_QUOTED_LINES = re.compile(r'(File ".*", line \d+.*\n)(?:    .*\n?)+')


def add_hooks(adapter: Adapter) -> None:
    graphs, traces = "torch._inductor.output_code", "torch._functorch._aot_autograd.autograd_cache"
    adapter.replaces(graphs, "CompiledFxGraph.prepare_for_serialization")(_prepare_graph)
    adapter.replaces(traces, "AOTAutogradCache.save")(_save_trace)


def _prepare_graph(original: Any, self: Any) -> None:
    """PyTorch calls this on a copy of the graph."""
    original(self)
    # The first has every environment variable with TORCH or TRITON in its name.
    self.runnable_graph_str = self.inductor_post_grad_graph_str = ""
    self.inductor_provenance_stack_traces_str = None
    self._fx_graph_cache_debug_lines = []  # The parts of the key, as text.
    for name in ("cache_linemap", "cudagraph_info", "disabled_cudagraphs_reason"):
        if name in vars(self):
            setattr(self, name, _without_quotes(getattr(self, name)))


def _save_trace(original: Any, key: str, entry: Any, remote: bool) -> Any:
    entry = _changed(entry, aot_joint_graph_str=None)
    entry.aot_forward_graph_str = entry.aot_backward_graph_str = None
    for name in ("compiled_fw", "compiled_bw"):
        if found := getattr(graph := getattr(entry, name), "fx_graph_cache_info", None):
            setattr(entry, name, _changed(graph, fx_graph_cache_info=(found[0], [])))
    if stacks := getattr(entry.runtime_metadata, "tangent_source_stack_traces", None):
        entry.runtime_metadata = _changed(
            entry.runtime_metadata, tangent_source_stack_traces=_without_quotes(stacks)
        )
    return original(key, entry, remote)


def _without_quotes(value: Any) -> Any:
    """Leaves only the files, line numbers and functions in stack traces. The profiler uses them."""
    if isinstance(value, str):
        return _QUOTED_LINES.sub(r"\1", value) if 'File "' in value else value
    if type(value) in (list, tuple):
        return type(value)(map(_without_quotes, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value)]
        return _changed(value, **{name: _without_quotes(getattr(value, name)) for name in names})
    return value


def _changed(value: Any, **fields: Any) -> Any:
    """Returns a copy, since the running program keeps using `value`, which may be frozen."""
    value = copy.copy(value)
    for name, field in fields.items():
        object.__setattr__(value, name, field)
    return value
