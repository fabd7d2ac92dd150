"""Ranks that talk to each other during `torch.compile`."""

import pytest
from machines import needs

pytestmark = [needs("torch"), pytest.mark.slow]

RANKS = """
import json, os, signal, sys, torch
import torch.distributed as ranks
from torch._dynamo.utils import counters
from torch._inductor import config, config_comms
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.utils import fresh_cache
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.distributed._functional_collectives import all_reduce

signal.alarm(300)
meeting = "file://" + os.path.abspath(os.environ["MEETING"])
ranks.init_process_group("gloo", meeting, rank=int(os.environ["RANK"]), world_size=2)

class Meet(CustomGraphPass):
    def __call__(self, graph):
        with unset_fake_temporarily():
            ranks.barrier()
    def uuid(self):
        return "meet"

def hits(function, needs_gradient=False):
    torch._dynamo.reset()
    counters.clear()
    x = torch.ones(2, 2, requires_grad=needs_gradient)
    result = torch.compile(function)(x)
    assert torch.equal(result, function(x))
    if needs_gradient:
        result.backward(torch.ones(2, 2))
    return counters["inductor"]["fxgraph_cache_hit"]

def reducing(x):
    return x @ all_reduce(x.detach() @ x.detach(), "sum", ranks.group.WORLD)

def fail_to_write(event, arguments):
    if failures and event == "os.rename" and str(arguments[1]).endswith(".py"):
        raise failures.pop()

found = {}
with config.patch(distributed_max_autotune_gemm=True):
    found["tuning"] = hits(lambda x: x @ x)
    # Now both have the entry, but one cannot load it.
    failures = [OSError("the disk is full")] * ranks.get_rank()
    sys.addaudithook(fail_to_write)
    with fresh_cache():
        hits(lambda x: x @ x)
    assert not failures
with config.patch(post_grad_custom_post_pass=Meet()):
    found["pass"] = hits(lambda x: x @ x)
with torch._functorch.config.patch(_sync_decision_cross_ranks=True):
    found["partitioner"] = hits(reducing, needs_gradient=True)
with (
    config.patch(reorder_for_compute_comm_overlap=True, reorder_for_compute_comm_overlap_passes=[]),
    config_comms.patch(runtime_estimations_align_across_all_distributed_ranks=True),
):
    found["scheduler"] = hits(reducing)
print(json.dumps(found))
ranks.destroy_process_group()
"""


def test_ranks_that_talk_while_they_compile_finish_whichever_of_them_hit(quick_torch):
    machine = quick_torch("one", RANKS)

    def run(meeting, *caches):
        ranks = [
            machine.start("--dir", cache, RANK=str(rank), MEETING=meeting, GLOO_SOCKET_IFNAME="lo")
            for rank, cache in enumerate(caches)
        ]
        return [machine.finish(rank) for rank in ranks]

    run("first", "shared", "shared")
    all_hit = {"tuning": 1, "pass": 1, "partitioner": 2, "scheduler": 0}
    assert run("second", "shared", "empty") == [all_hit | {"tuning": 0}, dict.fromkeys(all_hit, 0)]
    assert run("third", "shared", "empty") == [all_hit, all_hit]
