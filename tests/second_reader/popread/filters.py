"""The registry's filters."""

from .errors import UnsupportedError, require

FILTER_NONE = 0
FILTER_WIDTHS = {1: 2, 2: 4, 3: 8}


def check_filter(filter_number: int) -> None:
    """Applies to every chunk, since a later filter might change those of any codec."""
    if filter_number != FILTER_NONE and filter_number not in FILTER_WIDTHS:
        raise UnsupportedError(f"filter {filter_number} is unknown")


def filter_width(filter_number: int) -> int:
    check_filter(filter_number)
    require(filter_number in FILTER_WIDTHS, "a chunk of planes has no filter with a width")
    return FILTER_WIDTHS[filter_number]
