"""Caches as each release stored them. Never change or remake one: add another.

cache-1 has the first form of entry, which holds its key as text, and cache-2 the hashed form. In
each, "plain" and "signed" are cache directories, "each.pop" is a pack of "signed", and "whole.pop"
is a pack of "plain" that is signed as a whole.
"""

import functools
import http.server
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

import poppack

FORMS = [Path(__file__).with_name(name) for name in ("cache-1", "cache-2")]
KEY = {"source": "the frozen source", "environment": {"TOKEN": "the frozen token"}, "level": 2}
FILES_KEY = {"source": "the frozen source", "level": 3}

pytestmark = pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def popcache(*words):
    return subprocess.run(["popcache", *words], check=True, capture_output=True, text=True)


def assert_hits(directory="user", **options):
    cache = poppack.Cache(directory, version="frozen", **options)
    assert cache.get(KEY).binary == b"compiled"
    assert cache.get(FILES_KEY).files == {"a.o": b"one", "b.o": b"two"}
    assert cache.get(KEY | {"source": "another"}) is None


def entries_with_text(place):
    files = [Path(place)] if Path(place).is_file() else list(Path(place).rglob("*.pop"))
    assert files
    return [file for file in files if b"the frozen" in file.read_bytes()]


@pytest.fixture
def server(form):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=form / "signed")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_the_files_are_unchanged(form):
    subprocess.run(["sha256sum", "--check", "--quiet", "files.sha256"], cwd=form, check=True)
    assert bool(entries_with_text(form)) == (form.name == "cache-1")


def test_every_place_still_hits(form):
    assert_hits(search_path=[form / "plain"])
    for place in ("signed", "each.pop", "whole.pop"):
        assert_hits(search_path=[form / place], trusted_keys=form / "key.pub")
    assert_hits(shutil.copytree(form / "signed", "own"), trusted_keys=form / "key.pub")


def test_a_server_still_hits_and_its_text_is_copied_only_for_a_signature(form, server):
    assert_hits("wary", remote=server, trusted_keys=form / "key.pub")
    assert_hits("wary", trusted_keys=form / "key.pub")
    assert not any(file.stat().st_mode & 0o77 for file in Path("wary").rglob("*.pop"))
    Path("group").mkdir()
    Path("group").chmod(0o2770)
    assert_hits("group", remote=server, trusted_keys=form / "key.pub")
    assert not any(b"the frozen" in file.read_bytes() for file in Path("group").rglob("*.pop"))
    assert_hits(remote=server, trust_remote=True)
    assert not entries_with_text("user")
    assert_hits()


def test_a_pack_of_them_has_no_text(form):
    poppack.generate_key("new")
    for place in ("plain", "signed", "each.pop", "whole.pop"):
        popcache("pack", form / place, "-o", "pack.pop")
        assert not entries_with_text("pack.pop")
        assert_hits(search_path=["pack.pop"])
    said = popcache("pack", form / "signed", "-o", "pack.pop").stderr
    assert ("sign the pack" in said) == (form.name == "cache-1")
    assert "leaving out" not in said
    keys = "--key", form / "key.pub", "--signing-key", "new"
    popcache("pack", form / "signed", "-o", "pack.pop", *keys)
    assert_hits(search_path=["pack.pop"], trusted_keys="new.pub")


def test_a_pack_is_never_one_that_its_keys_refuse(form):
    command = ["popcache", "pack", form / "signed", "-o", "pack.pop", "--key", form / "key.pub"]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if form.name == "cache-1":
        assert (done.returncode, Path("pack.pop").exists()) == (1, False)
        assert "give a signing key" in done.stderr
    else:
        assert done.returncode == 0
        assert_hits(search_path=["pack.pop"], trusted_keys=form / "key.pub")


def test_their_key_can_be_rotated(form):
    poppack.generate_key("new")
    shutil.copytree(form, "copy")
    places = "copy/signed", "copy/each.pop", "copy/whole.pop"
    popcache("resign", "--key", form / "key.pub", "--signing-key", "new", *places)
    for place in places:
        assert_hits(search_path=[place], trusted_keys="new.pub")
        assert not entries_with_text(place)
