"""Runs the command as its users do, on readers that go wrong in each way."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from popconform import materials
from popconform.difference import first_difference
from popconform.values import Unsigned, canonical

HERE = Path(__file__).parent
PROBE = shlex.join([sys.executable, "-B", str(HERE / "example_probe.py")])


def python(program):
    return shlex.join([sys.executable, "-S", "-c", program])


def answering(text):
    return python(f"for _ in open(0): print({text!r}, flush=True)")


@pytest.fixture
def popconform(monkeypatch, capsys, tmp_path):
    """Has only a few groups of cases, since making them all takes seconds."""
    from popconform import __main__, cases

    monkeypatch.setattr(cases, "_REQUIRED", "incomplete future")
    monkeypatch.setattr(__main__.signal, "signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["popconform", *arguments])
        try:
            status = __main__.main()
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


def test_a_reader_may_end_its_lines_as_windows_does(popconform):
    reader = answering('{"hash": null}\r')
    result = popconform("--profile", "probe", "--reader", reader, "--only", "incomplete/alone")
    assert result == (0, "reader: 1 of 1 cases passed\n")


def test_a_failure_names_the_rule_the_field_and_a_command_that_gives_the_file(popconform):
    flags = "--profile", "probe", "--only", "major-2-second"
    status, output = popconform(*flags, "--reader", answering('{"error": "corrupt"}'))
    assert status == 1
    assert 'future/major-2-second: error: got "corrupt", expected "unsupported"' in output
    assert 'format.md, "Errors": `unsupported` | The checksum holds, but' in output
    command, place = output.partition("file:")[2].splitlines()[0].split("# writes ")
    assert popconform(*shlex.split(command)[1:]) == (0, "")
    assert Path(place).read_bytes().startswith(b"\x89POP")
    assert json.loads(Path(place).with_suffix(".json").read_text()) == [
        {"request": {"op": "probe"}, "answers": [{"error": "unsupported"}]}
    ]


def test_a_reader_is_not_blamed_for_a_rule_of_writers(popconform):
    _, output = popconform("--reader", answering("{}"), "--only", "incomplete/alone")
    assert "A valid file" in output and "holds a valid executable" in output
    assert "rewrites" not in output


def test_the_files_of_a_writers_failure_can_be_kept(popconform):
    flags = "--reader", answering("{}"), "--writer", answering('{"error": "corrupt"}')
    status, output = popconform(*flags, "--only", "recovery/damaged")
    assert status == 1 and "it MUST mark the segments" in " ".join(output.split())
    command, place = output.partition("file:")[2].splitlines()[0].split("# writes ")
    popconform(*shlex.split(command)[1:])
    assert [path.name for path in Path(place).iterdir()] == ["damaged.pop"]


@pytest.mark.parametrize(
    "program, told",
    [
        ("input()", "ended with exit status 0 before it answered"),
        ("raise ValueError('my fault')", "ValueError: my fault"),
        ("import os; os.kill(os.getpid(), 9)", "was ended by signal 9"),
        ("input(); print('what')", 'answered "what", which is not JSON'),
        ("input(); print('[]')", "which is not a JSON object"),
        ("input(); print('[' * 999999)", "which is not JSON"),
        ("import os; os.write(1, b'{\"\\xff\": 1}\\n')", "which is not JSON in UTF-8"),
        ("while True: print('x' * 999999, end='')", "64 MiB without ending the line"),
        ("input(); print('{\"hash\": null}'); raise SystemExit(3)", "status 3 after its last"),
        ("import os; os.write(2, b'\\x1b[2J\\x9b\\xe2\\x80\\xae\\n' * 99999)", r"\x1b[2J"),
        (r"""input(); print('{"hash": null, "\\u001b": 1, "message": "\\u009b"}')""", r"\u009b"),
    ],
)
def test_a_broken_reader_gets_a_short_report_in_plain_text(popconform, program, told):
    flags = "--profile", "probe", "--only", "incomplete/alone"
    status, output = popconform(*flags, "--reader", python(program))
    assert status == 1 and told in output
    assert len(output) < 3000 and output.replace("\n", "").isprintable()


def test_a_reader_that_hangs_behind_a_script_is_given_up(popconform):
    status, output = popconform("--reader", "sh -c 'sleep 999; :'", "--timeout", "0.05")
    assert status == 1 and output.count("gave no answer in 0.05 s") == 3
    assert "any further cases were not run" in output


def test_a_server_that_keeps_the_readers_pipes_open_does_not_hold_up_the_run(tmp_path):
    # As Wine's does.
    reader = shlex.join(["sh", "-c", f"sleep 60 & echo $! >'{tmp_path}/pid'; exec {PROBE}"])
    few_cases = "import popconform.cases as c; c._REQUIRED = 'incomplete'"
    program = f"{few_cases}; from popconform.__main__ import main; exit(main())"
    command = [sys.executable, "-B", "-c", program, "--reader", reader, "--profile", "probe"]
    command += ["--only", "incomplete/alone"]
    result = subprocess.run(command, cwd=HERE, capture_output=True, text=True)
    # This raises if the run has waited for it to end.
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_reader_that_never_answers_is_given_up(popconform):
    status, output = popconform("--reader", "false")
    assert status == 1 and "gave no answer 10 times in a row" in output


def test_only_the_first_failures_are_shown_unless_all_are_asked_for(popconform):
    flags = "--reader", answering("{}"), "--only", "incomplete/"
    _, output = popconform(*flags)
    assert output.count("FAILED") == 10 and "1 more failed" in output and "0 of 11" in output
    assert popconform(*flags, "--verbose")[1].count("FAILED") == 11


@pytest.mark.parametrize(
    "flags, told",
    [
        ("--reader x --profile probe --with devices", "more than a probe"),
        ("--export x --profile probe --with state", "more than a probe"),
        ("--reader x --profile minimal --writer x", "--writer needs --profile full"),
        ("--export x --writer x", "--writer needs --reader"),
        ("--export x --only typo", "has 'typo' in its name"),
        ("--reader ./nowhere", "cannot start ./nowhere"),
        ("--reader ''", "is empty"),
        ("--reader x --timeout nan", "--timeout must be"),
    ],
)
def test_a_wrong_command_line_is_an_error(popconform, flags, told):
    status, output = popconform(*shlex.split(flags))
    assert status == 2 and told in output


@pytest.mark.parametrize(
    "answer, right, told",
    [
        ({"a": [{"b": 1}, {"b": 2}]}, {"a": [{"b": 1}, {"b": 3}]}, "a[1].b: got 2, expected 3"),
        ({"a": []}, {"a": [None]}, "a[0]: got nothing, expected null"),
        ({"a": {"x.y": 1}}, {"a": {}}, 'a["x.y"]: got 1, expected nothing'),
        ({"size": True}, {"size": 1}, "size: got true, expected 1"),
        ({"error": "corrupt"}, {}, 'error: got "corrupt", expected no error'),
        ({}, {"error": "corrupt"}, 'error: got no error, expected "corrupt"'),
        (
            {"descriptor": canonical({"kind": 1, "tensor": {"shape": [2, 3]}}).hex()},
            {"descriptor": canonical({"kind": 1, "tensor": {"shape": [2, 4]}}).hex()},
            "descriptor.tensor.shape[1]: got 3, expected 4",
        ),
        # Bytes that differ are wrong, even if they stand for equal values.
        (
            {"attributes": canonical(1).hex()},
            {"attributes": canonical(Unsigned(1)).hex()},
            'attributes: got "020100000000000000", expected "030100000000000000"',
        ),
        ({"descriptor": "09"}, {"descriptor": "00"}, 'descriptor: got "09", expected "00"'),
        (
            {"a": "0" * 200 + "1"},
            {"a": "0" * 200 + "2"},
            f'a, from character 176: got "{1:025}", expected "{2:025}"',
        ),
        ({"a": 1.0, "message": "hello"}, {"a": 1}, None),
    ],
)
def test_the_first_difference_has_a_path_and_both_values(answer, right, told):
    assert first_difference(answer, [right]) == told


def test_the_materials_are_all_the_pages_and_all_the_frozen_files_of_the_suite():
    frozen = {path for path in materials.FROZEN.glob("[!_]*/**/*") if path.is_file()}
    frozen -= {*materials.FROZEN.glob("cache-*/**/*"), *materials.FROZEN.glob("*/.gitattributes")}
    frozen.remove(materials.FROZEN / "1.0/exports.sha256")
    assert frozen | set(materials.SPEC.iterdir()) <= set(materials.checked_files())


def test_a_copy_that_lacks_anything_runs_no_case(tmp_path):
    def complaint():
        command = [sys.executable, "-m", "popconform", "--profile", "probe", "--reader", PROBE]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode, result.stdout) == (2, "")
        return result.stderr

    shutil.copytree(HERE / "popconform", tmp_path / "popconform")
    assert "A copy of tests/conformance is not enough" in complaint()
    bundle = tmp_path / "popconform/bundle"
    for file in materials.checked_files():
        (copy := bundle / file.relative_to(materials.TOP)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    shutil.rmtree(bundle / "tests/frozen/1.2")
    assert "1.2/files.sha256 is missing" in complaint()
    (bundle / "tests/frozen/1.0/plain.json").write_text("{}")
    assert "plain.json has changed" in complaint()
