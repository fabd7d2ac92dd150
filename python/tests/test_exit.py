import subprocess
import sys

import pytest

PROGRAM = """
import io, sys, threading, time
import numpy as np
import poppack
from poppack.numpy import load_file, save, save_file

arrays = {{"a": np.ones(1 << 20)}}
save_file(arrays, "m.pop")
data = save(arrays)
section = poppack.Reader(data).tensor("a")
cache = poppack.Cache("cache")
has_run = threading.Event()

def nap(*ignored):
    time.sleep(0.002)
    return b"code"

def work():
    while True:
        {work}
        has_run.set()

class Late:
    def __del__(self, sleep=time.sleep, load=section._native.load):
        sleep(0.05)  # The daemon comes back for the GIL meanwhile.
        load()

sys.modules["late"] = Late()
threading.Thread(target=work, daemon=True).start()
assert has_run.wait(60)
"""


@pytest.mark.parametrize(
    "work",
    [
        "load_file('m.pop')",
        "load_file(data)",
        "load_file(io.BytesIO(data))",
        "load_file(open('m.pop', 'rb'))",
        "poppack.Reader(open('m.pop', 'rb'), threads=3).tensor('a').load()",
        "section.info, section.target",
        "save_file(arrays, 'other.pop', compress=True)",
        "save(arrays)",
        "cache.get_or_compile({'now': time.time()}, nap)",
        "cache.get_or_write({'now': time.time()}, nap)",
    ],
)
def test_a_busy_daemon_thread_does_not_spoil_the_exit(work):
    command = [sys.executable, "-c", PROGRAM.format(work=work)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (0, "")
