"""Checks that a profile asks for all that its readers have to do, and for nothing else."""

import ast
from pathlib import Path
from types import SimpleNamespace

import pytest
from popconform.cases import left_out
from popconform.checks import check_reader
from popconform.difference import first_difference
from popconform.profiles import cases_of

SOURCE = Path(__file__).with_name("example_probe.py").read_text()


def _mutants():
    """The example without each of its checks in turn, and with each slip of its verdict."""
    lines = SOURCE.splitlines()
    for node in ast.walk(ast.parse(SOURCE)):
        if isinstance(node, ast.Expr) and ast.unparse(node).startswith("require("):
            dropped = [*lines[: node.lineno - 1], *lines[node.end_lineno :]]
            yield pytest.param("\n".join(dropped), id=f"{node.lineno}-{ast.unparse(node)}")
    slips = {
        "header and HEADER_MAGIC": "HEADER_MAGIC",
        '"corrupt" if holds_with_magic else ': "",
        ' if holds_with_magic else "truncated"': "",
        "index_offset + index_size + 128 ==": "(index_offset + index_size + 128) % 2**64 ==",
        "previous if appended else None": "previous or None",
        "all_kinds |= kinds": "all_kinds = kinds",
        "|= state == 2": "|= False",
        "minor >= 2 and ": "",
        "minor >= 2": "minor == 2",
        "bool(flags & 1)": "False",
        "flags & 1": "flags",
        "all_kinds & EXECUTABLE_BIT and ": "",
        "len(hashes) == 1": "hashes",
        "[::-1]": "",
    }
    for right, wrong in slips.items():
        assert SOURCE.count(right) == 1, right
        yield pytest.param(SOURCE.replace(right, wrong), id=f"{right} as {wrong}")


@pytest.fixture(scope="module")
def probe_cases():
    return sorted(cases_of("probe", ()), key=lambda case: len(case.data))


def _failures(source, cases, folder):
    program = {"__name__": "probe"}
    exec(source, program)

    def ask(request, file):
        try:
            return program["answer"](request | {"file": file})
        except Exception as crash:
            return {"crash": str(crash)}

    reader = SimpleNamespace(ask=ask)
    return (case.name for case in cases if list(check_reader(case, reader, folder)))


def test_a_probe_written_from_the_specification_passes(probe_cases, tmp_path):
    assert len(probe_cases) > 450 and all(case.exchanges for case in probe_cases)
    assert list(_failures(SOURCE, probe_cases, tmp_path)) == []


@pytest.mark.parametrize("source", list(_mutants()))
def test_a_probe_with_one_fault_fails(source, probe_cases, tmp_path):
    # The groups with the most to say of a probe come first, which saves time.
    cases = sorted(probe_cases, key=lambda case: not case.name.startswith(("rec", "fut", "inc")))
    assert next(_failures(source, cases, tmp_path), None)


def test_a_minimal_reader_is_asked_all_but_to_verify(monkeypatch):
    monkeypatch.setattr("popconform.cases._REQUIRED", "records index lookup")
    cases = {case.name: case.exchanges for case in cases_of("minimal", ["signatures"])}
    asked = {(one["op"], "keys" in one) for exchanges in cases.values() for one, _ in exchanges}
    plain = {(op, False) for op in ("probe", "read", "find", "hash")}
    assert asked == plain | {("probe", True), ("read", True)}
    assert {"lookup/hashes-conflict", "without-deltas/changes"} <= cases.keys()
    # Only the records show what is wrong with these.
    assert "index/entry-digest" not in cases
    [(_, rights)] = cases["records/end-checksum"]
    assert any("segments" in right for right in rights)


def test_a_part_that_is_left_out_has_to_be_refused_as_unsupported():
    cases = list(left_out.cases(()))
    assert {case.name.partition("/")[0] for case in cases} == {"without-deltas", "without-cross"}
    for case in cases:
        [rights] = [rights for request, rights in case.exchanges if request["op"] == "read"]
        assert first_difference({"error": "unsupported"}, rights) is None
        for error in ("corrupt", "missing_base"):
            assert first_difference({"error": error}, rights)
    assert list(left_out.cases(["deltas", "cross"])) == []
