"""Results as data: a CSV file with one record for each row of rows.py that has been measured."""

import csv
from pathlib import Path

from rows import ROWS, Row

# What a benchmark gives: counters, by the benchmark's name.
Results = dict[str, dict[str, float]]

Record = dict[str, str]
# By the row's key.
Records = dict[str, Record]

_COLUMNS = (
    *("key", "group", "case", "against", "unit"),
    *("value", "baseline", "ratio", "ratio_q1", "ratio_q3"),
    *("goal", "missed", "machine", "inputs"),
)


def _number(value: float) -> str:
    if value < 0.1:
        return f"{value:.2g}"
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:.0f}"


def _figures(row: Row, results: Results) -> Record | None:
    name, _, part = row.key.partition(":")
    counters = results.get(name, {})
    if row.against and part + "ratio" in counters:
        names = {"value": "ours_ms", "baseline": "other_ms"}
        figures = {
            column: _number(counters[part + names.get(column, column)])
            for column in (*names, "ratio", "ratio_q1", "ratio_q3")
        }
        # Without a goal, it is enough to be slower.
        is_missed = counters[part + "ratio"] > (row.goal or 1)
    elif not row.against and part in counters:
        figures = {"value": f"{counters[part]:.{row.decimals}f}"}
        is_missed = row.goal is not None and counters[part] > row.goal
    else:
        return None
    goal = "" if row.goal is None else _number(row.goal) if row.against else f"{row.goal:g}"
    # Judged here, since rounding can hide a miss.
    return figures | {"goal": goal, "missed": "yes" if is_missed else ""}


def records_of(results: Results, machine: str, inputs: str) -> Records:
    return {
        key: figures | {"machine": machine, "inputs": inputs}
        for key, row in ROWS.items()
        if (figures := _figures(row, results))
    }


def read(path: Path) -> Records:
    with path.open(newline="", encoding="utf-8") as file:
        return {record["key"]: record for record in csv.DictReader(file)}


def merge(path: Path, new: Records) -> None:
    """Replaces the records that have these keys, and keeps the others. Labels come from rows.py."""
    records = (read(path) if path.exists() else {}) | new
    if unknown := sorted(records.keys() - ROWS.keys()):
        raise SystemExit(f"{path}: rows.py has no row for {', '.join(unknown)}")
    temporary = path.with_suffix(".tmp")
    with temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, _COLUMNS, lineterminator="\n")
        writer.writeheader()
        for key, row in ROWS.items():
            if key in records:
                labels = {column: getattr(row, column) for column in _COLUMNS[:5]}
                writer.writerow(records[key] | labels)
    temporary.replace(path)
