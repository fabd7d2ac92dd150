import concurrent.futures
import io
import multiprocessing
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import poppack

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
from state_support import assert_same, needs_gpu  # noqa: E402

from poppack.torch import load_state, save_state, save_state_async  # noqa: E402


class Gate(io.BytesIO):
    """A file whose save, and so every later one, waits until it is opened."""

    def __init__(self):
        super().__init__()
        self.opened = threading.Event()

    def write(self, data):
        assert self.opened.wait(60)
        return super().write(data)


@pytest.fixture
def gate():
    gate = Gate()
    saving = save_state_async(None, gate)
    yield gate.opened
    gate.opened.set()
    saving.result()


def test_later_changes_are_not_saved(gate, tmp_path):
    def fresh():
        return {"t": torch.ones(1 << 20), "e": torch.empty(0), "n": np.ones(3), "l": [bytearray(1)]}

    state = fresh()
    saving = save_state_async(state, "s.pop")
    state["t"].zero_()
    state["e"].resize_(4)
    state["n"][:] = 0
    state["l"][0][0] = 1
    state["l"].append(2)
    os.chdir("..")
    with pytest.raises(TimeoutError):
        saving.result(0)
    gate.set()
    assert saving.result() is None
    assert_same(load_state(tmp_path / "s.pop"), fresh())


@needs_gpu
def test_a_snapshot_of_a_gpu_has_the_work_before_it_and_none_after(gate):
    image = torch.zeros(64, 8, 64, 64, device="cuda").contiguous(memory_format=torch.channels_last)
    weight = torch.zeros(1 << 24, device="cuda", dtype=torch.bfloat16)
    state = {"image": image, "weight": weight, "tied": weight, "flags": image[0] == 0}
    for _ in range(200):
        weight += 1
        image += 1
    saving = save_state_async(state, "s.pop")
    with torch.cuda.stream(torch.cuda.Stream()):
        weight.zero_()
        image.zero_()
    torch.cuda.synchronize()
    gate.set()
    saving.result()
    loaded = load_state("s.pop", "cuda")
    assert loaded["tied"] is loaded["weight"]
    assert_same(
        loaded, state | {"image": image + 200, "weight": weight + 200, "tied": weight + 200}
    )


@pytest.mark.parametrize("start", [save_state, save_state_async])
def test_a_later_save_waits_rather_than_overtake_or_pile_up(gate, start):
    first = save_state_async(1, "s.pop")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        call = pool.submit(start, 2, Path("s.pop").absolute())
        assert not concurrent.futures.wait([call], 0.1).done
        gate.set()
        if second := call.result():
            second.result()
    first.result()
    assert load_state("s.pop") == 2


def test_a_save_can_be_cancelled_before_it_starts(gate):
    assert save_state_async(1, "cancelled.pop").cancel()
    gate.set()
    save_state(2, "s.pop")
    assert not Path("cancelled.pop").exists()


def test_the_future_raises_a_failure():
    with pytest.raises(FileNotFoundError, match="absent"):
        save_state_async(1, "absent/s.pop").result()


@pytest.mark.parametrize("start", [save_state, save_state_async])
def test_a_failure_that_nobody_asked_for_is_logged_and_stops_no_later_save(start, caplog):
    concurrent.futures.wait([failed := save_state_async(1, "absent/s.pop")])
    assert "absent" in caplog.text
    if saving := start(2, "s.pop"):
        saving.result()
    assert load_state("s.pop") == 2
    assert isinstance(failed.exception(), FileNotFoundError)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("is_asked", [False, True])
def test_a_failure_that_nobody_asked_for_sets_a_forked_workers_status(is_asked):
    def work():
        failed = save_state_async(1, "absent/s.pop")
        save_state_async(2, "s.pop")
        if is_asked:
            failed.exception()

    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join(60)
    assert worker.exitcode == (0 if is_asked else 1) and load_state("s.pop") == 2


def test_a_bad_key_or_option_is_refused_at_once():
    with pytest.raises(FileNotFoundError, match="absent.pem"):
        save_state_async(1, "s.pop", private_key="absent.pem")
    with pytest.raises(poppack.Error):
        save_state_async(1, "s.pop", private_key=b"no key")
    with pytest.raises(TypeError, match="comprss"):
        save_state_async(1, "s.pop", comprss=True)


def test_a_key_and_a_base_are_found_from_the_folder_of_the_call(gate, tmp_path):
    poppack.generate_key("key.pem")
    poppack.torch.save_file({"value": torch.ones(3)}, "base.pop")
    saving = save_state_async(torch.ones(3), "s.pop", base="base.pop", private_key="key.pem")
    os.chdir("..")
    gate.set()
    saving.result()
    os.chdir(tmp_path)
    assert load_state("s.pop", base="base.pop", trusted_keys="key.pem.pub").tolist() == [1, 1, 1]


def test_what_is_not_a_file_is_refused_at_once():
    with pytest.raises(TypeError, match="expected a path"):
        save_state_async(1, 2)


def test_a_callback_may_save_or_exit(gate):
    done, saving = threading.Event(), save_state_async(1, "first.pop")
    saving.add_done_callback(lambda _: save_state(2, "second.pop"))
    saving.add_done_callback(lambda _: done.set() or sys.exit())
    gate.set()
    assert done.wait(60)
    save_state_async(3, "third.pop").result(60)
    assert [load_state(f"{name}.pop") for name in ("first", "second", "third")] == [1, 2, 3]


def test_a_callbacks_save_does_not_overtake_a_pending_one():
    gate, done = Gate(), threading.Event()
    first = save_state_async(0, gate)
    first.add_done_callback(lambda _: save_state(2, "s.pop"))
    first.add_done_callback(lambda _: done.set())
    second = save_state_async(1, "s.pop")
    gate.opened.set()
    second.result(60)
    assert done.wait(60) and load_state("s.pop") == 2


def test_a_callback_may_wait_for_a_later_save(gate):
    done, saving = threading.Event(), save_state_async(1, "first.pop")
    saving.add_done_callback(lambda _: save_state_async(2, "s.pop").result(2) or done.set())
    gate.set()
    assert done.wait(4) and load_state("s.pop") == 2


def test_a_callbacks_save_does_not_swallow_a_failure(gate):
    done, saving = threading.Event(), save_state_async(1, "absent/s.pop")
    saving.add_done_callback(lambda _: save_state(2, "s.pop"))
    saving.add_done_callback(lambda _: done.set())
    gate.set()
    assert done.wait(60)
    assert isinstance(saving.exception(), FileNotFoundError)
    assert load_state("s.pop") == 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parents_saves(gate):
    if (child := os.fork()) == 0:
        try:
            save_state_async(1, "child.pop").result(60)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert load_state("child.pop") == 1


EXITING = """
import atexit, io, sys, threading, torch
from poppack.torch import save_state_async

class Late(io.BytesIO):
    def write(self, data):
        threading.main_thread().join()
        return super().write(data)

unflushed = open("log", "w")
atexit.register(unflushed.write, "kept")
atexit.register(save_state_async, 2, "last.pop") if sys.argv[1] == "s.pop" else None
save_state_async(torch.ones(3), Late())
save_state_async(torch.ones(3), sys.argv[1])
"""


def exit_while_saving(path):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", EXITING, path]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


@pytest.mark.slow
def test_pending_saves_finish_at_exit():
    done = exit_while_saving("s.pop")
    assert done.returncode == 0, done.stderr
    assert load_state("s.pop").tolist() == [1, 1, 1] and load_state("last.pop") == 2


def test_a_failure_at_exit_is_printed_and_sets_the_status():
    done = exit_while_saving("absent/s.pop")
    assert done.returncode == 1
    assert "nobody asked" in done.stderr and "absent/s.pop" in done.stderr
    assert Path("log").read_text() == "kept"
