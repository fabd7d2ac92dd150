"""The page of `popinspect size --html`, in a real browser."""

import html
import json
import os
import re
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = [
    "</script><img src=x onerror=document.title='hacked'>",
    "<!--<script>&lt;\"'${document.title='hacked'}",
]

# What the tests do to the page, as a user would.
HELPERS = """
const all = selector => [...document.querySelectorAll(selector)];
const listed = () => all("#list span:last-child").map(one => one.textContent);
const trail = () => all("nav button").map(one => one.textContent);
const details = () => all("#details")[0].textContent;
const click = name => all("#list button")[listed().indexOf(name)].click();
function choose(selector, value, event = "change") {
  Object.assign(all(selector)[0], {value}).dispatchEvent(new Event(event));
}
"""


@pytest.fixture(autouse=True)
def needs_browser():
    if not BROWSER:
        assert not os.environ.get("REQUIRE_BROWSER"), "there is no chromium"
        pytest.skip("install chromium")


def in_browser(script, *flags):
    """What `script` returns, as the body of a function that runs after the page has loaded."""
    report = f"JSON.stringify((() => {{ {HELPERS} {script} }})())"
    added = f"<script>document.body.dataset.result = {report}</script>"
    Path("driven.html").write_text(Path("page.html").read_text() + added)
    # Root has no sandbox. No name resolves, so the browser reaches nothing.
    command = [BROWSER, "--headless", "--no-sandbox", "--user-data-dir=profile", *flags]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--window-size=1400,900", "--dump-dom", Path("driven.html").resolve().as_uri()]
    dom = subprocess.run(command, check=True, capture_output=True, text=True, timeout=100).stdout
    result = re.search(r'<body data-result="([^"]*)"', dom)
    assert result, "the script failed"
    return json.loads(html.unescape(result[1]))


def ptx(arch, symbols):
    kernels = "".join(f".entry {name}() {{{' ' * 300}}}\n" for name in symbols)
    return f".version 8.0\n.target {arch}\n{kernels}"


def spirv(name):
    """Unlike PTX, it allows any name."""
    text = name.encode() + bytes(4 - len(name) % 4)
    header = struct.pack("<5I", 0x07230203, 0x10000, 0, 9, 0)
    entry_point = struct.pack("<2H2I", 15, 3 + len(text) // 4, 6, 1) + text
    return header + entry_point + struct.pack("<2H4I2H", 54, 5, 2, 1, 0, 3, 56, 1)


def test_a_hundred_thousand_kernels_can_be_explored(sh):
    with zipfile.ZipFile("a.whl", "w") as wheel:
        wheel.writestr("old.ptx", ptx("sm_80", (f"_Z4gemmILi{i}EEvv" for i in range(75_000))))
        wheel.writestr("new.ptx", ptx("sm_90", (f"plain_{i}" for i in range(25_000))))
    sh("popinspect size a.whl --html page.html --device sm_80")
    seen = in_browser("""
        const area = one => one.offsetWidth * one.offsetHeight;
        const seen = {start: listed(), total: details(), cells: all(".cell").length};
        seen.shares = all("#map > .cell").map(cell => area(cell) / area(all("#map")[0]));
        seen.hatched = all("#map > .unused > .label").map(one => one.textContent);
        all("#map > .cell")[0].click();
        click("gemm");
        click("74800 more");
        seen.zoomed = trail();
        all("nav button")[0].click();
        seen.back = listed();
        choose("#order", "1023");
        seen.files = listed();
        choose("#search", "GEMM<74999>", "input");
        seen.found = listed();
        return seen;""")
    assert seen["start"] == seen["back"] == ["compute_80", "compute_90", "headers and padding"]
    assert "100000 kernels" in seen["total"]
    assert 2 < seen["cells"] < 2000
    assert seen["shares"][:2] == pytest.approx([0.75, 0.25], abs=0.01)
    assert [label.split()[0] for label in seen["hatched"]] == ["compute_90"]
    assert seen["zoomed"] == ["Everything", "compute_80", "gemm", "74800 more"]
    assert seen["files"][:2] == ["old.ptx", "new.ptx"]
    assert seen["found"] == ["void gemm<74999>()"]


@pytest.mark.parametrize("dark", [False, True])
def test_names_stay_legible_text(sh, dark):
    with zipfile.ZipFile("<b>.whl", "w") as wheel:
        for name in HOSTILE:
            wheel.writestr(name, spirv(name))
    sh("popinspect size '<b>.whl' --html page.html")
    seen = in_browser(
        """
        const seen = {names: []};
        for (const order of ["1023", "2301"]) {
          choose("#order", order);
          seen.names.push(listed(), all("#map > .cell > .label").map(one => one.textContent));
        }
        seen.colours = all(".cell").map(getComputedStyle).map(s => [s.color, s.backgroundColor]);
        seen.elements = all("img, b, script, [src], [href]").map(one => one.tagName);
        seen.title = document.title;
        return seen;""",
        f"--blink-settings=preferredColorScheme={0 if dark else 1}",
    )
    for names in seen["names"]:
        assert all(any(shown.startswith(name) for shown in names) for name in HOSTILE)
    assert seen["elements"] == ["SCRIPT"] * 3
    assert seen["title"] == "<b>.whl"
    assert seen["colours"]
    for pair in seen["colours"]:
        ink, paper = (sum(map(int, re.findall(r"\d+", colour))) / 3 for colour in pair)
        assert (ink - paper if dark else paper - ink) > 140
