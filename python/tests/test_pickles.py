"""Pickles that an earlier release made still load."""

import errno
import pickle
from pathlib import Path

import pytest

import poppack
import poppack.numpy

# Made at commit 13c675e, with protocol 0, which is text. Never regenerate it.
RELEASED = Path(__file__).with_name("released_objects.pickle")

INFO = poppack.TensorInfo("q4_0", (2, 32), (32, 18))
ANCHOR = poppack.Anchor("x", INFO, "input", handle="h", programs=[1])
FLOW = poppack.ProgramFlow(main=[1], names={1: "run"})
VALUES = [
    INFO,
    ANCHOR,
    FLOW,
    poppack.Metadata(anchors=[ANCHOR], flow=FLOW, training=True),
    poppack.Target({"arch": "sm_89"}, frozenset({"fp8"})),
    poppack.Unsigned(7),
    poppack.Float32(0.5),
    poppack.ErrorCode.CORRUPT,
]


@pytest.fixture(params=["released", "pickled again"])
def objects(request):
    loaded = pickle.loads(RELEASED.read_bytes())
    return loaded if request.param == "released" else pickle.loads(pickle.dumps(loaded))


def test_values_keep_their_types_and_fields(objects):
    assert objects["values"] == VALUES
    assert list(map(type, objects["values"])) == list(map(type, VALUES))


def test_errors_keep_their_codes_and_builtin_classes(objects):
    plain, system = objects["errors"]
    assert type(plain) is poppack.Error and plain.code is poppack.ErrorCode.INVALID_STATE
    assert str(plain) == "the Reader is closed"
    assert isinstance(system, poppack.Error) and isinstance(system, FileNotFoundError)
    assert (system.code, system.errno) == (poppack.ErrorCode.IO, errno.ENOENT)


def test_classes_and_functions_are_found(objects):
    assert len(objects["names"]) == 23
    for name, found in objects["names"].items():
        assert found is getattr(poppack, name)
    assert objects["load_file"] is poppack.numpy.load_file
