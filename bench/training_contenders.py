"""What is timed of saving and loading training state. See contenders.py."""

import importlib
import os
import shutil
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import torch

import libraries
import poppack.torch
from contenders import Work
from libraries import Tensors

_RANKS = 2
# A divisor of the length of the benchmarks' vectors, which makes them nearly square matrices.
_ROWS = 992


def _tensors(source: str) -> Tensors:
    """Each gets memory from PyTorch's allocator, as in a real program."""
    return {name: tensor.clone() for name, tensor in poppack.torch.load_file(source).items()}


def clone(source: str) -> Work:
    tensors = _tensors(source)
    return Work(lambda: {name: tensor.clone() for name, tensor in tensors.items()})


def start_save(source: str, path: str) -> Work:
    """Only the call is timed. The save ends before the next turn of any contender."""
    tensors = _tensors(source)
    started: list[Future[None]] = []

    def saved(_: object) -> Tensors:
        started[0].result()
        return dict(poppack.torch.load_state(path))

    def reset() -> None:
        started.pop().result()
        Path(path).unlink()

    return Work(lambda: started.append(poppack.torch.save_state_async(tensors, path)), saved, reset)


def _on_ranks(prepare: Callable[[], Work]) -> Work:
    """This process is rank 0. It forks the other, which takes each step along with it."""
    for name in ("checkpoint", "tensor"):
        importlib.import_module(f"torch.distributed.{name}")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)  # As torchrun does.
    store, (commands, commander) = Path(tempfile.mkdtemp(), "store"), os.pipe()
    rank = int(os.fork() == 0)
    os.close(commander if rank else commands)
    torch.distributed.init_process_group("gloo", f"file://{store}", world_size=_RANKS, rank=rank)
    work = prepare()
    steps: list[Callable[[], Any]] = [work.run, lambda: work.outcome(None), work.reset]
    torch.distributed.barrier()
    if rank:
        try:
            while command := os.read(commands, 1):
                steps[command[0]]()
                torch.distributed.barrier()
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    shutil.rmtree(store.parent)

    def together(step: int) -> Any:
        os.write(commander, bytes([step]))
        result = steps[step]()
        torch.distributed.barrier()
        return result

    return Work(lambda: together(0), lambda _: together(1), lambda: together(2))


class _Checkpoint:
    """One rank's use of torch.distributed.checkpoint, with Poppack's storage or PyTorch's own."""

    def __init__(self, source: str, module: str, folder: str, sync: bool) -> None:
        from poppack.torch.distributed import StorageReader, StorageWriter

        self._dcp = dcp = torch.distributed.checkpoint
        self._source, self._folder = source, folder
        if module == "poppack":
            self._writer, self._reader = StorageWriter(folder, sync=sync), StorageReader(folder)
        else:
            self._writer = dcp.FileSystemWriter(folder, sync_files=sync)
            self._reader = dcp.FileSystemReader(folder)

    def state(self, axis: int) -> Tensors:
        sharding = torch.distributed.tensor
        mesh = sharding.init_device_mesh("cpu", (_RANKS,))
        return {
            name: sharding.distribute_tensor(
                torch.from_numpy(array).view(_ROWS, -1),
                mesh,
                [sharding.Shard(axis)],
                src_data_rank=None,
            ).clone()
            for name, array in libraries.loader("poppack.numpy")(self._source).items()
        }

    def save(self, state: Tensors) -> None:
        self._dcp.save(state, storage_writer=self._writer)

    def load(self, state: Tensors) -> None:
        self._dcp.load(state, storage_reader=self._reader)

    def remove(self) -> None:
        if torch.distributed.get_rank() == 0:
            shutil.rmtree(self._folder)


def _clear(state: Tensors) -> None:
    for tensor in state.values():
        tensor.to_local().zero_()


def _gathered(state: Tensors) -> Tensors:
    return {name: tensor.full_tensor().reshape(-1) for name, tensor in state.items()}


def save_on_ranks(source: str, module: str, folder: str, sync: bool) -> Work:
    def prepare() -> Work:
        checkpoint = _Checkpoint(source, module, folder, sync)
        state = checkpoint.state(0)

        def loaded(_: object) -> Tensors:
            _clear(state)
            checkpoint.load(state)
            return _gathered(state)

        return Work(lambda: checkpoint.save(state), loaded, checkpoint.remove)

    return _on_ranks(prepare)


def load_on_ranks(source: str, module: str, folder: str, axis: int) -> Work:
    """What was saved in shards of rows is loaded in shards along `axis`."""

    def prepare() -> Work:
        checkpoint = _Checkpoint(source, module, folder, sync=True)
        checkpoint.save(checkpoint.state(0))
        state = checkpoint.state(axis)
        _clear(state)
        return Work(
            lambda: checkpoint.load(state), lambda _: _gathered(state), lambda: _clear(state)
        )

    return _on_ranks(prepare)
