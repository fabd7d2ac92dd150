import io
from pathlib import Path

import pytest
from python_support import damage, fails

import poppack

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
from state_support import assert_same  # noqa: E402

from poppack.torch import import_file, load_model, load_state  # noqa: E402

can_import = pytest.mark.skipif(torch.__version__ < "2.10", reason="weights_only is not safe")


@can_import
def test_a_file_of_torch_save_is_imported():
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3))
    model[1].weight = model[0].weight
    state = {"model": model.state_dict(), "step": 4, "betas": (0.9, 0.99)}
    torch.save(state, "run.pt")
    import_file(Path("run.pt"), "run.pop", compress=True)
    loaded = load_state("run.pop")
    assert_same(loaded, state)
    assert loaded["model"]["0.weight"] is loaded["model"]["1.weight"]

    torch.save(model.state_dict(), "model.bin")
    with open("model.bin", "rb") as file:
        import_file(file, "model.pop")
    other = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3))
    load_model(other, "model.pop")
    assert_same(other.state_dict(), model.state_dict())


@can_import
def test_an_import_signs_also_where_the_process_requires_signatures(monkeypatch):
    poppack.generate_key("key.pem")
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", "key.pem.pub")
    torch.save({"step": 4}, "run.pt")
    import_file("run.pt", "run.pop", private_key="key.pem")
    assert load_state("run.pop") == {"step": 4}


class TouchesAFile:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@can_import
def test_an_import_runs_no_code_and_names_each_cause():
    torch.save({"a": TouchesAFile()}, "code.pt")
    with fails("UNSUPPORTED", "code.pt: it needs .*, which weights_only refuses"):
        import_file("code.pt", "out.pop")
    Path("junk.pt").write_bytes(b"junk")
    with fails("UNSUPPORTED", "junk.pt: torch.load"):
        import_file("junk.pt", "out.pop")
    with pytest.raises(FileNotFoundError, match="absent.pt"):
        import_file("absent.pt", "out.pop")
    with fails("INVALID_ARGUMENT", "not a URL"):
        import_file("s3://models/net.pt", "out.pop")
    assert not Path("ran").exists() and not Path("out.pop").exists()


@can_import
@pytest.mark.parametrize("source", [Path, lambda name: io.BytesIO(Path(name).read_bytes())])
def test_an_import_finds_damage_in_its_source(source):
    torch.save({"w": torch.full((64,), 7, dtype=torch.uint8)}, "run.pt")
    damage("run.pt", b"\7" * 64)
    with fails("CORRUPT", "run/data/0"):
        import_file(source("run.pt"), "out.pop")
    assert not Path("out.pop").exists()


@can_import
def test_a_source_without_checksums_is_imported():
    from torch.utils.serialization import config

    with config.patch({"save.compute_crc32": False}):
        torch.save(torch.ones(2), "run.pt")
    for source in ("run.pt", io.BytesIO(Path("run.pt").read_bytes())):
        import_file(source, "out.pop")
        assert_same(load_state("out.pop"), torch.ones(2))


@can_import
def test_an_import_does_not_replace_its_source():
    torch.save({"step": 1}, "run.pt")
    Path("link.pop").symlink_to("run.pt")
    for target in ("run.pt", "link.pop"):
        with fails("INVALID_ARGUMENT", "would replace it"):
            import_file("run.pt", target)
    assert torch.load("run.pt") == {"step": 1}


def test_an_import_is_refused_where_weights_only_is_not_safe(monkeypatch):
    torch.save({}, "empty.pt")
    monkeypatch.setattr(torch, "__version__", "2.9.1+cpu")
    with fails("UNSUPPORTED", "2.10 is needed"):
        import_file("empty.pt", "out.pop")
