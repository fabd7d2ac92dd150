"""torch.distributed.checkpoint with several processes."""

import os
import signal
from pathlib import Path

import pytest

import poppack

torch = pytest.importorskip("torch", minversion="2.11", reason="PyTorch is not installed")
import ranks  # noqa: E402
from ranks import Replicate, Shard  # noqa: E402


def test_four_ranks_save_and_two_or_three_load():
    assert ranks.run(4, ranks.save, "checkpoint", 7, in_background=True) == [None] * 4
    names = sorted(name[:7] for name in os.listdir("checkpoint"))
    assert names == ["metadat", "rank-0-", "rank-1-", "rank-2-", "rank-3-"]
    assert ranks.run(2, ranks.load, "checkpoint") == [7] * 2
    assert ranks.run(3, ranks.load, "checkpoint") == [7] * 3


@pytest.mark.slow
def test_a_signed_checkpoint_loads_with_other_ranks_and_placements(place):
    poppack.generate_key("key.pem")
    options = {"private_key": "key.pem", "compress": True, "in_background": True}
    assert ranks.run(4, ranks.save, f"{place}/", 7, **options) == [None] * 4
    others = Shard(1), Shard(2), Replicate(), Shard(0)
    assert ranks.run(3, ranks.load, place, others, trusted_keys="key.pem.pub") == [7] * 3
    assert ranks.run(2, ranks.load, place, others) == [7] * 2


@pytest.mark.slow
@pytest.mark.parametrize(("moment", "victim"), [("writing", 1), ("finishing", 0)])
def test_a_killed_rank_leaves_the_last_checkpoint_whole(place, moment, victim):
    def be_killed(step):
        outcomes = ranks.run(3, ranks.save_and_be_killed, place, step, moment)
        assert outcomes.pop(victim) == -signal.SIGKILL
        assert all(isinstance(outcome, BaseException) for outcome in outcomes)

    be_killed(1)
    assert all("metadata.pop" in str(outcome) for outcome in ranks.run(2, ranks.load, place))
    assert ranks.run(3, ranks.save, place, 2) == [None] * 3
    be_killed(3)
    assert ranks.run(2, ranks.load, place) == [2] * 2
    assert ranks.run(2, ranks.save, place, 4) == [None] * 2
    assert ranks.run(3, ranks.load, place) == [4] * 3
    if place == "checkpoint":
        assert len(os.listdir(place)) == 3


@pytest.mark.slow
def test_a_rank_reads_little_more_than_its_share():
    ranks.run(1, ranks.save, "checkpoint", 1)
    whole = 1201 * 1024 * 4
    for count in ranks.run(4, ranks.bytes_read_by_load, "checkpoint"):
        assert whole / 4 - 16384 < count < (2 << 20) + 100_000


@pytest.mark.slow
def test_damage_in_one_file_fails_every_rank():
    ranks.run(4, ranks.save, "checkpoint", 1)
    with next(Path("checkpoint").glob("rank-3-*")).open("r+b") as file:
        file.seek(500_000)
        file.write(b"damage")
    for outcome in ranks.run(2, ranks.load, "checkpoint"):
        assert list(outcome.failures) == [1]
        assert outcome.failures[1][0].code == poppack.ErrorCode.CORRUPT


@pytest.mark.slow
def test_ranks_that_disagree_are_refused():
    poppack.generate_key("key.pem")
    outcomes = ranks.run(2, ranks.by_rank, ranks.save, "a", 1, private_key=["key.pem", None])
    assert all("private_key must be given on every rank" in str(one) for one in outcomes)
    outcomes = ranks.run(2, ranks.by_rank, ranks.save, place=["a", "b"], step=[1, 1])
    assert all("all ranks must share the folder" in str(one) for one in outcomes)
    assert not Path("a/metadata.pop").exists()
    for place in "ab":
        ranks.run(1, ranks.save, place, 1)
    outcomes = ranks.run(2, ranks.by_rank, ranks.load, place=["a", "b"])
    assert all("the ranks found different checkpoints" in str(one) for one in outcomes)
    outcomes = ranks.run(2, ranks.by_rank, ranks.load, place=["a", "absent"])
    assert all("absent/metadata.pop" in str(one) for one in outcomes)


@pytest.mark.slow
def test_ranks_start_afresh_only_if_none_finds_a_checkpoint():
    assert all(
        "AssertionError" in str(one) for one in ranks.run(2, ranks.fail_on_the_coordinator, "a")
    )
    assert list(Path("a").glob("rank-1-*"))
    assert ranks.run(2, ranks.start, "a") == ["afresh"] * 2
    ranks.run(2, ranks.save, "a", 3)
    assert ranks.run(2, ranks.start, "a") == [3] * 2
    for places in ["a", "absent"], ["absent", "a"]:
        assert ranks.run(2, ranks.by_rank, ranks.start, place=places) == ["stop"] * 2


@pytest.mark.slow
def test_sharded_training_resumes_bit_for_bit():
    expected = ranks.run(2, ranks.train, "checkpoint", False)
    assert isinstance(expected[0], list), expected
    assert ranks.run(2, ranks.train, "checkpoint", True) == expected
