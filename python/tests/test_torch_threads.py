"""Code from `torch.compile`, on another number of threads than its builder had."""

import pytest
from machines import needs

from poppack._adapters import torch_threads

pytestmark = [needs("torch"), pytest.mark.slow]

THREADS = """
import os, torch
from torch._dynamo.utils import counters
from torch._inductor.cpu_vec_isa import invalid_vec_isa, pick_vec_isa
from torch.nn.attention.flex_attention import flex_attention

torch.manual_seed(0)

def work(x, rows, index, count):
    count.add_(1)
    return (
        *torch.var_mean(x), x.sum(), (x * x).sum(), x.argmax(), x.bfloat16().amax(),
        x.new_zeros(3).index_put([index], torch.ones_like(x), accumulate=True),
        rows.softmax(1), rows.sum(0), rows[:2, :5].cos(), count,
    )

heads = [torch.rand(12, 5, 16, 16) for _ in range(3)]
x, rows, index = torch.rand(300_001), torch.rand(1001, 16), torch.randint(3, (300_001,))
cases = {work: lambda: (x, rows, index, torch.zeros(()))}
if pick_vec_isa() is not invalid_vec_isa:  # Inductor has no attention without vectors.
    cases[flex_attention] = lambda: heads
for threads in os.environ["THREADS"].split():
    torch._dynamo.reset()
    torch.set_num_threads(int(threads))
    for function, inputs in cases.items():
        got, expected = torch.compile(function)(*inputs()), function(*inputs())
        torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)
print(counters["inductor"]["fxgraph_cache_miss"] / len(cases))
"""


def test_code_from_one_thread_hits_and_is_right_with_many(quick_torch):
    machine = quick_torch("one", THREADS)
    del machine.variables["TORCHINDUCTOR_VEC_ISA_OK"]  # Vectors may lack a cosine.
    assert machine.run(THREADS="1") == 1
    assert machine.run("--require-hits", THREADS="3 100") == 0


def test_quantized_products_are_tuned_for_their_threads_as_others_are():
    names = "mm.default", "_weight_int4pack_mm_for_cpu.default", "cummax.default"
    assert [bool(torch_threads._PRODUCT.search(name)) for name in names] == [True, True, False]
