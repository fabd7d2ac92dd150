"""Sums complex squares with pyopencl and checks the sum. Knows nothing of Poppack."""

import time

import numpy as np
import pyopencl as cl
import pyopencl.array

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
ready = time.perf_counter()
values = (np.arange(1000) % 7 + 1j * (np.arange(1000) % 3)).astype(np.complex64)
on_device = pyopencl.array.to_device(queue, values)
total = pyopencl.array.sum(on_device * on_device).get()
print(f"{1000 * (time.perf_counter() - ready):.1f} ms to the first result")

if total != np.sum(values * values):
    raise SystemExit(f"the sum is {total}")
print("right")
