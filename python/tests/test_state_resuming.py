"""A training run that is saved and resumed."""

import random

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
from state_support import assert_same, needs_gpu  # noqa: E402

from poppack.torch import (  # noqa: E402
    load_state,
    save_state,
    save_state_async,
)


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
