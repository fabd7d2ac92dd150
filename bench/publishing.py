"""Puts results into docs/performance.md."""

import re
import shutil
from pathlib import Path

import report
from results import Results
from rows import CHARTED, MAIN_CASES

_PAGE = Path(__file__).parents[1] / "docs/performance.md"
_BEGIN, _END = "<!-- Written by `tools/dev bench --publish`, -->\n\n", "<!-- up to here. -->\n"

# These show the same figures more than once, so they and the chart are replaced together.
_LINKED = set(CHARTED) | {
    title
    for title, rows in report.COMPARISONS.items()
    if {row.key for row in rows} & {row.key for row in MAIN_CASES}
}


def _split(text: str) -> tuple[str, dict[str, str]]:
    """The text before the first heading, and the text under each."""
    head, *parts = re.split(r"^### (.*)\n\n", text, flags=re.MULTILINE)
    return head, dict(zip(parts[::2], parts[1::2], strict=True))


def publish(cpu: str, inputs: str, results: Results, chart: Path) -> None:
    """Replaces each table that has a result for every row, and keeps the others."""
    before, rest = _PAGE.read_text().split(_BEGIN)
    published, after = rest.split(_END)
    old_head, old = _split(published)
    new = {table.title: table for table in report.tables(results)}
    kept = {title for title, table in new.items() if table.missing}
    if kept & _LINKED:
        kept |= _LINKED
    if absent := [key for title in kept - old.keys() for key in new[title].missing]:
        raise SystemExit(f"Not published, as these have no result: {', '.join(absent)}")
    if kept and inputs not in old_head:
        raise SystemExit("Not published: the page is for other versions, so measure every row.")

    head = old_head if kept else f"Measured on {cpu}, {inputs}"
    note = "" if f"{cpu}," in head else f"This table was measured on {cpu}.\n\n"
    tables = "".join(
        f"### {title}\n\n{old[title] if title in kept else note + table.text()}"
        for title, table in new.items()
    )
    _PAGE.write_text(before + _BEGIN + head + tables + _END + after)
    if not kept & _LINKED:
        shutil.copyfile(chart, _PAGE.with_suffix(".svg"))
    print("Published:", "; ".join(title for title in new if title not in kept) or "nothing")
