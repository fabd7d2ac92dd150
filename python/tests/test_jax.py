import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import poppack.numpy

jax = pytest.importorskip("jax", reason="JAX is not installed")

EXAMPLE = Path(__file__).parents[2] / "examples/jax_model.py"


def test_the_example_gives_equal_outputs_in_a_fresh_process():
    saved, ran = (
        subprocess.check_output([sys.executable, EXAMPLE, verb, "m.pop"], text=True)
        for verb in ("save", "run")
    )
    assert ran == saved
    assert len(set(ran.split())) > 4


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"])
def test_dlpack_carries_the_types_that_numpy_cannot(dtype):
    array = jax.numpy.array([1, 2, 4], getattr(ml_dtypes, dtype))
    section = poppack.Reader(poppack.numpy.save({"a": array})).tensor("a")
    found = jax.dlpack.from_dlpack(section.dlpack())
    assert found.dtype == array.dtype
    assert np.asarray(found).astype(float).tolist() == [1, 2, 4]
