"""Saves XLA's compiled code for a small network with its weights, and runs it without compiling.

    python jax_model.py save model.pop
    python jax_model.py run model.pop

Both print the network's output. JAX's serialised form is a pickle: load only files that you trust.
"""

import argparse
import hashlib
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

import poppack

SAMPLE = np.linspace(-1, 1, 64, dtype=np.float32).reshape(1, 64)


def network(weights: Mapping[str, Any], x: Any) -> Any:
    return jax.nn.softmax(jax.nn.gelu(x @ weights["hidden"]) @ weights["out"])


def this_device() -> dict[str, str]:
    """XLA's code is good only for the version and the kind of device that it was made for."""
    return {"api": "xla", "arch": jax.devices()[0].device_kind, "jax": jax.__version__}


def save(path: str) -> Any:
    random = np.random.default_rng()
    weights = {
        "hidden": random.standard_normal((64, 256), np.float32) / 8,
        "out": random.standard_normal((256, 10), np.float32) / 16,
    }
    lowered = jax.jit(network).lower(weights, SAMPLE)
    compiled = lowered.compile()
    code, _, _ = serialize_executable.serialize(compiled)
    ir_hash = hashlib.sha256(lowered.as_text().encode()).hexdigest()[:32]
    with poppack.Writer(path) as out:
        out.add_executable("net", code, format="xla", target=this_device(), hash=ir_hash)
        for name, array in weights.items():
            out.add_tensor(name, array, program="net")
    return compiled(weights, SAMPLE)


def run(path: str) -> Any:
    with poppack.Reader(path) as file:
        code = file.executable("net", device=this_device()).load()
        weights = {tensor.name: tensor.numpy() for tensor in file.select("tensor", program="net")}
    inputs, outputs = jax.tree.structure(((weights, SAMPLE), {})), jax.tree.structure(0)
    return serialize_executable.deserialize_and_load(code, inputs, outputs)(weights, SAMPLE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("verb", choices=["save", "run"])
    parser.add_argument("path")
    arguments = parser.parse_args()
    output = {"save": save, "run": run}[arguments.verb](arguments.path)
    print(*output[0].tolist())
