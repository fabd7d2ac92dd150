"""What a compiled program needs of the CPU, in new files and in those that a release stored."""

import os
import re
from pathlib import Path

import pytest
from python_support import fails

import poppack
from poppack._core import machine, requirements

jax = pytest.importorskip("jax")
from poppack.jax import load_compiled, save_compiled  # noqa: E402

# Release 0.1 stored the x86 flags that start like this.
STORED = "3dnowprefetch|abm|adx|aes|amx|apx|avx|bmi|cx16|f16c|fma|gfni|lahf_lm|movbe|pclmul|pni"
STORED += "|popcnt|sha|sse|ssse|tbm|vaes|vpclmul|xop"


def kernels_flags():
    label, flags = re.search(
        r"^(flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE
    ).groups()
    return [flag for flag in flags.split() if label == "Features" or re.match(STORED, flag)]


def store_as_released(features):
    new = poppack.Reader("new.pop")
    attributes = new.executable().attributes
    needed = attributes.pop("built_with") | {"architecture": os.uname().machine}
    attributes["requires"] = needed | {"CPU features": features}
    with poppack.Writer("old.pop") as out:
        out.add_executable("function", new.executable().load(), format="xla", attributes=attributes)
        out.add_opaque("pytrees", new.opaque("pytrees").load(), program="function")


@pytest.fixture(autouse=True)
def new_file(in_own_folder):
    with jax.default_device(jax.devices("cpu")[0]):
        save_compiled(jax.jit(lambda x: 2 * x).lower(1.0).compile(), "new.pop")


def pretend_to_lack(feature, monkeypatch):
    host = poppack.targets_of("host")[-1]
    fewer = poppack.Target(host.properties, host.features - {feature})
    monkeypatch.setattr(machine, "cpu", lambda: fewer)


def test_the_cpu_is_the_executables_target(monkeypatch):
    features = poppack.Reader("new.pop").executable(device="host").target.features
    assert features == poppack.targets_of("host")[0].features
    assert load_compiled("new.pop")(4.0) == 8
    pretend_to_lack(min(features), monkeypatch)
    with fails("MISMATCH", re.escape(f"a CPU with ['{min(features)}']")):
        load_compiled("new.pop")


def test_the_host_code_of_a_gpus_program_needs_its_cpu_too(monkeypatch):
    new, feature = poppack.Reader("new.pop").executable(), min(machine.cpu().features)
    needs = new.attributes["built_with"]
    with poppack.Writer("gpu.pop") as out:
        out.add_executable("k", b"", attributes={"built_with": needs | {"CPU features": [feature]}})
    program = poppack.Reader("gpu.pop").executable(device="sm_90")
    requirements.require(program, needs)
    pretend_to_lack(feature, monkeypatch)
    with fails("MISMATCH", re.escape(f"a CPU with ['{feature}']")):
        requirements.require(program, needs)


def test_a_stored_file_needs_each_feature_that_the_kernel_named(monkeypatch):
    flags, refusals = kernels_flags(), 0
    store_as_released(flags)
    assert load_compiled("old.pop")(4.0) == 8
    for feature in poppack.targets_of("host")[0].features:
        pretend_to_lack(feature, monkeypatch)
        try:
            load_compiled("old.pop")
        except poppack.Error as error:
            refusals += f"a CPU with ['{feature}']" in str(error)
    assert refusals == len(flags)


def test_a_stored_file_is_refused_for_a_feature_that_is_not_known():
    store_as_released([*kernels_flags(), "avx9000"])
    with fails("MISMATCH", "avx9000"):
        load_compiled("old.pop")
