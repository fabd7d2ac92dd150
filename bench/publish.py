"""Writes the figures of the README and of docs/performance.md from bench/results.csv."""

import argparse
import re
from pathlib import Path

import report
import results
from highlights import AMOUNTS, HEADLINES, LOSSES, TIMES
from results import Record, Records

_TOP = Path(__file__).resolve().parents[1]
_DATA = _TOP / "bench/results.csv"


def _fill(page: Path, **blocks: str) -> None:
    text = page.read_text(encoding="utf-8")
    for name, block in blocks.items():
        begin, end = f"<!--generated:{name}-->\n", "<!--end-->\n"
        before, rest = text.split(begin)
        text = f"{before}{begin}\n{block}\n{end}{rest.split(end, 1)[1]}"
    page.write_text(text, encoding="utf-8")


def _with_machines(records: list[Record]) -> tuple[list[Record], str]:
    """Marks the cases that are not from the first one's machine, and says what the marks mean."""
    machines = list(dict.fromkeys(record["machine"] for record in records))
    marked = [r | {"case": r["case"] + "†" * machines.index(r["machine"])} for r in records]
    notes = (f"{'†' * place or 'Measured'} on {name}" for place, name in enumerate(machines))
    return marked, "\n" + "; ".join(notes) + ".\n"


def _losses(records: Records) -> str:
    """Has every record that misses."""
    left = {key: record for key, record in records.items() if record["missed"]}
    rows = []
    for pattern, (case, cause) in LOSSES.items():
        keys = [key for key in left if re.fullmatch(pattern, key)]
        if ratios := sorted({left.pop(key)["ratio"] for key in keys}, key=float):
            rows.append((case, "–".join(dict.fromkeys((ratios[0], ratios[-1]))), cause))
    for record in left.values():
        case = ", against ".join(filter(None, (record["case"], record["against"])))
        rows.append((case, report.judged(record).strip("*"), f"The goal is {record['goal'] or 1}."))
    return report.table(("Case", ">Ratio", "Why"), rows)


def publish(new: Records) -> None:
    """Puts `new` into the data, and writes the pages and the chart from all of the data."""
    results.merge(_DATA, new)
    records = results.read(_DATA)
    named = {key: records[key] | {"case": case} for key, case in (TIMES | AMOUNTS).items()}

    shown, machines = _with_machines(list(named.values()))
    times, amounts = shown[: len(TIMES)], shown[len(TIMES) :]
    figures = f"{report.comparisons(times)}\n{report.amounts(amounts)}{machines}"
    _fill(_TOP / "docs/performance.md", figures=figures, losses=_losses(records))
    (_TOP / "docs/performance.svg").write_text(report.chart(times), encoding="utf-8")

    shown, machines = _with_machines([named[key] for key in HEADLINES])
    rows = ((record["case"], record["against"], record["ratio"]) for record in shown)
    headlines = report.table(("Case", "Against", ">Ratio"), rows)
    _fill(_TOP / "README.md", figures=headlines + machines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "run", nargs="?", type=Path, help="first take in these, such as build/bench/results.csv"
    )
    run = parser.parse_args().run
    publish(results.read(run) if run else {})
