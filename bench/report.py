"""Turns results into Markdown and a chart."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from results import Results
from rows import (
    CHARTED,
    COUNTS,
    FIGURES,
    LOADER_MEMORY,
    MAIN_CASES,
    MEMORY,
    NEED_A_GPU,
    TABLES,
    WEIGHTS,
    Row,
)

COMPARISONS = {"The main cases": MAIN_CASES} | TABLES


@dataclass
class Table:
    title: str
    heads: list[str]  # Those of columns of text start with <.
    rows: list[list[str]]
    missing: list[str]  # The keys of the rows that have no result.

    def text(self) -> str:
        heads = [head.lstrip("<") for head in self.heads]
        lines = ["| " + " | ".join(cells) + " |" for cells in (heads, *self.rows)]
        lines.insert(1, "|" + "".join("---|" if head[0] == "<" else "--:|" for head in self.heads))
        return "\n".join(lines) + "\n\n"


def _measured(rows: list[Row], results: Results) -> Iterator[tuple[Row, dict[str, float]]]:
    for row in rows:
        name, _, prefix = row.key.partition(":")
        if prefix + "ratio" in results.get(name, {}):
            yield row, {key.removeprefix(prefix): value for key, value in results[name].items()}


def _is_missed(row: Row, counters: dict[str, float]) -> bool:
    """Without a goal, it is enough to be slower."""
    return counters["ratio"] > (row.goal or 1)


def _number(value: float) -> str:
    if value < 0.1:
        return f"{value:.2g}"
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def _without(counter: str, names: Iterable[str], results: Results) -> list[str]:
    # A failed benchmark has a name but no counters.
    return [name for name in names if counter not in results.get(name, {})]


def _comparison(row: Row, counters: dict[str, float]) -> list[str]:
    ratio = _number(counters["ratio"])
    return [
        row.case,
        _number(counters["ours_ms"]),
        row.against,
        _number(counters["other_ms"]),
        f"**{ratio}**" if _is_missed(row, counters) else ratio,
        f"{_number(counters['ratio_q1'])}–{_number(counters['ratio_q3'])}",
        _number(row.goal) if row.goal else "",
    ]


def _comparisons(title: str, rows: list[Row], results: Results) -> Table:
    measured = list(_measured(rows, results))
    done = {row.key for row, _ in measured} | NEED_A_GPU
    return Table(
        title,
        ["<Case", "Poppack, ms", "<Against", "ms", "Ratio", "Quartiles", "Goal"],
        [_comparison(*each) for each in measured],
        [row.key for row in rows if row.key not in done],
    )


def _counts(results: Results) -> Table:
    rows = [
        [case, f"{results[name]['count']:.0f}", str(goal)]
        for name, (case, goal) in COUNTS.items()
        if "count" in results.get(name, {})
    ]
    return Table("Counts", ["<Case", "Count", "Goal"], rows, _without("count", COUNTS, results))


def _figures(title: str, results: Results) -> Table:
    def cells(value: float, case: str, goal: float | None) -> list[str]:
        shown = f"**{_number(value)}**" if goal and value > goal else _number(value)
        return [case, shown, f"{goal:g}" if goal else ""]

    cases = FIGURES[title]
    rows = [cells(results[name]["value"], *case) for name, case in cases.items() if name in results]
    return Table(title, ["<Case", "Measured", "Goal"], rows, _without("value", cases, results))


def _sizes(results: Results) -> Table:
    types = "f32", "f32, zstd", "bf16", "bf16, zstd", "bf16, ZipNN", "f16", "f16, zstd"
    rows = [
        [name, *(f"{results[f'sizes/{name}'][key]:.3f}" for key in types)]
        for name in WEIGHTS
        if f"sizes/{name}" in results
    ]
    missing = _without("f32", (f"sizes/{name}" for name in WEIGHTS), results)
    return Table("Compressed size", ["<Weights", *types], rows, missing)


def _tool_memory(results: Results) -> Table:
    keys = "writer_MiB", "reader_MiB", "index_MiB"
    rows = [
        [case, *(f"{results[name][key]:.0f}" if key in results[name] else "" for key in keys)]
        for name, case in MEMORY.items()
        if name in results
    ]
    heads = ["<MiB", "`poppack`", "`popinspect`", "The index"]
    return Table("Peak memory", heads, rows, _without("reader_MiB", MEMORY, results))


def _loader_memory(results: Results) -> Table:
    rows = []
    for name, (loader, call, goal) in LOADER_MEMORY.items():
        if name in results:
            resident, allocated = results[name]["resident_MiB"], results[name]["allocated_MiB"]
            peak = f"**{resident:,.0f}**" if goal and resident >= goal else f"{resident:,.0f}"
            rows.append([loader, call, peak, f"{allocated:,.0f}", f"under {goal}" if goal else ""])
    heads = ["<Loader", "<Case", "Extra resident, MiB", "Without mapped files", "Goal"]
    missing = _without("resident_MiB", LOADER_MEMORY, results)
    return Table("Peak memory in PyTorch", heads, rows, missing)


def tables(results: Results) -> list[Table]:
    """Every table, even an empty one, in the order of the page."""
    return [
        *(_comparisons(title, rows, results) for title, rows in COMPARISONS.items()),
        *(_figures(title, results) for title in FIGURES),
        *(make(results) for make in (_counts, _sizes, _tool_memory, _loader_memory)),
    ]


def markdown(results: Results) -> str:
    return "".join(f"### {each.title}\n\n{each.text()}" for each in tables(results) if each.rows)


def draw_chart(results: Results, path: Path) -> None:
    import matplotlib.pyplot as plt

    measured = [each for title in CHARTED for each in _measured(TABLES[title], results)]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "poppack", "font.size": 9})
    figure, axes = plt.subplots(figsize=(9, 1 + 0.25 * len(measured)), layout="constrained")
    for place, (row, counters) in enumerate(measured):
        ratio = counters["ratio"]
        colour = "#d1603d" if _is_missed(row, counters) else "#3d7ab5"
        axes.barh(place, ratio - 1, left=1, color=colour)
        axes.plot([counters["ratio_q1"], counters["ratio_q3"]], [place, place], color="black")
        if row.goal:
            axes.plot(row.goal, place, "D", color="white", markeredgecolor="black", markersize=4)
    labels = [f"{row.case}, against {row.against}".replace("`", "") for row, _ in measured]
    axes.set_yticks(range(len(measured)), labels)
    axes.set(xscale="log", ylim=(len(measured), -1))
    ticks = [1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4]
    axes.set_xticks(ticks, ["1/32", "1/16", "1/8", "1/4", "1/2", "1", "2", "4"])
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel(
        "Poppack's time over the other's: left is faster\n"
        "lines are quartiles, and ◇ is the goal\nred misses its goal, or without one is slower"
    )
    figure.savefig(path, metadata={"Date": None})
