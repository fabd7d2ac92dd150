import re
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
BLOCKS = {
    page.name: re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    for page in [TOP / "README.md", *TOP.glob("docs/*.md")]
}


@pytest.mark.parametrize("page", sorted(name for name in BLOCKS if BLOCKS[name]))
def test_the_python_of_a_page_runs(page):
    subprocess.run([sys.executable, "-c", "".join(BLOCKS[page])], check=True)
