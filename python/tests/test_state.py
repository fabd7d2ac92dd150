import collections
import enum
import io
import json
import math
import random
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from python_support import damage, fails

import poppack

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
from state_support import assert_same, needs_gpu  # noqa: E402

from poppack.torch import (  # noqa: E402
    load_file,
    load_state,
    save_file,
    save_state,
    save_state_async,
)


@pytest.fixture(params=["at once", "in the background"])
def save(request):
    if request.param == "at once":
        return save_state
    return lambda *arguments, **options: save_state_async(*arguments, **options).result()


def values_of_every_kind():
    image = torch.arange(120.0).reshape(2, 3, 4, 5)
    return {
        "plain": [None, True, 0, -1, 1.0, -0.0, 1e-320, 0.1, "", "é\0\udc80", 1 - 2j],
        "large": [1 << 53, (1 << 53) + 1, -(1 << 127), 1 << 20_000],
        "not finite": [math.inf, -math.inf, struct.unpack(">d", b"\xff\xf8\0\0\0\0\0\7")[0]],
        "bytes": [b"", bytes(range(256)), bytearray(b"x")],
        "empty": [{}, [], (), set(), collections.OrderedDict(), torch.empty(0, 3), np.empty(0)],
        "keys": {1: 0, "1": 1, None: 2, 1.5: 3, (1, "a"): 4, b"k": 5, np.int64(7): 6, "type": 7},
        "looks like a node": {"type": "tensor", "name": "absent"},
        "sets": [{1, "a", (2, 3)}, frozenset({None})],
        "counter": collections.Counter({30: 1, 80: 2}),
        "deque": collections.deque([1, torch.ones(1)], maxlen=5),
        "default": [collections.defaultdict(list, a=[1]), collections.defaultdict(None)],
        "module": torch.nn.Sequential(torch.nn.BatchNorm1d(2)).state_dict(),
        "torch": [torch.Size([2, 3]), torch.Size(), torch.bfloat16, torch.device("cuda:1")],
        "tensors": [torch.tensor(3), torch.tensor([True]), torch.ones(3, dtype=torch.bfloat16)],
        "layouts": [image.contiguous(memory_format=torch.channels_last), image[0, 0].t()],
        "leaves": [
            torch.ones(2, requires_grad=True),
            torch.nn.Parameter(torch.ones(2)),
            torch.nn.Parameter(torch.ones(2), requires_grad=False),
        ],
        "arrays": [np.eye(2), np.array(3), np.array(["ab", "c"]), np.eye(3, dtype="u2")[:, 1]],
        "scalars": [np.float64(0.5), np.float32("nan"), np.bool_(True), np.datetime64("2020")],
        "random": [random.getstate(), np.random.get_state(), torch.get_rng_state()],
        "generator": np.random.default_rng(1).bit_generator.state,
    }


@pytest.mark.parametrize("compress", [False, True])
def test_every_kind_of_value_comes_back_as_it_was(save, compress):
    state = values_of_every_kind()
    save(state, "s.pop", compress=compress)
    assert_same(load_state("s.pop"), state)


@pytest.mark.parametrize("state", [None, 3, [], torch.ones(2), (torch.ones(1), 2)], ids=repr)
def test_the_state_need_not_be_a_dict(save, state):
    save(state, file := io.BytesIO())
    assert_same(load_state(file.getvalue()), state)


def test_views_keep_their_values(save):
    whole, wave = torch.arange(12.0).reshape(3, 4), torch.tensor([1 + 2j])
    views = [whole[:, ::2], whole[1], whole[0].expand(2, 4), wave.conj(), wave.conj().imag]
    save([*views, np.arange(3, dtype=">i4")], "s.pop")
    assert [one.tolist() for one in load_state("s.pop")] == [v.tolist() for v in views] + [
        [0, 1, 2]
    ]


def test_tied_tensors_are_stored_once_and_tied_again(save):
    weight, array = torch.nn.Parameter(torch.randn(1 << 16)), np.arange(4)
    turned = torch.randn(4, 3).t()
    square = weight.detach().view(256, 256)
    save([weight, weight, square, turned, turned, array, array], "s.pop")
    assert Path("s.pop").stat().st_size < 1.2 * 4 * weight.numel()
    state = load_state("s.pop")
    assert state[0] is state[1] and state[3] is state[4] and state[5] is state[6]
    assert state[2].data_ptr() == state[0].data_ptr() and not state[2].requires_grad
    assert_same(state[2], square)


def test_tensors_are_named_by_their_paths_even_if_those_collide():
    state = {
        "optimizer": {
            "state": {0: {"exp_avg": torch.tensor(0)}, "0": {"exp_avg": torch.tensor(1)}}
        },
        "a.b#2": torch.tensor(2),
        "a.b": torch.tensor(3),
        "a": {"b": torch.tensor(4), "../c\udc80": [torch.tensor(5)]},
        "x" * 20_000: torch.tensor(6),
    }
    save_state(state, "s.pop")
    assert list(load_file("s.pop")) == [
        *("optimizer.state.0.exp_avg", "optimizer.state.0.exp_avg#2"),
        *("a.b#2", "a.b", "a.b#3", "a.../c\\udc80.0", "x" * 1024),
    ]
    assert_same(load_state("s.pop"), state)


def test_both_kinds_of_save_write_the_same_bytes():
    state = values_of_every_kind()
    save_state(state, "a.pop")
    save_state_async(state, "b.pop").result()
    assert Path("a.pop").read_bytes() == Path("b.pop").read_bytes()


def test_the_tree_is_as_the_specification_shows():
    example = (Path(__file__).parents[2] / "spec/state.md").read_text().split("```json\n")[1]
    save_state({"w": torch.ones(2), "betas": (0.9, math.inf), "seen": {3: None}}, "s.pop")
    section = poppack.Reader("s.pop").opaque("poppack.state")
    assert json.load(section.open()) == json.loads(example.split("```")[0])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (len, r"state\['a'\]\[1\]: its type, builtin_function_or_method, cannot"),
        (torch.nn.ReLU(), r"\[1\]: .*ReLU, cannot be saved; save its state_dict"),
        (collections.namedtuple("Point", "x")(1), r"\[1\]: .*Point"),
        (enum.IntEnum("Mode", "ON").ON, r"\[1\]: .*Mode"),
        (collections.defaultdict(lambda: 1), r"\[1\]: its default_factory"),
        ({(torch.ones(1),): 1}, r"\[1\].keys\(\)\[0\]: a tensor cannot be a key"),
        ("\ud83d\ude00", r"\[1\]: it has a surrogate pair"),
        (np.bytes_(b"a\0"), r"\[1\]: NumPy would drop"),
        (np.str_("a\0"), r"\[1\]: NumPy would drop"),
        (np.ma.masked_array([1]), r"\[1\]: .*MaskedArray"),
        (np.array([None]), "'a.1': the dtype object"),
        (torch.eye(2).to_sparse(), "'a.1': it is sparse"),
        (torch.empty(1, device="meta"), "'a.1': it is on the meta device"),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("start", [save_state, save_state_async])
def test_what_cannot_be_saved_is_refused_at_once_by_its_path(start, value, message):
    with fails("UNSUPPORTED", message):
        start({"a": [0, value]}, "s.pop")
    assert not Path("s.pop").exists()


def test_a_cycle_is_refused_but_a_repeat_is_not():
    shared = [1]
    state = {"a": shared, "b": shared}
    save_state(state, "s.pop")
    assert load_state("s.pop") == state
    shared.append({"up": shared})
    with fails("INVALID_ARGUMENT", r"state\['a'\]\[1\]\['up'\]: it is state\['a'\] again"):
        save_state(state, "s.pop")


def test_the_deepest_state_that_is_saved_also_loads():
    state = 0
    for _ in range(100):
        state = {0: state}
    save_state(state, "s.pop")
    assert load_state("s.pop") == state
    with fails("LIMIT_EXCEEDED", "nested more than 100 deep"):
        save_state([state], "s.pop")


def write_tree(text):
    with poppack.Writer("s.pop") as out:
        out.add_tensor("t", torch.ones(2, 2))
        out.add_opaque("poppack.state", text.encode())


@pytest.mark.parametrize(
    ("node", "code"),
    [
        ({"type": "this.s"}, "UNSUPPORTED"),
        ({"type": "torch.dtype", "name": "onnx"}, "UNSUPPORTED"),
        ({"type": "default_dict", "items": [], "factory": "exit"}, "CORRUPT"),
        ({"type": "dict", "items": [[[], 1]]}, "CORRUPT"),
        ({"type": "float", "bits": "00"}, "CORRUPT"),
        ({"type": "torch.device", "name": "nothing"}, "CORRUPT"),
        ({"type": "tensor", "name": "absent"}, "NOT_FOUND"),
        ({"type": "tensor", "name": 1}, "CORRUPT"),
        ({"type": "tensor", "name": "t", "strides": [1 << 40, 1]}, "CORRUPT"),
        ([{"type": "tensor", "name": "t"}] * 2, "CORRUPT"),
        ({"type": "numpy.scalar", "name": "t"}, "CORRUPT"),
        ({}, "CORRUPT"),
    ],
    ids=str,
)
def test_a_bad_tree_is_refused_and_imports_nothing(node, code):
    write_tree(json.dumps({"version": 1, "state": node}))
    before = set(sys.modules)
    with fails(code):
        load_state("s.pop")
    assert set(sys.modules) == before


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("{", "CORRUPT"),
        ("[]", "CORRUPT"),
        ("[" * 9999, "CORRUPT"),
        ('{"version":2}', "UNSUPPORTED"),
    ],
    ids=["cut", "list", "deep", "later"],
)
def test_a_bad_document_is_refused(text, code):
    write_tree(text)
    with fails(code, "poppack.state"):
        load_state("s.pop")


@pytest.mark.parametrize("marker", [b"a marker", b"\7" * 64])
def test_damage_is_found_in_the_tree_and_in_a_tensor(marker):
    save_state(["a marker", torch.full((64,), 7, dtype=torch.uint8)], "s.pop")
    damage("s.pop", marker)
    with fails("CORRUPT", "checksum"):
        load_state("s.pop")


def test_a_save_signs_and_a_signature_can_be_required(save, monkeypatch):
    poppack.generate_key("key.pem")
    save({"step": 2}, "unsigned.pop")
    save({"step": 3}, "s.pop", private_key="key.pem", compress=True, level=1, threads=1)
    with fails("UNTRUSTED"):
        load_state("unsigned.pop", trusted_keys="key.pem.pub")
    assert load_state("s.pop", trusted_keys="key.pem.pub") == {"step": 3}
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", "key.pem.pub")
    with fails("UNTRUSTED"):
        load_state("unsigned.pop")
    assert load_state("s.pop") == {"step": 3}


def test_state_is_not_saved_under_the_name_of_safetensors(save):
    with pytest.raises(poppack.Error, match="safetensors"):
        save({"w": torch.ones(2), "step": 1}, "s.safetensors")
    assert not Path("s.safetensors").exists()


def test_a_file_of_something_else_is_not_an_empty_state():
    with poppack.Writer("notes.pop") as out:
        out.add_opaque("notes", b"text")
    with fails("NOT_FOUND", 'no state and no tensors; its first section is opaque "notes"'):
        load_state("notes.pop")
    save_file({}, "empty.pop", metadata={"step": "1"})
    assert load_state("empty.pop") == {}
    assert load_state(struct.pack("<Q", 2) + b"{}") == {}


def test_files_of_tensors_alone_load_as_dicts():
    save_file({"w": torch.ones(2)}, "w.pop")
    assert_same(load_state("w.pop"), {"w": torch.ones(2)})
    header = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
    loaded = load_state(struct.pack("<Q", len(header)) + header + b"\1")
    assert_same(loaded, {"w": torch.ones(1, dtype=torch.uint8)})


def test_only_tensors_go_to_the_device():
    save_state([torch.ones(2, 3).t(), np.ones(2)], "s.pop")
    tensor, array = load_state("s.pop", "meta")
    assert tensor.is_meta and tensor.stride() == (1, 3) and array.tolist() == [1, 1]


def test_state_goes_to_and_from_s3(save, s3):
    state = values_of_every_kind()
    save(state, "s3://models/state.pop")
    assert_same(load_state("s3://models/state.pop"), state)


class Run:
    """Training that depends on each kind of random state, and on a layout in memory."""

    def __init__(self, seed, device):
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        self.device, self.generator = device, np.random.default_rng(seed)
        nn = torch.nn
        layers = nn.Conv2d(3, 4, 2), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten(), nn.Linear(36, 1)
        model = nn.Sequential(*layers).to(device, memory_format=torch.channels_last)
        fused = {"fused": True} if torch.__version__ >= "2.4" else {}
        optimizer = torch.optim.AdamW(model.parameters(), 0.01, **fused)
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 6, 6])
        self.parts = {"model": model, "optimizer": optimizer, "schedule": schedule}

    def train(self, steps):
        model, optimizer, schedule = self.parts.values()
        for _ in range(steps):
            images = torch.tensor(self.generator.random((8, 3, 4, 4), "f4"), device=self.device)
            optimizer.zero_grad()
            (model(images) - random.gauss(0, 1) - np.random.randn()).square().mean().backward()
            optimizer.step()
            schedule.step()

    def state(self):
        return {name: part.state_dict() for name, part in self.parts.items()} | {
            "python": random.getstate(),
            "numpy": (np.random.get_state(), self.generator.bit_generator.state),
            "torch": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state_all() if self.device == "cuda" else [],
        }

    def resume(self, state):
        for name, part in self.parts.items():
            part.load_state_dict(state[name])
        random.setstate(state["python"])
        np.random.set_state(state["numpy"][0])
        self.generator.bit_generator.state = state["numpy"][1]
        torch.set_rng_state(state["torch"])
        torch.cuda.set_rng_state_all(state["cuda"])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("start", [save_state, save_state_async])
def test_a_resumed_run_continues_bit_for_bit(start, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    first = Run(1, device)
    first.train(3)
    saving = start(first.state(), "s.pop")
    first.train(5)
    expected = first.state()
    if saving:
        saving.result()
    second = Run(2, device)
    second.resume(load_state("s.pop"))
    second.train(5)
    assert_same(second.state(), expected)


@pytest.mark.parametrize("function", [save_state, save_state_async])
def test_a_save_leaves_syncing_to_the_writer_unless_told(function, monkeypatch):
    asked = []

    def writer(*arguments, **options):
        asked.append(options.get("sync"))
        return poppack.Writer(*arguments, **options)

    monkeypatch.setattr("poppack._core.tensor_files.Writer", writer)
    function({"step": 1}, "run.pop", sync=True)
    function({"step": 2}, "run.pop", sync=False)
    save_state({"step": 3}, "other.pop")
    assert asked == [True, False, None]
    assert load_state("run.pop") == {"step": 2}
