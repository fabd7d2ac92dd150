import re
import subprocess
import sys
from pathlib import Path

import pytest
from machines import needs

TOP = Path(__file__).parents[2]
BLOCKS = {
    page.name: re.findall(
        r"^```python( slow)?\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL
    )
    for page in [TOP / "README.md", *TOP.glob("docs/*.md")]
}


NEEDS = {
    "frameworks.md": ["numba"],
    "training.md": ["torch"],
    "whole-models.md": ["jax", "peft", "torch", "transformers"],
}


@pytest.mark.parametrize(
    ("page", "mark"),
    [
        pytest.param(
            page, mark, marks=[needs(*NEEDS.get(page, [])), *[pytest.mark.slow] * bool(mark)]
        )
        for page in sorted(BLOCKS)
        for mark in sorted({mark for mark, _ in BLOCKS[page]})
    ],
)
def test_the_python_of_a_page_runs(page, mark):
    Path("page.py").write_text("".join(code for own, code in BLOCKS[page] if own == mark))
    subprocess.run([sys.executable, "page.py"], check=True)
