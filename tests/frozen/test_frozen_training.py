"""Training state, and checkpoints of two ranks. Never change or remake one: add another."""

import math
import shutil
import subprocess
from pathlib import Path

import pytest

import poppack

torch = pytest.importorskip("torch", minversion="2.11", reason="PyTorch is not installed")
import torch.distributed.checkpoint as dcp  # noqa: E402

from poppack.torch import load_state  # noqa: E402
from poppack.torch.distributed import StorageReader, StorageWriter  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")
FOLDER = Path(__file__).parent / "training-1"
KEY = FOLDER / "key.pub"
WEIGHTS = (torch.arange(600_000) % 7).float().reshape(6, -1)


@pytest.fixture(params=["given", "of the process"])
def keys(request, monkeypatch):
    if request.param == "given":
        return {"trusted_keys": KEY}
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", str(KEY))
    return {}


def empty_state():
    return {"w": torch.zeros_like(WEIGHTS), "run": {"step": 0}}


def check_checkpoint(place, **options):
    """Returns who signed it."""
    dcp.load(state := empty_state(), storage_reader=(reader := StorageReader(place, **options)))
    assert torch.equal(state["w"], WEIGHTS) and state["run"] == {"step": 7}
    return reader.signed_by


def refusal(place, **options):
    """Returns the message, once it is clear that nothing but signed values was loaded."""
    with pytest.raises(dcp.CheckpointException) as caught:
        dcp.load(state := empty_state(), storage_reader=StorageReader(place, **options))
    assert ((state["w"] == 0) | (state["w"] == WEIGHTS)).all() and state["run"]["step"] in (0, 7)
    error = caught.value
    while isinstance(error, dcp.CheckpointException):
        error = error.failures[0][0]
    assert error.code == poppack.ErrorCode.UNTRUSTED
    return str(error)


def rewrite(path, change):
    """Gives each payload to `change`, drops it for None, and corrects the checksums."""
    old = poppack.Reader(path, allow_unsigned=True)
    with old, poppack.Writer(path, attributes=old.attributes) as out:
        for section in old.sections():
            data = change(section.name, bytes(section.load()))
            if section.kind == "tensor":
                out.add_tensor(section.name, data, section.info)
            elif data is not None:
                out.add_opaque(section.name, data)


def test_the_files_are_unchanged():
    subprocess.run(["sha256sum", "--check", "--quiet", "files.sha256"], cwd=FOLDER, check=True)


@pytest.mark.parametrize("name", ["signed-afterwards.pop", "signed.pop"])
def test_the_state_still_loads(name, keys):
    state = load_state(FOLDER / "state" / name, **keys)
    assert state.pop("tied") is state["w"] and state.pop("w").tolist() == [[0, 1, 2], [3, 4, 5]]
    assert state.pop("n").tolist() == [0, 1, 2]
    assert state == {"seen": {3: None}, "betas": (0.9, math.inf)}


@pytest.mark.parametrize("name", ["unsigned", "sealed", "signed"])
def test_the_checkpoints_still_load_without_keys(name):
    assert check_checkpoint(FOLDER / name) == []


@pytest.mark.parametrize("name", ["sealed", "signed"])
def test_the_checkpoints_still_load_with_their_key_alone(name, keys, tmp_path):
    assert check_checkpoint(FOLDER / name, **keys) == [poppack.key_id(KEY)]
    poppack.generate_key(tmp_path / "other.pem")
    refusal(FOLDER / name, trusted_keys=tmp_path / "other.pem.pub")


def test_the_unsigned_checkpoint_is_still_refused(keys):
    assert "not signed" in refusal(FOLDER / "unsigned", **keys)


@pytest.mark.parametrize(
    "changed", ["w", "w@3,0", "run.step", "poppack.checkpoint.hashes", "poppack.checkpoint"]
)
def test_a_change_under_a_seal_is_refused_before_it_is_used(changed, keys, tmp_path):
    for path in shutil.copytree(FOLDER / "sealed", tmp_path / "c").iterdir():
        rewrite(path, lambda name, data: data[:-1] + b"!" if name == changed else data)
    assert "is not what was signed" in refusal(tmp_path / "c", **keys)


@pytest.mark.parametrize("dropped", ["poppack.checkpoint.seal", "poppack.checkpoint.hashes"])
def test_a_seal_and_its_hashes_cannot_be_left_out(dropped, keys, tmp_path):
    for path in shutil.copytree(FOLDER / "sealed", tmp_path / "c").iterdir():
        rewrite(path, lambda name, data: None if name == dropped else data)
    assert "signed" in refusal(tmp_path / "c", **keys)


def test_a_save_replaces_a_sealed_checkpoint(keys, tmp_path):
    place = shutil.copytree(FOLDER / "sealed", tmp_path / "c")
    dcp.save({"step": 8}, storage_writer=StorageWriter(place))
    assert len(list(place.iterdir())) == 2
