import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from python_support import damage, fails

import poppack
from poppack.numpy import load_file, save, save_file

OLD = {"w": np.random.default_rng(1).random((700, 1000), np.float32), "step": np.array(1)}


def stepped(tensors):
    new = {"w": tensors["w"].copy(), "step": tensors["step"] + 1}
    new["w"][int(new["step"]) :: 50] += 1e-3
    return {name: np.asarray(value) for name, value in new.items()}


NEW = stepped(OLD)


def same(tensors, expected):
    return save(tensors) == save(expected)


@pytest.fixture(autouse=True)
def files(in_own_folder):
    save_file(OLD, "old.pop")
    save_file(NEW, "delta.pop", base="old.pop")


@pytest.mark.parametrize("backend", ["pread", "mmap", "direct"])
def test_a_delta_is_small_and_loads_with_its_base(backend):
    assert Path("delta.pop").stat().st_size < OLD["w"].nbytes * 0.03
    assert same(load_file("delta.pop", base="old.pop", backend=backend), NEW)
    with poppack.safe_open("delta.pop", "np", base=Path("old.pop"), backend=backend) as file:
        assert np.array_equal(pickle.loads(pickle.dumps(file)).get_slice("w")[2:9], NEW["w"][2:9])


def test_a_base_may_be_bytes_a_file_object_or_a_chain():
    old = Path("old.pop").read_bytes()
    for base in (old, io.BytesIO(old)):
        assert same(load_file("delta.pop", base=base), NEW)
    with pytest.raises(TypeError):
        pickle.dumps(poppack.Reader("delta.pop", base=old))
    chain = ["old.pop", "delta.pop"]
    save_file(stepped(NEW), "later.pop", base=chain)
    poppack.verify("later.pop", base=chain)
    reader = pickle.loads(pickle.dumps(poppack.Reader("later.pop", base=chain)))
    assert np.array_equal(reader.tensor("w").numpy(), stepped(NEW)["w"])


def test_the_error_names_the_base_that_is_needed():
    needed = poppack.Reader("old.pop").tensor("w").digest
    assert poppack.Reader("delta.pop").tensor("w").base_digest == needed
    save_file(NEW, "other.pop")
    for base in (None, "other.pop"):
        with fails("MISSING_BASE", f"{needed:032x}"):
            load_file("delta.pop", base=base)
    with fails("INVALID_ARGUMENT", "its own base"):
        save_file(NEW, "old.pop", base="old.pop")
    damage("old.pop", OLD["w"].tobytes()[:16])
    with fails("CORRUPT", f"its base, with the digest {needed:032x}: old.pop"):
        load_file("delta.pop", base="old.pop")


def test_a_delta_of_signed_code_is_applied_byte_for_byte():
    code = np.random.default_rng(2).bytes(300_000)
    for name, payload in (("v1.pop", code), ("v2.pop", b"more" + code)):
        with poppack.Writer(name) as out:
            out.add_executable("net", payload)
    poppack.generate_key("key")
    poppack.sign_file("v2.pop", "key")
    poppack.make_delta("v2.pop", "update.pop", base="v1.pop")
    assert Path("update.pop").stat().st_size < 10_000
    poppack.apply_delta("update.pop", "v1.pop", base="v1.pop", trusted_keys="key.pub")
    assert Path("v1.pop").read_bytes() == Path("v2.pop").read_bytes()
    with pytest.raises(ValueError, match="needs a base"):
        poppack.make_delta("v2.pop", "update.pop", base=[])


def test_arrays_are_updated_in_place_only_if_they_hold_the_base():
    reader, held = poppack.Reader("delta.pop"), load_file("old.pop", backend="mmap")
    requests = [(reader.tensor(name), array) for name, array in held.items()]
    held["w"][5, 5] += 1
    with fails("MISSING_BASE", "the memory holds"):
        reader.update_in_place(requests)
    assert held["step"] == 1
    held["w"][5, 5] = OLD["w"][5, 5]
    reader.update_in_place(requests)
    assert same(held, NEW)


def test_a_delta_does_not_replace_a_base_that_is_a_file_object():
    weights = {"w": np.arange(1000)}
    poppack.numpy.save_file(weights, "only.pop")
    with open("only.pop", "rb") as base, pytest.raises(poppack.Error, match="own base"):
        poppack.numpy.save_file(weights, "only.pop", base=base)
    poppack.verify("only.pop")
