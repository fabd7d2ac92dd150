"""What a reader of each profile is asked. spec/format.md defines the profiles."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from .case import Case
from .cases import OPTIONAL, all_cases, left_out

# The requests of each profile, with those that its optional parts add.
REQUESTS = {
    "probe": {"probe"},
    "minimal": {"probe", "read", "find", "hash", "choose", "state", "checkpoint"},
    "full": {"probe", "read", "find", "hash", "choose", "state", "checkpoint", "verify"},
}


def parts_of(profile: str) -> tuple[str, ...]:
    """The optional parts that a reader of this profile can have."""
    return ("deltas", "cross", "signatures") if profile == "probe" else OPTIONAL


def cases_of(profile: str, optional: Collection[str]) -> Iterator[Case]:
    """Each case that has something to ask of such a reader, with only those requests."""
    refusals = () if profile == "full" else left_out.cases(optional)
    for group in (all_cases(optional), refusals):
        for case in group:
            if asked := [one for one in case.exchanges if one[0]["op"] in REQUESTS[profile]]:
                yield replace(case, exchanges=asked)
