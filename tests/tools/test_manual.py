"""The manual agrees with itself, with the code and with the benchmarks' data."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
PAGES = sorted([*TOP.glob("*.md"), *TOP.glob("docs/*.md"), *TOP.glob("spec/*.md")])
PUBLISHED = ["README.md", "docs/performance.md", "docs/performance.svg", "bench/results.csv"]


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in target:
            file, _, anchor = target.partition("#")
            yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        name = re.sub(r"\]\(.*?\)|[^\w -]", "", heading.lower()).replace(" ", "-")
        found.append(name)
        yield name if found.count(name) == 1 else f"{name}-{found.count(name) - 1}"


def broken_links(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize(
    "page", [*PAGES, TOP / "bench/README.md"], ids=lambda page: str(page.relative_to(TOP))
)
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# The `C` API\n[1](#the-c-api) [2](a.md#comment) [`3`](b.md) `f[4](x)`\n"
        "```sh\n# comment\n```\n"
    )
    assert broken_links(page) == ["a.md#comment", "b.md#"]


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(TOP / "README.md")}
    assert [page.name for page in PAGES if page not in listed] == ["README.md"]


def test_the_table_of_variables_has_those_of_the_code():
    code = "".join(
        file.read_text()
        for folder in ("include", "src", "tools", "python")
        for file in (TOP / folder).rglob("*")
        if file.suffix in (".cpp", ".hpp", ".py", ".pth")
        and TOP / "python/tests" not in file.parents
    )
    table = (TOP / "docs/environment.md").read_text()
    first_column = "".join(re.findall(r"^\|[^|]*", table, re.MULTILINE))
    assert set(re.findall(r"`(POPPACK_\w+)`", first_column)) == set(
        re.findall(r'"(POPPACK_\w+)"', code)
    )


@pytest.fixture
def checkout():
    """Makes the current folder a copy of all that publishing reads and writes."""
    for file in [*(TOP / name for name in PUBLISHED), *TOP.glob("bench/*.py")]:
        file.parent.relative_to(TOP).mkdir(exist_ok=True)
        shutil.copy(file, file.relative_to(TOP))


def in_bench(code):
    command = [sys.executable, "-B", "-c", f"import json, publish, results, rows; {code}"]
    return subprocess.run(command, cwd="bench", check=True, stdout=subprocess.PIPE).stdout


def records():
    with open("bench/results.csv", newline="") as file:
        return {record["key"]: record for record in csv.DictReader(file)}


def test_the_published_figures_are_those_of_the_data(checkout, sh):
    Path("docs/performance.svg").unlink()
    sh("python bench/publish.py")
    for name in PUBLISHED:
        assert Path(name).read_text() == (TOP / name).read_text(), f"run bench/publish.py: {name}"


def test_the_data_has_every_row_with_its_goal(checkout):
    goals = json.loads(in_bench("print(json.dumps({k: r.goal for k, r in rows.ROWS.items()}))"))
    data = records()
    assert all(key.startswith("python/gpu") for key in goals.keys() - data.keys())
    for key, record in data.items():
        goal = float(record["goal"]) if record["goal"] else None
        assert goal == pytest.approx(goals[key], abs=0.005), key


def test_publishing_some_rows_keeps_the_others_with_their_machines(checkout):
    before = records()
    slow = {"ours_ms": 7770, "other_ms": 1000, "ratio": 7.77, "ratio_q1": 7, "ratio_q3": 8}
    new = {"python/torch_model": slow, "cancel/lock": {"value": 100.01}, "load/binary": {}}
    in_bench(f"publish.publish(results.records_of({new}, 'an abacus', ''))")

    changed = {key: record for key, record in records().items() if record != before[key]}
    assert records().keys() == before.keys()
    assert {key: (r["value"], r["missed"], r["machine"]) for key, r in changed.items()} == {
        "python/torch_model": ("7770", "yes", "an abacus"),
        "cancel/lock:value": ("100.0", "yes", "an abacus"),
    }
    readme = Path("README.md").read_text()
    assert "| PyTorch `load_model`† | safetensors | 7.77 |" in readme
    assert "† on an abacus" in readme
    figures, losses = Path("docs/performance.md").read_text().split("## Where it loses")
    assert "| 7770 | safetensors | 1000 | **7.77** |" in figures
    assert "| 7.77 |" in losses
    assert "| a wait for a lock | 100.0 ms |" in losses
