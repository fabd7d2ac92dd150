"""Programs, variants, shadowing and conflicts."""

import itertools
from collections.abc import Iterator

from ..case import Case, errors, valid
from ..contents import FRAMED, Section, Segment
from ..descriptors import EXECUTABLE, OPAQUE
from ..values import h64, hash_text
from .parts import described, executable

Exchange = tuple[dict, list[dict]]


def _find(result: Section | str, **request: object) -> Exchange:
    plain = {"kind": OPAQUE, "name": "a", "program": None, "device": None, "on_conflict": "error"}
    answers = errors(result) if isinstance(result, str) else [result.found()]
    return {"op": "find"} | plain | request, answers


def _hash(result: int | str, on_conflict: str = "error", program: str = "net") -> Exchange:
    answers = errors(result) if isinstance(result, str) else [{"hash": hash_text(result)}]
    return {"op": "hash", "program": program, "on_conflict": on_conflict}, answers


def _asking(name: str, files: list[list[Section]], *exchanges: Exchange, rule: str = "") -> Case:
    case = valid(name, *map(Segment, files), rule=rule, writable=len(files) == 1)
    case.exchanges += exchanges
    return case


def _device(*features: str, **properties: str) -> dict:
    return {"properties": properties, "features": list(features)}


def _colliding_names() -> tuple[str, str]:
    seen: dict[int, str] = {}
    for name in map(str, itertools.count()):
        if (earlier := seen.setdefault(h64(name.encode()) % 2**32, name)) != name:
            return earlier, name
    raise AssertionError


def _names() -> Iterator[Case]:
    shared, own, other = described(b"0"), described(b"1", program="p"), described(b"2", program="q")
    yield _asking(
        "by-kind-and-name",
        [[shared, executable("a")]],
        _find(shared),
        _find(executable("a"), kind=EXECUTABLE),
        _find("not_found", name="A"),
        _find("not_found", kind=4),
    )
    for name, files in {"one-segment": [[shared, own]], "two-segments": [[own], [shared]]}.items():
        yield _asking(
            f"shadowed-in-{name}",
            files,
            _find(own, program="p"),
            _find(shared, program="q"),
            _find(shared, program=""),
            _find("ambiguous"),
            _find("ambiguous", on_conflict="first"),
        )
    yield _asking("one-program", [[own]], _find(own), _find("not_found", program="q"))
    yield _asking("two-programs", [[own, other]], _find("ambiguous"), _find(other, program="q"))
    left, right = _colliding_names()
    one, two = described(b"1", name=left), described(b"2", name=right)
    yield _asking("keys-collide", [[two, one]], _find(one, name=left), _find(two, name=right))
    yield _asking("key-of-another", [[one]], _find("not_found", name=right))
    one, two = described(b"1", program=left), described(b"2", program=right)
    yield _asking("programs-collide", [[one, two]], _find(two, program=right))


def _variants() -> Iterator[Case]:
    anywhere = described(b"0")
    cuda = described(b"1", properties=[("api", "cuda")])
    fp8 = described(b"2", properties=[("api", "cuda")], features=["fp8"])
    tma = described(b"3", properties=[("api", "cuda")], features=["tma"])
    yield _asking(
        "most-terms",
        [[anywhere, cuda, fp8, tma]],
        _find(anywhere, device=_device()),
        _find(anywhere, device=_device("fp8", api="CUDA")),
        _find(cuda, device=_device("other", api="cuda", arch="sm_80")),
        _find(fp8, device=_device("fp8", api="cuda")),
        _find("ambiguous", device=_device("fp8", "tma", api="cuda")),
        _find("ambiguous"),
        _find("ambiguous", on_conflict="last"),
    )
    hopper = described(b"4", properties=[("arch", "sm_90")])
    yield _asking(
        "arch-before-more-terms",
        [[cuda, fp8, hopper]],
        _find(hopper, device=_device(api="cuda", arch="sm_90")),
        _find(hopper, device=_device("fp8", api="cuda", arch="sm_90")),
        _find(fp8, device=_device("fp8", api="cuda", arch="sm_80")),
    )
    own = described(b"5", program="p", properties=[("arch", "sm_90")])
    yield _asking(
        "device-chooses-no-program",
        [[anywhere, own]],
        _find("ambiguous", device=_device(arch="sm_90")),
        _find(own, device=_device(arch="sm_90"), program="p"),
        _find(anywhere, device=_device(arch="sm_80")),
    )
    yield _asking("none-fits", [[fp8]], _find("not_found", device=_device(api="cuda")), _find(fp8))
    own = described(b"4", program="p", features=["x"])
    yield _asking(
        "fit-then-program-then-terms",
        [[fp8, own]],
        _find(fp8, program="p", device=_device("fp8", api="cuda")),
        _find(own, program="p", device=_device("fp8", "x", api="cuda")),
    )


def _conflicts() -> Iterator[Case]:
    old = described(b"old")
    for name, new in {
        "payload": described(b"new"),
        "format": described(b"old", format="x"),
    }.items():
        yield _asking(
            f"conflict-of-{name}",
            [[old], [new]],
            _find("conflict"),
            _find(old, on_conflict="first"),
            _find(new, on_conflict="last"),
        )
    spelt_out = {"table": lambda table: table | {"format": ""}}
    same = Section(old.descriptor, b"old", FRAMED, changes=spelt_out)
    yield _asking("same-however-stored", [[old], [same]], _find(old))
    yield _asking("hash", [[executable(hash=5)]], _hash(5), _hash("not_found", program="other"))
    builds = [[executable(hash=5)], [executable(hash=6)]]
    yield _asking("hashes-conflict", builds, _hash("conflict"), _hash(5, "first"), _hash(6, "last"))
    twice = [Segment([executable()], carried={"net": number}) for number in (5, 6)]
    case = valid("same-code-two-hashes", *twice, writable=False)
    case.exchanges += [_hash("conflict"), _hash(5, "first"), _hash(6, "last")]
    yield case
    builds = [[executable(hash=5)], [executable(hash=6, features=["fp8"])]]
    rule = "a reader MUST NOT give a hash if a look-up"
    yield _asking(
        "builds-mixed", builds, _hash("conflict", "first"), _hash("conflict", "last"), rule=rule
    )


def cases() -> Iterator[Case]:
    for group in (_names, _variants, _conflicts):
        yield from group()
