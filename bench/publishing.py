"""Puts results into docs/performance.md."""

import re
from pathlib import Path

import report
from results import Results
from rows import CHARTED, MAIN_CASES, TABLES

_PAGE = Path(__file__).parents[1] / "docs/performance.md"
_BEGIN, _END = "<!-- Written by `tools/dev bench --publish`, -->\n\n", "<!-- up to here. -->\n"

# These show the same figures more than once, so they and the chart are replaced together.
_LINKED = {"The main cases", *CHARTED} | {
    title
    for title, rows in TABLES.items()
    if {row.key for row in rows} & {row.key for row in MAIN_CASES}
}


def _split(text: str) -> tuple[str, dict[str, str]]:
    """The text before the first heading, and the text under each."""
    head, *parts = re.split(r"^### (.*)\n\n", text, flags=re.MULTILINE)
    return head, dict(zip(parts[::2], parts[1::2], strict=True))


def publish(cpu: str, inputs: str, results: Results) -> None:
    """Replaces each table that has a result for every row, and keeps the others."""
    before, rest = _PAGE.read_text().split(_BEGIN)
    published, after = rest.split(_END)
    old_head, old = _split(published)
    _, new = _split(report.tables(results))
    missing = report.missing(results)
    kept = {title for title, keys in missing.items() if keys}
    if kept & _LINKED:
        kept |= _LINKED
    if absent := [key for title in kept - old.keys() for key in missing[title]]:
        raise SystemExit(f"Not published, as these have no result: {', '.join(absent)}")
    if kept and inputs not in old_head:
        raise SystemExit("Not published: the page is for other versions, so measure every row.")

    head = old_head if kept else f"Measured on {cpu}, {inputs}"
    note = "" if f"{cpu}," in head else f"This table was measured on {cpu}.\n\n"
    tables = "".join(
        f"### {title}\n\n{old[title] if title in kept else note + new[title]}" for title in missing
    )
    _PAGE.write_text(before + _BEGIN + head + tables + _END + after)
    if not kept & _LINKED:
        report.draw_chart(results, _PAGE.with_suffix(".svg"))
    print("Published:", "; ".join(title for title in missing if title not in kept) or "nothing")
