"""Chooses which of a model's tied weights to store, in a format that cannot tie them."""

from collections.abc import Mapping
from typing import Any

from .torch_sharing import covered_names, overlapping_names
from .torch_tensors import info_of


def redundant_names(state: Mapping[str, Any]) -> dict[str, str]:
    """Maps each name that need not be stored to the stored one whose memory covers it.

    Among equals the first by name is stored, as safetensors chooses.
    """
    for name, tensor in state.items():
        info_of(name, tensor)
    placed = {name: one for name, one in state.items() if one.numel() and one.data_ptr()}
    order = sorted(
        overlapping_names(placed),
        key=lambda name: (-placed[name].numel() * placed[name].element_size(), name),
    )
    undecided = {name: placed[name] for name in order}
    redundant = {}
    for kept in order:
        if kept in undecided:
            for name in covered_names(undecided, {kept}) - {kept}:
                redundant[name] = kept
                del undecided[name]
            del undecided[kept]
    return redundant
