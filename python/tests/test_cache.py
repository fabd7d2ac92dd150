import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from python_support import damage, fails

from poppack import Cache, Reader, merge, repack


def never():
    raise AssertionError("compiled")


def test_a_key_is_compiled_once_and_its_types_count():
    cache = Cache("cache", version="1")
    assert not cache.get_or_compile({"n": 1}, lambda: b"one").was_hit
    entry = Cache("cache", version="1").get_or_compile({"n": 1}, never)
    assert entry.was_hit and entry.binary == b"one"
    assert [cache.get({"n": n}) for n in (1.0, True, "1")] == [None] * 3
    assert Cache("cache", version="2").get({"n": 1}) is None
    stats = json.loads(subprocess.check_output(["popcache", "stats", "--dir", "cache", "--json"]))
    assert (stats["hits"], stats["entries"]) == (1, 1)


def test_put_keeps_an_entry_and_replace_does_not():
    cache = Cache()
    assert cache.put({}, b"a") and not cache.put({}, b"b")
    assert cache.replace({}, b"c")
    assert cache.get({}).binary == b"c"
    assert os.listdir("xdg") == ["poppack"]


def test_a_failed_compile_raises_its_own_exception_and_stores_nothing():
    cache = Cache("cache")
    with pytest.raises(ZeroDivisionError):
        cache.get_or_compile({}, lambda: 1 / 0)
    with pytest.raises(TypeError, match="str"):
        cache.get_or_compile({}, lambda: "text")
    assert cache.get({}) is None


def test_an_entry_may_have_any_sections_and_its_writer_ends_with_the_call():
    kept = []

    def write(out):
        kept.append(out)
        out.add_tensor("table", np.arange(3))

    entry = Cache("cache").get_or_write({}, write)
    assert entry.reader.tensor("table").numpy().tolist() == [0, 1, 2]
    with fails("INVALID_STATE"):
        kept[0].add_opaque("late", b"")
    with fails("INVALID_STATE", "closes its own"):
        Cache("cache").get_or_write({"other": 1}, lambda out: out.close())


@pytest.mark.parametrize("copy", [repack, merge])
def test_an_entry_can_be_copied_to_a_file(copy):
    reader = Cache("cache").get_or_compile({}, lambda: b"code").reader
    copy(reader, "copy.pop")
    assert Reader("copy.pop").executable().load() == reader.executable().load() == b"code"
    with fails("INVALID_ARGUMENT", "allow_torn_tail"):
        copy(reader, "copy.pop", allow_torn_tail=True)


def test_threads_wait_for_one_compile():
    cache = Cache("cache")

    def compile_slowly():
        return subprocess.check_output([sys.executable, "-c", "print('code')"])

    with ThreadPoolExecutor(8) as pool:
        entries = list(pool.map(lambda _: cache.get_or_compile({}, compile_slowly), range(8)))
    assert [entry.was_hit for entry in entries].count(False) == 1


def test_damage_is_a_miss_and_a_logged_warning(caplog):
    cache = Cache("cache")
    cache.put({}, b"the binary")
    damage(next(Path("cache").rglob("*.pop")), b"the binary")
    assert cache.get_or_compile({}, lambda: b"again").binary == b"again"
    assert [(record.name, record.levelname) for record in caplog.records] == [
        ("poppack", "WARNING")
    ]


def test_a_pack_serves_a_read_only_cache():
    Cache("made").put({"k": "v"}, b"code")
    subprocess.run(["popcache", "pack", "--dir", "made", "-o", "pack.pop"], check=True)
    cache = Cache("unused", search_path=["pack.pop"], read_only=True)
    assert cache.get_or_compile({"k": "v"}, never).binary == b"code"
    assert not Path("unused").exists()
