"""A run starts afresh where nothing was saved, and in no other case."""

import itertools
import os
import shutil
from pathlib import Path

import pytest
from python_support import damage, fails
from relay import Message, answering

import poppack

torch = pytest.importorskip("torch", minversion="2.11", reason="PyTorch is not installed")
import torch.distributed.checkpoint as dcp  # noqa: E402
from commit_support import MARKS, is_killed_at, watched_steps  # noqa: E402, F401
from distributed_support import load, rank_fails, rank_file, save  # noqa: E402

from poppack._distributed.folder import Folder, new_rank_file  # noqa: E402
from poppack._distributed.folder_commit import FolderCommit  # noqa: E402
from poppack.torch import load_state, save_state  # noqa: E402
from poppack.torch.distributed import StorageReader, is_missing  # noqa: E402

pytestmark = MARKS
STATE = {"t": torch.full((64,), 7, dtype=torch.uint8)}


class OneFile:
    """`start` is what a training script does."""

    save = staticmethod(save_state)

    @staticmethod
    def start(place, **options):
        try:
            load_state(place, **options)
        except FileNotFoundError:
            return "afresh"
        except poppack.Error as error:
            return error.code.name
        return "resumed"


class Distributed:
    save = staticmethod(save)

    @staticmethod
    def start(place, **options):
        try:
            load({"t": torch.zeros(64)}, place, **options)
        except dcp.CheckpointException as error:
            return "afresh" if is_missing(error) else error.failures[0][0].code.name
        return "resumed"


@pytest.fixture(params=[OneFile, Distributed])
def kind(request):
    return request.param


def test_only_the_checkpoint_itself_counts_as_missing(kind, place, monkeypatch):
    poppack.generate_key("key.pem")
    assert kind.start(place) == kind.start(place, trusted_keys="key.pem.pub") == "afresh"
    kind.save(STATE, place)
    assert kind.start(place) == "resumed"
    assert kind.start(place, trusted_keys="key.pem.pub") == "UNTRUSTED"
    assert kind.start(place, trusted_keys="absent.pub") == "IO"
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", "absent.pub")
    assert kind.start(place) not in ("afresh", "resumed")


def test_a_damaged_checkpoint_is_not_missing(kind):
    kind.save(STATE, "c")
    damage("c" if kind is OneFile else rank_file(), b"\7" * 64)
    assert kind.start("c") == "CORRUPT"
    Path("c" if kind is OneFile else "c/metadata.pop").write_bytes(b"")
    assert kind.start("c") in ("TRUNCATED", "NOT_POPPACK")


def test_a_link_whose_target_is_gone_is_not_missing(kind):
    assert kind.start("new/folder/c") == "afresh"
    Path("latest").symlink_to("unmounted")
    assert kind.start("latest") == kind.start("latest/c") == "IO"
    os.mkdir("unmounted")
    assert kind.start("latest/c") == "afresh"


def test_a_delta_without_its_base_is_not_missing():
    save_state(STATE, "base.pop")
    save_state(STATE, "delta.pop", base="base.pop")
    os.remove("base.pop")
    with fails("IO", "base.pop"):
        load_state("delta.pop", base="base.pop")
    assert OneFile.start("delta.pop", base="base.pop") == OneFile.start("") == "IO"


def test_a_missing_bucket_or_file_of_credentials_is_not_a_missing_checkpoint(kind, s3):
    assert kind.start("s3://modles/c") == "IO"
    assert kind.start(poppack.Url("s3://models/none", lambda _: open("token"))) == "IO"  # noqa: SIM115


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Message(404), "afresh"),
        (Message(404, headers={"X-Error-Code": "EntryNotFound"}), "afresh"),
        (Message(404, headers={"X-Error-Code": "RepoNotFound"}), "IO"),
        (Message(410), "IO"),
        (Message(403), "IO"),
        (Message(503), "IO"),
    ],
)
def test_only_a_server_that_says_so_lacks_the_checkpoint(kind, reply, outcome, monkeypatch):
    monkeypatch.setenv("POPPACK_REMOTE_RETRIES", "0")
    with answering(lambda request: reply) as url:
        assert kind.start(f"{url}/c") == outcome


def test_a_checkpoint_that_has_lost_a_file_is_not_missing():
    save(STATE)
    shutil.copytree("c", "d")
    rank_file().unlink()
    os.remove("d/metadata.pop")
    assert (Distributed.start("c"), Distributed.start("d")) == ("IO", "CORRUPT")
    with rank_fails("IO", "rank-0-"):
        load(dict(STATE))
    rank_file("d").unlink()
    assert Distributed.start("d") == "afresh"


def test_a_checkpoint_on_s3_that_has_lost_a_ranks_file_is_not_missing(s3):
    save(STATE, "s3://models/lost")
    (file,) = s3.list_objects_v2(Bucket="models", Prefix="lost/rank-")["Contents"]
    s3.delete_object(Bucket="models", Key=file["Key"])
    assert Distributed.start("s3://models/lost") == "IO"


def test_a_checkpoint_on_s3_is_missing_only_until_a_save_has_finished(s3, steps):
    outcomes = set()
    for moment in itertools.count():
        if not is_killed_at(steps, moment, 1, place := f"s3://models/first-{moment}"):
            break
        try:
            outcomes.add(bool(StorageReader(place).read_metadata()))
        except FileNotFoundError:
            outcomes.add(False)
    assert outcomes == {False, True}
    s3.delete_object(Bucket="models", Key=f"first-{moment}/metadata.pop")
    assert Distributed.start(place) == "CORRUPT"
    s3.delete_object(Bucket="models", Key=f"first-{moment}/.poppack-saved")
    assert Distributed.start(place) == "afresh"


def test_a_killed_save_does_not_hide_that_the_metadata_is_lost(steps):
    for moment in itertools.count():
        save(STATE, place := f"c{moment}")
        if not is_killed_at(steps, moment, 1, place):
            break
        os.remove(f"{place}/metadata.pop")
        assert Distributed.start(place) == "CORRUPT"


def test_a_checkpoint_of_another_kind_is_not_missing(s3):
    dcp.save(STATE, checkpoint_id="theirs")
    s3.put_object(
        Bucket="models", Key="theirs/.metadata", Body=Path("theirs/.metadata").read_bytes()
    )
    assert Distributed.start("theirs") == Distributed.start("s3://models/theirs") == "UNSUPPORTED"
    save_state(STATE, "file")
    assert Distributed.start("file") == OneFile.start("theirs") == "IO"


def test_a_first_save_that_is_killed_leaves_a_checkpoint_or_none(steps):
    outcomes = set()
    for moment in itertools.count():
        if not is_killed_at(steps, moment, 1, place := f"c{moment}"):
            break
        try:
            outcomes.add(bool(StorageReader(place).read_metadata()))
        except FileNotFoundError:
            outcomes.add(False)
    assert outcomes == {False, True}


def test_a_save_that_is_killed_as_it_removes_a_failed_first_one_leaves_none(steps):
    save(STATE, "failed")
    os.rename("failed/metadata.pop", f"failed/.poppack-save-{'a' * 32}.tmp")
    for moment in itertools.count():
        place = shutil.copytree("failed", f"c{moment}")
        assert is_killed_at(steps, moment, 1, place)
        with pytest.raises(FileNotFoundError):
            StorageReader(place).read_metadata()
        is_cleared = not list(Path(place).glob("rank-*"))
        save(STATE, place)
        assert len(os.listdir(place)) == 2
        if is_cleared:
            break


def test_a_first_save_that_is_given_up_with_files_left_is_missing():
    os.mkdir("c")
    commit = FolderCommit(Folder("c"), sync=False)
    Path("c", new_rank_file(1)).touch()
    commit.abandon(set())
    assert Distributed.start("c") == "afresh"


def test_other_errors_and_too_few_ranks_are_not_a_missing_checkpoint():
    class Failing(dcp.DefaultLoadPlanner):
        def create_local_plan(self):
            Path("absent").read_text()

    with pytest.raises(dcp.CheckpointException) as caught:
        load(dict(STATE))
    assert is_missing(caught.value, 1) and not is_missing(caught.value, 2)
    save(STATE)
    with pytest.raises(dcp.CheckpointException, match="absent") as caught:
        load(dict(STATE), planner=Failing())
    assert not is_missing(caught.value) and not is_missing(FileNotFoundError())
