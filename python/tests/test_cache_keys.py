"""The compile cache with keys, through Python and popcache."""

import logging
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import servers
from python_support import shell

import poppack

OPENSSL_SIGNS = "cat >message; openssl pkeyutl -sign -rawin -inkey {} -in message"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture(autouse=True)
def keys(in_own_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name in ("old", "new", "other"):
        poppack.generate_key(name)


def fill(directory="cache"):
    for name in ("old", "other", None):
        poppack.Cache(directory, signing_key=name).put({"by": name}, b"code")


def hits(place, key):
    cache = poppack.Cache("user", search_path=[place], trusted_keys=f"{key}.pub", read_only=True)
    return [name for name in ("old", "other", None) if cache.get({"by": name})]


def test_a_key_may_be_bytes_or_a_signer_and_is_then_never_pickled():
    def sign(message):
        command = OPENSSL_SIGNS.format("old")
        return subprocess.run(command, shell=True, input=message, capture_output=True).stdout

    for key in (Path("old").read_bytes(), poppack.Signer("old.pub", sign)):
        cache = poppack.Cache("cache", signing_key=key)
        assert cache.replace({"by": "old"}, b"code")
        assert hits("cache", "old") == ["old"]
        with pytest.raises(TypeError, match="private key is not pickled"):
            pickle.dumps(cache)
    assert pickle.loads(pickle.dumps(poppack.Cache("cache", signing_key="old"))).get({"by": "old"})


def test_a_signer_that_fails_does_not_fail_the_compile(caplog):
    def sign(message):
        raise ConnectionError("the KMS is down")

    cache = poppack.Cache("cache", signing_key=poppack.Signer("old.pub", sign))
    with caplog.at_level(logging.WARNING, "poppack"):
        assert cache.get_or_compile({}, lambda: b"code").binary == b"code"
    assert "cannot sign an entry" in caplog.text
    assert cache.stats().entries == 0


def test_run_gives_its_children_a_signing_command():
    script = "import os, poppack; os.chdir('/'); poppack.Cache().put({'by': 'old'}, b'code')"
    command = f"cd {Path.cwd()}; " + OPENSSL_SIGNS.format("old")
    run = 'popcache run --dir cache --signing-command "$1" --public-key old.pub -- "$2" -c "$3"'
    shell(run, command, sys.executable, script)
    shell("popinspect verify --key old.pub cache/*/*/*.pop")
    assert "--public-key" in shell("popcache run --signing-command true -- true", status=2)
    assert "empty" in shell("popcache run --signing-key '' -- true", status=2)
    assert "must be a file" in shell("popcache run --signing-key <(cat old) -- true", status=2)


def test_the_verbs_that_read_check_signatures():
    fill()
    assert shell("popcache verify cache") == "3 entries, 0 damaged\n"
    for verify in ("popcache verify --key old.pub", "POPPACK_TRUSTED_KEYS=old.pub popcache verify"):
        assert "0 damaged, 2 not trusted" in shell(verify + " cache >&2", status=1)
    assert shell("popcache list cache --trusted-key old.pub").count("(not trusted)") == 2
    empty = "POPPACK_CACHE_TRUSTED_KEYS= popcache verify cache"
    assert "trusts no key" in shell(empty, status=2)


def test_pack_signs_only_what_the_trusted_keys_accept():
    fill()
    shell("popcache pack cache -o some.pop --key old.pub --signing-key new", status=1)
    shell("popcache pack cache -o all.pop --signing-key new --sign")
    shell("popinspect verify some.pop all.pop --key new.pub")
    assert hits("some.pop", "new") == ["old"]
    assert hits("all.pop", "new") == ["old", "other", None]
    said = shell("popcache pack cache -o own.pop --signing-key old >&2", status=1)
    assert "1 entry; 2 left out" in said
    assert hits("own.pop", "old") == ["old"]
    assert "--signing-key" in shell("popcache pack cache -o none.pop --sign", status=2)
    assert "no signature" in shell("popcache pack all.pop -o none.pop --key new.pub", status=1)
    assert not Path("none.pop").exists()


def test_the_variable_alone_does_not_make_pack_vouch_for_a_vendor():
    fill()
    pack = "POPPACK_CACHE_SIGNING_KEY=old popcache pack cache -o pack.pop --key other.pub"
    shell(pack, status=1)
    assert hits("pack.pop", "old") == ["old"]
    assert hits("pack.pop", "other") == ["other"]
    shell(pack + " --sign")
    assert hits("pack.pop", "old") == ["old", "other", None]


def test_a_workers_own_entries_are_no_alarm_in_its_own_directory():
    poppack.Cache("cache", trusted_keys="old.pub").put({}, b"code")
    assert "0 not trusted" in shell("popcache verify --dir cache --key old.pub")
    assert "not trusted" not in shell("popcache list --dir cache ./cache/ --key old.pub")
    assert "1 not trusted" in shell("popcache verify cache --key old.pub >&2", status=1)
    said = shell("popcache resign cache --key old.pub --signing-key new")
    assert said == "signed 0 entries; 0 already signed; 0 left alone; 1 for this user only\n"


@as_root
def test_another_users_key_is_neither_trusted_nor_replaced(caplog):
    poppack.Cache("cache", trusted_keys="old.pub").put({}, b"code")
    key = Path("state/poppack/cache-key.pem")
    os.chown(key, 12345, 12345)
    cache = poppack.Cache("cache", trusted_keys="old.pub")
    assert cache.get_or_compile({}, lambda: b"again").binary == b"again"
    assert "belongs to another user" in caplog.text
    assert key.stat().st_uid == 12345


@as_root
def test_resign_keeps_owners_and_modes():
    poppack.Cache("cache", signing_key="old").put({}, b"code")
    shell("popcache pack cache -o cache/pack.pop; chown -R 12345:54321 cache; chmod -R g+rX cache")
    owners = "find cache -name '*.pop' -printf '%p %U %G %m\n' | sort"
    before = shell(owners)
    assert "signed 2 entries" in shell("popcache resign cache --key old.pub --signing-key new")
    assert shell(owners) == before


def test_resign_signs_only_what_the_old_key_had():
    fill()
    shell("popcache pack cache -o each.pop --compress; popcache pack cache -o plain.pop")
    shell("popcache pack cache -o whole.pop --key other.pub --signing-key old", status=1)
    resign = "popcache resign --key old.pub --signing-key new cache each.pop whole.pop >&2"
    assert "signed 4 entries; 0 already signed; 4 left alone\n" in shell(resign, status=1)
    assert hits("cache", "new") == hits("each.pop", "new") == ["old"]
    assert hits("cache", "old") == hits("each.pop", "old") == ["old"]
    assert hits("cache", "other") == hits("each.pop", "other") == ["other"]
    assert hits("whole.pop", "new") == hits("whole.pop", "old") == ["old", "other"]
    assert "signed 0 entries; 4 already signed; 4 left alone\n" in shell(resign, status=1)

    before = os.stat("plain.pop")
    shell("poppack keygen unused")
    shell("popcache resign --key unused.pub --signing-key new plain.pop", status=1)
    assert os.stat("plain.pop").st_ino == before.st_ino
    assert "--key" in shell("popcache resign --signing-key new cache", status=2)


@pytest.mark.parametrize("trusted", ["", "--key old.pub"])
def test_a_server_follows_a_rotation_with_push(tmp_path, trusted):
    with servers.redis(tmp_path) as server:
        url = server["REDIS_URL"]
        poppack.Cache("cache", remote=url, signing_key="old").put({"k": 1}, b"code")
        poppack.Cache("cache", trusted_keys="old.pub").put({"k": 2}, b"a worker's own")
        shell("popcache resign --dir cache --key old.pub --signing-key new")
        push = f'popcache push --dir cache --remote "$1" --signing-key new {trusted} >&2'
        assert "uploaded 1 entry" in shell(push, url, status=1)
        assert "1 already there" in shell(push, url, status=1)
        assert poppack.Cache("worker", remote=url, trusted_keys="new.pub").get({"k": 1})
        assert not poppack.Cache("any", remote=url, trust_remote=True).get({"k": 2})


def test_a_remote_without_keys_is_refused_everywhere(tmp_path, caplog):
    with servers.redis(tmp_path) as server:
        url = server["REDIS_URL"]
        poppack.Cache("a", remote=url, trust_remote=True).put({}, b"code")
        assert not poppack.Cache("b", remote=url).get({})
        assert "the remote is not used" in caplog.text
        assert "--trust-remote" in shell('popcache push --dir a --remote "$1"', url, status=2)
        assert "--trust-remote" in shell('popcache run --remote "$1" -- true 2>&1', url)
        assert "FAIL  remote" in shell('popcache doctor --remote "$1" >&2', url, status=1)
        assert "1 already" in shell('popcache push --dir a --remote "$1" --trust-remote', url)


def test_workers_that_start_together_agree_on_their_own_key():
    cache = "poppack.Cache('c', trusted_keys='old.pub')"
    script = f"import sys, poppack; {cache}.put(dict(k=sys.argv[1]), b'code')"
    workers = [subprocess.Popen([sys.executable, "-c", script, str(k)]) for k in range(6)]
    assert [worker.wait() for worker in workers] == [0] * 6
    assert all(poppack.Cache("c", trusted_keys="old.pub").get({"k": str(k)}) for k in range(6))
