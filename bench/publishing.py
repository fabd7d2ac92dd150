"""Puts results into docs/performance.md."""

import re
from pathlib import Path

import report
from results import Results
from rows import CHARTED, MAIN_CASES, TABLES

PAGE = Path(__file__).parents[1] / "docs/performance.md"
BEGIN, END = "<!-- Written by `tools/dev bench --publish`, -->\n\n", "<!-- up to here. -->\n"


def _by_title(text: str) -> dict[str, str]:
    return {found[1]: found[0] for found in re.finditer(r"### (.*)\n\n(\|.*\n)+\n", text)}


def publish(setting: str, results: Results) -> None:
    """Replaces each table that has a result for every row, and keeps the others."""
    before, rest = PAGE.read_text().split(BEGIN)
    published, after = rest.split(END)
    missing = report.missing(results)
    kept = {title for title, keys in missing.items() if keys}
    # A figure that stands twice, or in the chart too, changes everywhere or nowhere.
    linked = {"The main cases", *CHARTED}
    linked |= {
        title
        for title, rows in TABLES.items()
        if {r.key for r in rows} & {r.key for r in MAIN_CASES}
    }
    if kept & linked:
        kept |= linked
    old, new = _by_title(published), _by_title(report.tables(results))
    if kept and not published.startswith(setting):
        raise SystemExit(
            "Not published: the page is for another CPU or other versions, so measure every row."
        )
    if absent := [key for title in kept - old.keys() for key in missing[title]]:
        raise SystemExit(f"Not published, as these have no result: {', '.join(absent)}")

    tables = "".join((old if title in kept else new)[title] for title in missing)
    PAGE.write_text(before + BEGIN + setting + tables + END + after)
    if not kept & linked:
        report.draw_chart(results, PAGE.with_suffix(".svg"))
    print("Published:", "; ".join(title for title in missing if title not in kept) or "nothing")
