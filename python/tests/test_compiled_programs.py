"""A compiled program with its weights, saved by one process and run by another."""

import pytest
from machines import Machine, needs

pytestmark = pytest.mark.slow

TORCH_SAVE = """
import json, os, pathlib, torch, poppack, poppack.torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.linear = torch.nn.Conv2d(3, 8, 3), torch.nn.Linear(6, 5)
        self.register_buffer("turned", torch.rand(5, 5).t())

    def forward(self, x, *, scale):
        return {"y": self.linear(self.convolution(x).relu()) @ self.turned * scale}

net = Net().eval()
x, scale = torch.linspace(0, 1, 192).reshape(1, 3, 8, 8), torch.tensor(2.0)
exported = torch.export.export(net, (x,), {"scale": scale})
poppack.generate_key("../key")
poppack.torch.save_compiled(exported, "../net.pop", private_key="../key")
poppack.verify("../net.pop", trusted_keys="../key.pub")
(built,) = pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.wrapper.so")
assert any(
    one.name.startswith("poppack-") and not one.stat().st_mode & 0o77 for one in built.parents
)
assert poppack.Reader("../net.pop").tensor("linear.weight").info.shape == (5, 6)
poppack.torch.save_compiled(torch._inductor.aoti_compile_and_package(exported), "../whole.pop")
print(json.dumps(net(x, scale=scale)["y"].flatten().tolist()))
"""
TORCH_LOAD = """
import json, os, torch, poppack, poppack.torch

def is_private(folder):
    return any(not os.stat(folder + above).st_mode & 0o77 for above in ("", "/.."))

torch.__version__ = os.environ.get("VERSION", torch.__version__)
x, scale = torch.linspace(0, 1, 192).reshape(1, 3, 8, 8), torch.tensor(2.0)
try:
    nets = [poppack.torch.load_compiled(name) for name in ("../net.pop", "../whole.pop")]
    mapped = [line.split()[5] for line in open("/proc/self/maps") if ".wrapper.so" in line]
    unpacked = {path.partition("/data/aotinductor/")[0] for path in mapped}
    assert len(unpacked) == 2 and all(map(is_private, unpacked)), unpacked
    print(json.dumps([net(x, scale=scale)["y"].flatten().tolist() for net in nets]))
except poppack.Error as error:
    print(json.dumps(f"{error.code.name}: {error}"))
"""


@needs("torch")
def test_aot_inductor_runs_without_a_compiler_and_refuses_another_machine():
    expected = Machine("builder", TORCH_SAVE).run(frameworks=None)
    user = Machine("user", TORCH_LOAD)
    results = user.run(frameworks=None, PATH="/absent", CXX="/absent/g++")
    assert results == [pytest.approx(expected, abs=1e-5)] * 2
    user.pretend_another_cpu()
    refusal = user.run(frameworks=None, VERSION="9.9")
    assert refusal.startswith("MISMATCH") and "this is '9.9'" in refusal and "a CPU with" in refusal


JAX_SAVE = """
import json, jax, jax.numpy as jnp, poppack, poppack.jax

def net(weights, x, *, shift):
    return {"y": (x @ weights["layers"][0]).astype("f4") + weights["bias"] + shift, "n": (x.size,)}

weights = {"layers": [jnp.arange(6, dtype=jnp.bfloat16).reshape(2, 3)], "bias": 0.5, "unused": 1}
x = jnp.ones(2, jnp.bfloat16)
compiled = jax.jit(net).lower(weights, x, shift=1.0).compile()
poppack.jax.save_compiled(compiled, "../net.pop", weights)
poppack.jax.save_compiled(jax.jit(lambda a: [a * 2]).lower(1.0).compile(), "../bare.pop")
try:
    poppack.jax.save_compiled(compiled, "../wrong.pop", {"bias": 0.5})
except poppack.Error as error:
    print(json.dumps([compiled(weights, x, shift=1.0)["y"].tolist(), error.code.name]))
"""
JAX_LOAD = """
import json, os, jax, ml_dtypes, numpy as np, poppack, poppack.jax
from jax._src import compiler

compiler.backend_compile_and_load = None
jax.__version__ = os.environ.get("VERSION", jax.__version__)
try:
    result = poppack.jax.load_compiled("../net.pop")(np.ones(2, ml_dtypes.bfloat16), shift=1.0)
    doubled = poppack.jax.load_compiled("../bare.pop")(4.0)
    print(json.dumps([result["y"].tolist(), int(result["n"][0]), float(doubled[0])]))
except poppack.Error as error:
    print(json.dumps(f"{error.code.name}: {error}"))
"""


@needs("jax")
def test_jax_keeps_its_pytrees_and_refuses_another_machine():
    assert Machine("builder", JAX_SAVE).run(frameworks=None) == [[4.5, 6.5, 8.5], "MISMATCH"]
    user = Machine("user", JAX_LOAD)
    assert user.run(frameworks=None) == [[4.5, 6.5, 8.5], 2, 8]
    user.pretend_another_cpu()
    refusal = user.run(frameworks=None, VERSION="9.9")
    assert refusal.startswith("MISMATCH") and "this is '9.9'" in refusal and "a CPU with" in refusal


JAX_COLUMN_MAJOR = """
import json, jax, numpy as np, poppack.jax
from jax.experimental.layout import Format, Layout

by_column = Format(Layout((1, 0)), jax.sharding.SingleDeviceSharding(jax.devices()[0]))
weights = np.arange(6, dtype="f4").reshape(2, 3)
compiled = jax.jit(lambda w: w + 1, in_shardings=by_column).lower(weights).compile()
poppack.jax.save_compiled(compiled, "net.pop", weights)
print(json.dumps(poppack.jax.load_compiled("net.pop")().tolist()))
"""


@needs("jax")
def test_jax_weights_get_the_layout_that_the_function_was_compiled_for():
    assert Machine("one", JAX_COLUMN_MAJOR).run(frameworks=None) == [[1, 2, 3], [4, 5, 6]]
