"""Tells whether a planner gives out the state's own tensors. Another may reuse one buffer."""

from typing import Any

from torch.distributed.checkpoint import DefaultLoadPlanner, DefaultSavePlanner


def saves_in_place(planner: Any) -> bool:
    """Whether many tensors may be resolved before any is written."""
    methods = "resolve_data", "lookup_object", "transform_object"
    return _inherits(planner, DefaultSavePlanner, methods)


def fills_in_place(planner: Any) -> bool:
    """Whether many tensors may be resolved before any is committed."""
    methods = "resolve_tensor", "lookup_tensor", "transform_tensor", "commit_tensor"
    return _inherits(planner, DefaultLoadPlanner, methods)


def _inherits(planner: Any, default: type, methods: tuple[str, ...]) -> bool:
    return all(
        getattr(getattr(planner, name, None), "__func__", None) is getattr(default, name)
        for name in methods
    )
