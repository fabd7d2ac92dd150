"""Turns records into Markdown tables and a chart."""

import html
import math
from collections.abc import Iterable, Sequence

from results import Record


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The heads of columns of numbers start with >."""
    lines = [f"| {' | '.join(cells)} |" for cells in ([head.lstrip(">") for head in heads], *rows)]
    lines.insert(1, "|" + "".join("--:|" if head[0] == ">" else "---|" for head in heads))
    return "\n".join(lines) + "\n"


def judged(record: Record) -> str:
    """The figure that the goal is for, in bold if it misses."""
    figure = record["ratio"] or f"{record['value']} {record['unit']}"
    return f"**{figure}**" if record["missed"] else figure


def comparisons(records: Iterable[Record]) -> str:
    rows = (
        (r["case"], r["value"], r["against"], r["baseline"], judged(r), r["goal"]) for r in records
    )
    return table(("Case", ">Poppack, ms", "Against", ">ms", ">Ratio", ">Goal"), rows)


def amounts(records: Iterable[Record]) -> str:
    return table(
        ("Case", ">Measured", ">Goal"), ((r["case"], judged(r), r["goal"]) for r in records)
    )


def chart(records: Sequence[Record]) -> str:
    """An SVG with a bar for each ratio, on a logarithmic axis."""
    step, bottom = 20, 20 * len(records) + 10

    def x(ratio: str | float) -> int:
        return round(750 + 46 * math.log2(min(max(float(ratio), 1 / 64), 4)))

    def text(left: int, y: int, anchor: str, words: str) -> str:
        return f'<text x="{left}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'

    def line(path: str, colour: str, width: int = 1) -> str:
        return f'<path d="{path}" stroke="{colour}" stroke-width="{width}" fill="white"/>'

    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for power in range(-6, 3):
        at, label = x(2**power), str(2**power) if power >= 0 else f"1/{2**-power}"
        shapes.append(line(f"M{at},5V{bottom}", "#ddd" if power else "black"))
        shapes.append(text(at, bottom + 15, "middle", label))
    for place, record in enumerate(records):
        y, colour = 18 + step * place, "#d1603d" if record["missed"] else "#3d7ab5"
        label = f"{record['case']}, against {record['against']}".replace("`", "")
        shapes.append(text(465, y + 4, "end", label))
        shapes.append(line(f"M{x(1)},{y}H{x(record['ratio'])}", colour, 14))
        shapes.append(line(f"M{x(record['ratio_q1'])},{y}H{x(record['ratio_q3'])}", "black", 2))
        if record["goal"]:
            shapes.append(line(f"M{x(record['goal']) - 4},{y}l4,-4l4,4l-4,4z", "black"))
    legend = "Left is faster. Lines are quartiles, ◇ is the goal, and red is a miss."
    shapes.append(text(850, bottom + 35, "end", legend))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="860" height="{bottom + 45}"'
        ' font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, *shapes, "</svg>\n"])
