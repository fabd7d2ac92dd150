"""What is special to encryption in Python. test_options.py tries it with each saver and loader."""

import io
import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
import servers
from python_support import fails

import poppack
from poppack._state.options import for_later
from poppack.numpy import load_file, save_file

WEIGHTS = np.random.default_rng(1).random(400_000)
SERVICE = poppack.KeyService("k", wrap=lambda key: key[::-1], unwrap=lambda body: body[::-1])


@pytest.fixture
def me():
    """The public key of the file "key", to which "a.pop" is encrypted."""
    public_key = poppack.generate_identity("key")
    save_file({"w": WEIGHTS}, "a.pop", encrypt_to=public_key)
    return public_key


@pytest.fixture
def temporary(monkeypatch):
    """The folder for temporary files."""
    (folder := Path("temporary").absolute()).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def test_an_identity_is_a_path_or_bytes_or_a_service(me):
    poppack.add_recipients("a.pop", "a.pop", SERVICE, identity="key")
    poppack.generate_identity("other")
    for identity in Path("key"), Path("key").read_bytes(), SERVICE, ["other", "key"]:
        assert np.array_equal(load_file("a.pop", identity=identity, backend="mmap")["w"], WEIGHTS)


def test_a_slip_writes_no_plain_file_and_shows_no_key(me):
    secret = Path("key").read_text().split()[-1]
    for recipients in [], "", secret, poppack.KeyService("k"):
        with pytest.raises(poppack.Error) as caught:
            save_file({"w": WEIGHTS}, "b.pop", encrypt_to=recipients)
        assert secret not in str(caught.value)
    with fails("INVALID_ARGUMENT", "encrypt_to"):
        save_file({"w": WEIGHTS}, "b.safetensors", encrypt_to=me)
    with fails("INVALID_ARGUMENT", "only recipients encrypt"):
        save_file({"w": WEIGHTS}, "b.pop", identity="key")
    with fails("INVALID_ARGUMENT", "only recipients encrypt"):
        for_later({"identity": "key"})
    save_file({"w": WEIGHTS}, "a.safetensors")
    with fails("INVALID_ARGUMENT", "only recipients encrypt"):
        poppack.import_file("a.safetensors", "b.pop", identity="key")
    for recipients, cause in {f"{me},{me}": "more than one key", "me.pub": "of a file"}.items():
        with fails("INVALID_ARGUMENT", cause):
            save_file({"w": WEIGHTS}, "b.pop", encrypt_to=recipients)
    with pytest.raises(TypeError, match="not bytes$"):
        save_file({"w": WEIGHTS}, "b.pop", encrypt_to=secret.encode())
    with fails("INVALID_ARGUMENT", "^a str is the path"):
        load_file("a.pop", identity=secret)
    with fails("UNSUPPORTED", "encrypted"):
        poppack.Writer.append("a.pop", identity="key")
    assert sorted(os.listdir()) == ["a.pop", "a.safetensors", "key"]


def test_what_a_service_raises_reaches_the_caller():
    def refuse(_):
        raise PermissionError("the KMS says no")

    save_file({"w": WEIGHTS}, "a.pop", encrypt_to=SERVICE)
    refusing = poppack.KeyService("k", wrap=refuse, unwrap=refuse)
    with pytest.raises(PermissionError, match="says no"):
        save_file({}, "a.pop", encrypt_to=refusing)
    with pytest.raises(PermissionError, match="says no"):
        load_file("a.pop", identity=refusing)
    assert np.array_equal(load_file("a.pop", identity=SERVICE)["w"], WEIGHTS)


def test_only_the_path_of_a_key_is_pickled(me):
    pickled = pickle.dumps(poppack.safe_open("a.pop", "numpy", identity="key"))
    for identity in Path("key").read_bytes(), ["key", SERVICE]:
        with pytest.raises(TypeError, match="not pickled"):
            pickle.dumps(poppack.Reader("a.pop", identity=identity))
    os.chdir("/")
    assert np.array_equal(pickle.loads(pickled).get_slice("w")[5:9], WEIGHTS[5:9])


def test_a_pipe_that_is_to_be_encrypted_stays_in_memory(me, temporary):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    temporary.rmdir()
    np.save("w.npy", WEIGHTS)
    poppack.import_file(Pipe(Path("w.npy").read_bytes()), "a.pop", name="w", encrypt_to=me)
    poppack.repack(Pipe(poppack.numpy.save({"w": WEIGHTS})), "b.pop", encrypt_to=me)
    for name in "a.pop", "b.pop":
        assert np.array_equal(load_file(name, identity="key")["w"], WEIGHTS)


def test_a_url_is_written_and_gains_a_recipient_in_place(me, s3, tmp_path):
    url = f"s3://models/{tmp_path.name}.pop"
    save_file({"w": WEIGHTS}, url, encrypt_to=me)
    poppack.add_recipients(url, url, SERVICE, identity="key")
    poppack.verify(url, identity=SERVICE)
    assert np.array_equal(load_file(url, identity="key")["w"], WEIGHTS)


def test_a_url_is_read_by_ranges(me):
    with servers.web_and_redis() as web:
        url, stored = web["HTTP_URL"] + "/a.pop", Path(web["HTTP_ROOT"], "a.pop")
        save_file({"w": WEIGHTS}, stored, encrypt_to=me)
        with stored.open("r+b") as file:
            file.seek(2_500_000)
            file.write(b"not read")
        with poppack.safe_open(url, "numpy", identity="key") as file:
            assert np.array_equal(file.get_slice("w")[5:9], WEIGHTS[5:9])
            with fails("CORRUPT", "authentication"):
                file.get_tensor("w")


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_checkpoint_hides_its_keys_and_is_replaced_without_an_identity(me, keys):
    torch = pytest.importorskip("torch", minversion="2.11")
    from distributed_support import load, rank_fails, rank_file, save

    for step in 1, 2:
        save({"secret": torch.full((3,), step)}, encrypt_to=me, **keys[0])
    assert rank_file().read_bytes().startswith(b"age-")
    metadata = poppack.Reader("c/metadata.pop")
    assert not any(b"secret" in bytes(one) for one in metadata.load(metadata.sections()))
    state = {"secret": torch.zeros(3, dtype=torch.int64)}
    with rank_fails("MISSING_IDENTITY", "metadata: it is encrypted"):
        load(state, **keys[1])
    assert load(state, identity="key", **keys[1])["secret"].tolist() == [2, 2, 2]


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_encrypted_files_of_earlier_saves_leave_a_bucket(me, s3, tmp_path):
    torch = pytest.importorskip("torch", minversion="2.11")
    from distributed_support import save

    place = f"s3://models/{tmp_path.name}/"
    save({"w": torch.ones(3)}, place, encrypt_to=me)
    save_file({}, f"{place}rank-0-{0:032}.pop", encrypt_to=me)
    earlier = set(poppack.list_files(place, prefix="rank-"))
    save({"w": torch.ones(3)}, place, encrypt_to=me)
    (left,) = poppack.list_files(place, prefix="rank-")
    assert len(earlier) == 2 and left not in earlier


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_an_encrypted_file_with_the_metadatas_name_is_not_replaced(me):
    pytest.importorskip("torch", minversion="2.11")
    from distributed_support import rank_fails, save

    os.renames("a.pop", "c/metadata.pop")
    with rank_fails("CONFLICT", "is not a checkpoint's"):
        save({"step": 1})
    assert np.array_equal(load_file("c/metadata.pop", identity="key")["w"], WEIGHTS)


def test_a_pretrained_model_is_unpacked_only_into_memory(me, keys, temporary):
    transformers = pytest.importorskip("transformers")
    from pretrained_support import assert_same_weights, tiny_bert

    from poppack._core.memory_files import memory_folder
    from poppack.transformers import from_pretrained

    tiny_bert("bert")
    poppack.import_folder("bert", "a.pop", encrypt_to=me, **keys[0])
    model = from_pretrained(transformers.AutoModel, "a.pop", identity="key", **keys[1])
    assert_same_weights(model, transformers.AutoModel.from_pretrained("bert"))
    assert model.name_or_path == os.path.abspath("a.pop")
    folders = []
    from_pretrained(lambda folder: folders.append(folder), "a.pop", identity="key", **keys[1])
    assert Path(folders[0]).parents[1].samefile(memory_folder())
    assert not Path(folders[0]).parent.exists()
    with fails("UNSUPPORTED", "offload_folder"):
        from_pretrained(transformers.AutoModel, "a.pop", identity="key", offload_folder="disk")


@pytest.mark.slow
def test_a_compiled_program_is_not_unpacked_to_the_disk(me, temporary):
    torch = pytest.importorskip("torch", minversion="2.16")
    from poppack.torch import load_compiled, save_compiled

    net, given = torch.nn.Linear(2, 2), torch.ones(2)
    save_compiled(torch.export.export(net, (given,)), "a.pop", encrypt_to=me)
    before = set(temporary.rglob("*"))
    loaded = load_compiled("a.pop", identity="key")
    torch.testing.assert_close(loaded(given), net(given))
    made = set(temporary.rglob("*")) - before
    assert made and all(one.is_dir() or "memfd:" in os.path.realpath(one) for one in made)
    assert "/memfd:poppack" in Path("/proc/self/maps").read_text()
    del loaded
    assert set(temporary.rglob("*")) == before
