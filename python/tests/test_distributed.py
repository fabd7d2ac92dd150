"""torch.distributed.checkpoint in one process."""

import json
import os
import pickle
import random
import shutil
from pathlib import Path

import pytest
from python_support import damage, fails, shell

import poppack

torch = pytest.importorskip("torch", minversion="2.11", reason="PyTorch is not installed")
import torch.distributed.checkpoint as dcp  # noqa: E402
from distributed_support import load, rank_fails, rank_file, rewrite, save  # noqa: E402
from state_support import assert_same, needs_gpu  # noqa: E402
from torch.distributed.checkpoint.planner import LoadItemType  # noqa: E402

from poppack.torch.distributed import StorageReader, StorageWriter  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")
MIB = 1 << 20
STORED = Path(__file__).parents[2] / "tests/frozen/training-1"


@pytest.fixture(params=["unsigned", "signed"])
def keys(request):
    """The options of the writer, and those of the reader."""
    if request.param == "unsigned":
        return {}, {}
    poppack.generate_key("key.pem")
    return {"private_key": "key.pem"}, {"trusted_keys": "key.pem.pub"}


class BoxPlanner(dcp.DefaultLoadPlanner):
    """Fills the tensor "t" from the box at `offsets` of the stored one."""

    def __init__(self, offsets):
        super().__init__()
        self.offsets = torch.Size(offsets)

    def create_local_plan(self):
        zeros = torch.Size([0] * len(self.offsets))
        index, shape = dcp.metadata.MetadataIndex("t", zeros), self.state_dict["t"].shape
        return dcp.LoadPlan(
            [dcp.ReadItem(LoadItemType.TENSOR, index, zeros, index, self.offsets, shape)]
        )


def load_box(offsets, lengths, dtype, **options):
    return load({"t": torch.zeros(lengths, dtype=dtype)}, planner=BoxPlanner(offsets), **options)[
        "t"
    ]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_tensors_of_any_layout_and_plain_values_come_back(keys, device):
    def state(fill):
        def made(*shape, dtype=torch.float32):
            return (torch.randn(shape, device=device) * fill).to(dtype)

        tied = made(3, 4)
        tensors = {"a": tied, "tied": tied, "row": tied[1], "turned": made(700, 500).t()}
        tensors |= {"scalar": made(), "empty": made(0, 2), "flags": made(3, dtype=torch.bool)}
        tensors |= {"half": made(3, dtype=torch.bfloat16), "leaf": torch.nn.Parameter(made(2))}
        return {"model": tensors, "groups": [{"lr": fill / 10, "betas": (fill, None)}]}

    saved = state(1)
    save(saved, **keys[0])
    assert_same(load(state(0), **keys[1]), saved)
    assert torch.equal(poppack.torch.load_file(rank_file(), device)["model.a"], saved["model"]["a"])
    wider = load({"model": {"half": torch.zeros(3, device=device)}}, **keys[1])
    assert torch.equal(wider["model"]["half"], saved["model"]["half"].float())


def test_any_box_of_a_tensor_is_read(keys):
    whole, chance = torch.randn(3, 5, 70_000), random.Random(0)
    save({"t": whole}, **keys[0])
    for _ in range(20):
        ends = [sorted(chance.sample(range(length + 1), 2)) for length in whole.shape]
        box = whole[tuple(slice(*pair) for pair in ends)]
        assert torch.equal(load_box([at for at, _ in ends], box.shape, box.dtype, **keys[1]), box)
    with rank_fails("MISMATCH", r"cannot give \[1, 1, 2\] at \[0, 0, 69999\]"):
        load_box([0, 0, 69_999], [1, 1, 2], whole.dtype, **keys[1])


def test_a_tensor_may_be_larger_than_the_staging_buffer(keys):
    whole = torch.arange(18 * MIB, dtype=torch.int32).reshape(2, -1)
    save({"t": whole}, sync=False, **keys[0])
    assert torch.equal(load_box([0, 1], [2, 9 * MIB - 1], whole.dtype, **keys[1]), whole[:, 1:])


def test_only_the_chunks_that_are_needed_are_read(keys):
    whole = torch.arange(1, 7, dtype=torch.uint8).repeat_interleave(MIB).reshape(2, 3 * MIB)
    save({"t": whole}, **keys[0])
    for chunk in (1, 3, 4, 6):
        damage(rank_file(), bytes([chunk]) * 4096)
    middle = load_box([0, MIB], [2, MIB], whole.dtype, **keys[1])
    assert torch.equal(middle, whole[:, MIB : 2 * MIB])
    with rank_fails("CORRUPT", "rank-0-.*checksum"):
        load_box([0, MIB], [2, MIB + 1], whole.dtype, **keys[1])


def test_a_planner_may_change_types_and_reuse_a_buffer():
    class Halving(dcp.DefaultSavePlanner):
        def resolve_data(self, item):
            return super().resolve_data(item).half()

    class Doubling(dcp.DefaultLoadPlanner):
        buffer = torch.empty(2)

        def resolve_tensor(self, item):
            return self.buffer

        def commit_tensor(self, item, tensor):
            super().resolve_tensor(item).copy_(tensor * 2)

    save({"a": torch.ones(2), "b": torch.full((2,), 3.0)}, planner=Halving())
    state = load({"a": torch.zeros(2), "b": torch.zeros(2)}, planner=Doubling())
    assert state["a"].tolist() == [2, 2] and state["b"].tolist() == [6, 6]


@pytest.mark.parametrize("method", ["resolve_data", "lookup_object", "transform_object"])
def test_a_planner_may_save_each_tensor_from_the_same_buffer(keys, method):
    def through_buffer(self, *arguments):
        return buffer.copy_(getattr(dcp.DefaultSavePlanner, method)(self, *arguments))

    buffer, state = torch.empty(2), {"a": torch.ones(2), "b": torch.full((2,), 3.0)}
    planner = type("Reusing", (dcp.DefaultSavePlanner,), {method: through_buffer})()
    save(state, planner=planner, **keys[0])
    assert_same(load({"a": torch.zeros(2), "b": torch.zeros(2)}, **keys[1]), state)


def test_the_metadata_alone_rebuilds_the_state():
    from torch.distributed.checkpoint.state_dict_loader import _load_state_dict_from_keys

    state = {"a.b": {"list": [torch.ones(2, dtype=torch.int8)], "step": 3}}
    save(state)
    assert_same(_load_state_dict_from_keys(storage_reader=StorageReader("c")), state)


def test_saving_over_a_checkpoint_removes_only_its_files():
    writer, planner = StorageWriter("c"), dcp.DefaultSavePlanner(enable_plan_caching=True)
    dcp.save({"t": torch.ones(1)}, storage_writer=writer, planner=planner)
    first = rank_file()
    Path("c/notes.pop").touch()
    dcp.save({"t": torch.zeros(1)}, storage_writer=writer, planner=planner)
    assert rank_file() != first and Path("c/notes.pop").exists()
    assert load({"t": torch.ones(1)})["t"] == 0


def test_another_file_with_the_metadatas_name_is_not_replaced():
    os.mkdir("c")
    poppack.torch.save_state({"notes": 1}, "c/metadata.pop")
    with rank_fails("CONFLICT", "metadata.pop is not a checkpoint's"):
        save({"step": 1})
    assert os.listdir("c") == ["metadata.pop"]
    assert poppack.torch.load_state("c/metadata.pop") == {"notes": 1}
    Path("c/metadata.pop").write_bytes(b"")  # A damaged checkpoint must not stop a run from saving.
    save({"step": 1})
    assert load({"step": 0}) == {"step": 1}


def test_a_failed_save_leaves_the_folder_as_it_was():
    save({"t": torch.ones(1)})
    before = sorted(os.listdir("c"))
    with rank_fails("UNSUPPORTED", "'t': it is on the meta device"):
        save({"a": torch.ones(1), "t": torch.empty(1, device="meta")})
    with fails("IO", "absent.pem"):
        StorageWriter("c", private_key="absent.pem")
    with fails("UNSUPPORTED", "use_collectives"):
        dcp.save({"t": torch.zeros(1)}, storage_writer=StorageWriter("c"), use_collectives=False)
    assert sorted(os.listdir("c")) == before and load({"t": torch.zeros(1)})["t"] == 1


def test_ranks_that_name_different_places_on_s3_keep_the_last_checkpoint(s3):
    class WithAStrayRank(StorageWriter):
        def write_data(self, plan, planner):
            return StorageWriter("s3://models/stray").write_data(plan, planner)

    place = "s3://models/agreed"
    save({"step": 1}, place)
    with rank_fails("INVALID_ARGUMENT", "a rank wrote to s3://models/stray"):
        dcp.save({"step": 2}, storage_writer=WithAStrayRank(place))
    assert load({"step": 0}, place) == {"step": 1}


def test_a_checkpoint_id_moves_a_writer_and_a_reader_even_after_pickling():
    writer, reader = pickle.loads(pickle.dumps((StorageWriter("unused"), StorageReader("unused"))))
    dcp.save({"step": 3}, storage_writer=writer, checkpoint_id=Path("new/c"))
    dcp.load(state := {"step": 0}, storage_reader=reader, checkpoint_id="new/c")
    assert state == {"step": 3} and not Path("unused").exists()
    assert "hush" not in StorageReader("https://me:hush@127.0.0.1/c?hush").checkpoint_id


def test_the_names_of_new_folders_are_synced(monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    save({"step": 1}, "unsynced/c", sync=False)
    assert not synced
    save({"step": 1}, "new/c")
    save({"step": 2}, "new/c")
    parents = [os.stat("new").st_ino, os.stat(".").st_ino]
    assert [one for one in synced if one in parents] == parents


def test_a_writer_takes_the_options_that_suit_it():
    save({"t": torch.zeros(MIB)}, compress=True, level=1, threads=1, atomic=True, sync=None)
    assert rank_file().stat().st_size < MIB // 10
    for option in ({"atomic": False}, {"base": "earlier"}):
        with fails("UNSUPPORTED", "always whole and atomic"):
            StorageWriter("c", **option)
    with pytest.raises(TypeError, match="attributes"):
        StorageWriter("c", attributes={})


def test_neither_format_loads_what_the_other_has_replaced():
    dcp.save({"step": 1}, checkpoint_id="c")
    save({"step": 2})
    assert load({"step": 0}) == {"step": 2}
    with pytest.raises(dcp.CheckpointException, match="metadata"):
        dcp.load({"step": 0}, checkpoint_id="c")
    dcp.save({"step": 3}, checkpoint_id="c")
    os.utime("c/.metadata", (1, 1))
    with rank_fails("CONFLICT", "a later checkpoint in PyTorch's own format"):
        load({"step": 0})


def test_a_save_that_ends_before_it_renames_pytorchs_metadata_loads():
    dcp.save({"step": 1}, checkpoint_id="c")
    save({"step": 2})
    os.rename("c/.metadata.replaced", "c/.metadata")
    os.utime("c/metadata.pop", (1, 1))
    assert load({"step": 0}) == {"step": 2}


def test_a_copy_of_a_stored_checkpoint_loads_beside_pytorchs(caplog):
    shutil.copytree(STORED / "unsigned", "c")
    os.utime("c/metadata.pop", (1, 1))
    dcp.save({"run": {"step": 1}}, checkpoint_id="c")
    assert load({"run": {"step": 0}}) == {"run": {"step": 7}}
    assert "which may be later" in caplog.text


def test_a_wrong_key_for_a_seal_names_only_the_checkpoint():
    poppack.generate_key("other.pem")
    with rank_fails("UNTRUSTED", "sealed: the checkpoint's metadata: [^<]*$"):
        load({"run": {"step": 0}}, STORED / "sealed", trusted_keys="other.pem.pub")


def test_the_tool_changes_a_checkpoints_key():
    for name in ("old.pem", "new.pem"):
        poppack.generate_key(name)
    save({"step": 1}, private_key="old.pem")
    shell("poppack sign c/*.pop --key new.pem --trusted-key old.pem.pub")
    assert load({"step": 0}, trusted_keys="new.pem.pub") == {"step": 1}


def test_no_secret_is_pickled():
    poppack.generate_key("key.pem")
    pem, signer = Path("key.pem").read_bytes(), poppack.Signer("key.pem.pub", bytes)
    urls = "https://me:hush@127.0.0.1/c", "https://127.0.0.1/c?hush"
    with_headers = poppack.Url("https://127.0.0.1/c", poppack.Credentials(headers={"A": "hush"}))
    for holder in (
        *(kind(url) for kind in (StorageWriter, StorageReader) for url in (*urls, with_headers)),
        StorageWriter("c", private_key=pem),
        StorageWriter("c", private_key=signer),
        StorageReader("c", trusted_keys=pem),
    ):
        with pytest.raises(TypeError, match="is not pickled"):
            pickle.dumps(holder)
    pickled = pickle.dumps(StorageWriter("c", private_key=Path("key.pem")))
    assert pem.splitlines()[1] not in pickled
    os.chdir("..")
    dcp.save({"step": 1}, storage_writer=(writer := pickle.loads(pickled)))
    public = Path(writer.checkpoint_id).with_name("key.pem.pub")
    assert load({"step": 0}, writer.checkpoint_id, trusted_keys=public) == {"step": 1}


def test_a_bad_place_is_named():
    with pytest.raises(TypeError, match="a path or a URL, not int"):
        StorageWriter(3)
    with fails("INVALID_ARGUMENT", "empty"):
        StorageReader("")
    with rank_fails("IO", "c/metadata.pop"):
        load({"t": 0})
    save({"t": torch.ones(1)})
    with rank_fails("IO", "cannot make the folder"):
        save({}, "c/metadata.pop")


def test_files_of_different_saves_cannot_be_mixed(keys):
    for place in "cd":
        save({"t": torch.ones(1)}, place, **keys[0])
    shutil.copy(rank_file("d"), rank_file("c"))
    with rank_fails("UNTRUSTED" if keys[1] else "MISMATCH", "not the file that this checkpoint"):
        load({"t": torch.zeros(1)}, **keys[1])


@pytest.mark.parametrize("changed", ["rank-*", "metadata.pop"])
def test_a_file_that_is_rewritten_with_correct_checksums_is_refused(changed):
    poppack.generate_key("key.pem")
    save({"t": torch.ones(4)}, private_key="key.pem")
    rewrite(next(Path("c").glob(changed)), lambda name, data: data.replace(b"\x80?", b"\0@"))
    assert load({"t": torch.zeros(4)})["t"][0] == 1 + (changed == "rank-*")
    state = {"t": torch.zeros(4)}
    with rank_fails("UNTRUSTED", changed.rstrip("*")):
        load(state, trusted_keys="key.pem.pub")
    assert not state["t"].any()


def test_each_file_is_an_ordinary_signed_file():
    poppack.generate_key("key.pem")
    save({"t": torch.ones(4), "step": 1}, private_key="key.pem")
    assert len(os.listdir("c")) == 2
    shell('for file in c/*; do popinspect verify --key key.pem.pub "$file"; done')


def test_a_signer_signs_and_its_failure_keeps_the_last_checkpoint():
    def sign(message):
        if next(answers) == "refuse":
            raise RuntimeError("the KMS is down")
        Path("message").write_bytes(message)
        shell("openssl pkeyutl -sign -rawin -inkey key.pem -in message -out signature")
        return Path("signature").read_bytes()

    poppack.generate_key("key.pem")
    answers, signer = iter(["sign"] * 3 + ["refuse"]), poppack.Signer("key.pem.pub", sign)
    save({"step": 1}, private_key=signer)
    before = sorted(os.listdir("c"))
    with pytest.raises(dcp.CheckpointException, match="the KMS is down"):
        save({"step": 2}, private_key=signer)
    assert load({"step": 0}, trusted_keys="key.pem.pub") == {"step": 1}
    assert sorted(os.listdir("c")) == before


def test_a_reader_tells_which_key_signed():
    for name in ("key.pem", "other.pem"):
        poppack.generate_key(name)
    reader = StorageReader("c", trusted_keys=["key.pem.pub", "other.pem.pub"])
    for name in ("other.pem", "key.pem"):
        save({"step": 1}, private_key=name)
        dcp.load({"step": 0}, storage_reader=reader)
        assert reader.signed_by == [poppack.key_id(f"{name}.pub")]
    dcp.load({"step": 0}, storage_reader=(reader := StorageReader("c")))
    assert reader.signed_by == []


def test_the_keys_of_the_process_bind_a_load_but_not_a_save(monkeypatch):
    poppack.generate_key("key.pem")
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", "key.pem.pub")
    save({"step": 1})
    with rank_fails("UNTRUSTED", "not signed"):
        load({"step": 0})
    save({"step": 2}, private_key="key.pem")
    assert load({"step": 0}) == {"step": 2} and len(os.listdir("c")) == 2
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", "")
    with rank_fails("UNTRUSTED"):
        load({"step": 0})
    poppack.torch.save_state({"notes": 1}, "c/metadata.pop")
    with rank_fails("CONFLICT", "not a checkpoint's"):
        save({"step": 3})


def test_a_missing_or_foreign_signature_is_refused():
    for name in ("key.pem", "other.pem"):
        poppack.generate_key(name)
    save({"step": 1})
    with rank_fails("UNTRUSTED", "not signed"):
        load({"step": 0}, trusted_keys="key.pem.pub")
    save({"step": 1}, private_key=Path("other.pem").read_bytes())
    with rank_fails("UNTRUSTED"):
        load({"step": 0}, trusted_keys="key.pem.pub")
    assert load({"step": 0}, trusted_keys=["key.pem.pub", "other.pem.pub"]) == {"step": 1}
    assert load({"step": 0}) == {"step": 1}


def test_the_metadata_cannot_name_a_file_elsewhere():
    def redirect(name, text):
        document = json.loads(text)
        document["files"][0]["name"] = "../" + document["files"][0]["name"]
        return json.dumps(document).encode()

    save({"step": 1})
    rewrite("c/metadata.pop", redirect)
    with rank_fails("CORRUPT", "not the name of a rank's file"):
        load({"step": 0})


class MakesAFolder:
    def __reduce__(self):
        return os.makedirs, ("ran", 0o777, True)


def test_a_pickle_runs_code_only_if_it_is_trusted(monkeypatch):
    poppack.generate_key("key.pem")
    save({"extra": MakesAFolder()}, private_key="key.pem")
    with rank_fails("UNSUPPORTED", "'extra': it needs os.makedirs.*allow_pickles"):
        load({"extra": 0})
    assert not Path("ran").exists()
    for options in ({"allow_pickles": True}, {"trusted_keys": "key.pem.pub"}):
        load({"extra": 0}, **options)
        Path("ran").rmdir()
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", "key.pem.pub")
    load({"extra": 0})
    assert Path("ran").exists()


def test_a_pickle_is_trusted_only_if_a_signature_was_really_checked(monkeypatch):
    class Forgetful(StorageReader):
        def read_data(self, *arguments):
            os.unsetenv("POPPACK_TRUSTED_KEYS")
            return super().read_data(*arguments)

    poppack.generate_key("key.pem")
    save({"extra": MakesAFolder()}, private_key="key.pem")
    rewrite(rank_file(), lambda name, data: data)
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", "key.pem.pub")
    with rank_fails("UNTRUSTED", "taken away during the load"):
        dcp.load({"extra": 0}, storage_reader=Forgetful("c"))
    with rank_fails("UNSUPPORTED", "it needs os.makedirs"):  # os.environ still has the variable.
        load({"extra": 0})
    assert not Path("ran").exists()


def test_keys_that_os_environ_does_not_show_check_a_seal():
    os.putenv("POPPACK_TRUSTED_KEYS", str(STORED / "key.pub"))
    try:
        reader = StorageReader(STORED / "sealed")
        dcp.load(state := {"run": {"step": 0}}, storage_reader=reader)
    finally:
        os.unsetenv("POPPACK_TRUSTED_KEYS")
    assert state["run"]["step"] == 7 and reader.signed_by == [poppack.key_id(STORED / "key.pub")]


def test_saving_over_a_checkpoint_on_s3_empties_its_files(s3, s3_server, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    credentials = poppack.Credentials(
        access_key_id=s3_server["AWS_ACCESS_KEY_ID"],
        secret_access_key=s3_server["AWS_SECRET_ACCESS_KEY"],
    )
    place = poppack.Url("s3://models/again", credentials)
    poppack.generate_key("key.pem")
    for step in (1.0, 2.0):
        save({"t": torch.full((MIB,), step)}, place, private_key="key.pem")
    assert (load({"t": torch.zeros(MIB)}, place, trusted_keys="key.pem.pub")["t"] == 2).all()
    listed = s3.list_objects_v2(Bucket="models", Prefix="again/rank-")["Contents"]
    assert sorted(one["Size"] // MIB for one in listed) == [0, 4]
