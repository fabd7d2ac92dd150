"""Who may use the files of a distributed checkpoint in a folder."""

import errno
import itertools
import os
import stat
import struct
from pathlib import Path

import pytest

pytest.importorskip("torch", minversion="2.11", reason="PyTorch is not installed")
from commit_support import (  # noqa: E402
    MARKS,
    is_killed_at,
    loaded_step,
    modes,
    state_of,
    watched_steps,  # noqa: F401
)
from distributed_support import rank_file, save  # noqa: E402

pytestmark = MARKS


def test_a_killed_save_leaves_a_checkpoint_and_only_private_files_that_the_next_removes(steps):
    save(state_of(1))
    rank_file().chmod(0o600)
    Path("c/metadata.pop").chmod(0o600)
    found, most_files = set(), 0
    for moment in itertools.count():
        if not is_killed_at(steps, moment, 2):
            break
        found.add(loaded_step())
        most_files = max(most_files, len(os.listdir("c")))
        assert modes() == {0o600}
        save(state_of(1))
        assert len(os.listdir("c")) == 2
    assert found == {1, 2} and most_files == 4


def test_a_mode_that_cannot_be_set_does_not_affect_the_other_files(monkeypatch, caplog):
    def chmod(path, mode, original=os.chmod):
        if ".poppack-save" in path:
            raise PermissionError(errno.EPERM, "Operation not permitted")
        original(path, mode)

    save(state_of(1))
    for path in Path("c").iterdir():
        path.chmod(0o640)
    monkeypatch.setattr(os, "chmod", chmod)
    save(state_of(2))
    assert stat.S_IMODE(rank_file().stat().st_mode) == 0o640 and "cannot set" in caplog.text


def test_a_first_checkpoint_has_the_mode_of_any_new_file():
    before = os.umask(0o027)
    try:
        save(state_of(1))
    finally:
        os.umask(before)
    assert modes() == {0o640}


@pytest.mark.parametrize(
    ("metadata", "rank", "new"), [(0o600, 0o644, 0o600), (0o644, 0o440, 0o640), (0o666,) * 3]
)
def test_a_checkpoint_is_open_only_to_those_who_could_use_all_of_the_last(metadata, rank, new):
    save(state_of(1))
    Path("c/metadata.pop").chmod(metadata)
    rank_file().chmod(rank)
    save(state_of(2))
    assert modes() == {new}


def test_a_group_that_cannot_be_kept_gives_its_access_to_no_other(monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    groups = [1] if os.geteuid() == 0 else [one for one in os.getgroups() if one != os.getegid()]
    if not groups:
        pytest.skip("this user has only one group")
    save(state_of(1))
    for path in Path("c").iterdir():
        os.chown(path, -1, groups[0])
        path.chmod(0o640)
    save(state_of(2))
    assert modes() == {0o640} and {path.stat().st_gid for path in Path("c").iterdir()} == {
        groups[0]
    }
    monkeypatch.setattr(os, "chown", refuse)
    save(state_of(3))
    assert modes() == {0o600}


def test_access_lists_come_from_the_last_checkpoint_and_not_from_the_folder():
    def lists():
        paths = Path("c").iterdir()
        return {os.getxattr(one, name) if name in os.listxattr(one) else None for one in paths}

    # The owner may write, and only the user 12345 may also read.
    entries = (1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    name = "system.posix_acl_access"
    save(state_of(1))
    try:
        os.setxattr("c", "system.posix_acl_default", acl)
    except OSError:
        pytest.skip("this file system has no access lists")
    save(state_of(2))
    assert lists() == {None}
    for path in Path("c").iterdir():
        os.setxattr(path, name, acl)
    os.removexattr("c", "system.posix_acl_default")
    save(state_of(3))
    assert lists() == {acl}
