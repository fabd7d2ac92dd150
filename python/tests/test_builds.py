"""The cache of runs of GCC, Clang and nvcc, on which the adapters build."""

import contextlib
import functools
import os
import random
import shlex
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

import poppack
from poppack._adapters import builds, store
from poppack._adapters.builds import caching, commands, launchers, toolchain, tracing
from poppack._adapters.hooks import Adapter, Uncacheable

ADAPTER = Adapter("poppack", oldest="0", newest="99")
NVCC = shutil.which("nvcc") or str(Path(__file__).parents[2] / "build/cuda/nvidia/cu13/bin/nvcc")
MAIN = '#include <stdio.h>\n{}\nint main() {{ printf("%d", VALUE); }}\n'


def installed(program):
    is_missing = not shutil.which(program) and not os.environ.get("REQUIRE_GPU_COMPILERS")
    return pytest.param(program, marks=pytest.mark.skipif(is_missing, reason=f"no {program}"))


@pytest.fixture(autouse=True)
def own_cache(in_own_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("POPPACK_CACHE_DIR", str(tmp_path / "cache"))
    store.cache.cache_clear()
    yield
    store.cache.cache_clear()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        Path(name).chmod(0o755)


def build(*lines, directory=".", during=lambda: None):
    """Builds `main` as a new process would. Returns what that prints, and whether it was a hit."""
    toolchain.forget()
    caching._complete.clear()
    words = list(map(shlex.split, lines))

    def run():
        for command in words:
            subprocess.run(command, cwd=directory, check=True)
        during()

    program = Path(directory, "main").absolute()
    program.unlink(missing_ok=True)
    was_hit = builds.build(ADAPTER, "program", words, ["main"], run, directory=directory)
    return subprocess.run(program, capture_output=True, text=True, check=True).stdout, was_hit


def value(number):
    return f"#define VALUE {number}\n"


PROBE = f"#if __has_include(<v.h>)\n{value(2)}#else\n{value(1)}#endif"
# What the source says, the flags, the files at first, and an edit that changes the value to 2.
EDITS = {
    "source": (value(1), "", {}, {"main.cpp": MAIN.format(value(2))}),
    "header": ('#include "v.h"', "", {"v.h": value(1)}, {"v.h": value(2)}),
    "system header": ("#include <v.h>", "-isystem a", {"a/v.h": value(1)}, {"a/v.h": value(2)}),
    "CPATH": ("#include <v.h>", "", {"cpath/v.h": value(1)}, {"cpath/v.h": value(2)}),
    "hidden by a new folder": (
        "#include <v.h>",
        "-Ia -Ib",
        {"b/v.h": value(1)},
        {"a/v.h": value(2)},
    ),
    "hidden beside its includer": (
        "#include <s/outer.h>",
        "-Ia",
        {"a/s/outer.h": '#include "v.h"', "a/v.h": value(1)},
        {"a/s/v.h": value(2)},
    ),
    "hidden where a guard skipped it": (
        "#include <v.h>\n#include <s/outer.h>",
        "-Ia",
        {"a/s/outer.h": '#include "v.h"', "a/v.h": "#pragma once\n" + value(1)},
        {"a/s/v.h": "#undef VALUE\n" + value(2)},
    ),
    "named by a macro": (
        '#define NAME "v.h"\n#include NAME',
        "-Ia",
        {"a/v.h": value(1)},
        {"v.h": value(2)},
    ),
    "include_next": (
        "#include <v.h>",
        "-Ia -Ib -Ic",
        {"a/v.h": "#include_next <v.h>", "c/v.h": value(1)},
        {"b/v.h": value(2)},
    ),
    "has_include": (PROBE, "-Ia", {"a/other.h": ""}, {"a/v.h": ""}),
    "forced": ("", "-Ia -include v.h", {"a/v.h": value(1)}, {"a/v.h": value(2)}),
    "odd path": ("#include <v.h>", "'-Iä \\b'", {"ä \\b/v.h": value(1)}, {"ä \\b/v.h": value(2)}),
}


@pytest.mark.parametrize("compiler", ["g++", installed("clang++-22")])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_a_miss_and_no_edit_is_a_hit(edit, compiler, monkeypatch):
    text, flags, before, after = EDITS[edit]
    monkeypatch.setenv("CPATH", "cpath")
    line = f"{compiler} {flags} main.cpp -o main"
    write({"main.cpp": MAIN.format(text)} | before)
    assert [build(line), build(line)] == [("1", False), ("1", True)]
    write(after)
    assert [build(line), build(line)] == [("2", False), ("2", True)]


@pytest.mark.parametrize("compiler", ["g++", installed("clang++-22"), installed(NVCC)])
def test_other_paths_hit_and_run_no_preprocessor(compiler, monkeypatch):
    source = "main.cu" if compiler == NVCC else "main.cpp"
    link = "g++" if compiler == NVCC else compiler
    libraries = f"-L{Path(NVCC).parents[1]}/lib -L{Path(NVCC).parents[1]}/lib64 -lcudart_static"

    def lines(top):
        write({f"{top}/{source}": MAIN.format("#include <v.h>"), f"{top}/in/v.h": value(1)})
        return (
            f"{compiler} -MD -MF {top}/main.d -I{top}/in -c {top}/{source} -o main.o",
            f"{link} main.o -L{top} {libraries if compiler == NVCC else ''} -o {top}/main",
        )

    one, two = Path("one").absolute(), Path("somewhere/else").absolute()
    assert build(*lines(one), directory=one) == ("1", False)
    with monkeypatch.context() as patches:
        patches.delattr(tracing, "trace")
        assert build(*lines(two), directory=two) == ("1", True)
    edited = lines(two)
    write({f"{two}/in/v.h": value(2)})
    assert build(*edited, directory=two) == ("2", False)


def test_a_wrapper_counts_by_what_it_does():
    write({"main.cpp": MAIN.format("")})
    for comment, number, was_hit in ("one", 1, False), ("two", 1, True), ("two", 2, False):
        write({"c++": f'#!/bin/sh\n# {comment}\nexec g++ -DVALUE={number} "$@"\n'})
        assert build("./c++ main.cpp -o main") == (str(number), was_hit)


@pytest.mark.parametrize("program", ["cc1plus", "as", "ld"])
def test_a_program_that_is_patched_in_place_is_a_miss(program):
    real = subprocess.check_output(["g++", f"-print-prog-name={program}"], text=True).strip()
    write({"main.cpp": MAIN.format(value(1))})
    line = f"g++ -B{Path('bin').absolute()}/ main.cpp -o main"
    for comment, was_hit in ("one", False), ("one", True), ("two", False):
        write({f"bin/{program}": f'#!/bin/sh\n# {comment}\nexec {shutil.which(real)} "$@"\n'})
        assert build(line) == ("1", was_hit)


@pytest.mark.parametrize(
    "library", ["-L. -lv", "libv.a", "v.o", "-Wl,--whole-archive,libv.a,--no-whole-archive"]
)
def test_static_code_counts_by_its_bytes(library):
    write({"main.cpp": MAIN.format("extern int VALUE;")})
    for number, was_hit in (1, False), (1, True), (2, False):
        write({"v.cpp": f"int VALUE = {number};"})
        subprocess.run("g++ -c v.cpp && ar rcD libv.a v.o", shell=True, check=True)
        assert build(f"g++ main.cpp {library} -o main") == (str(number), was_hit)


def test_a_shared_library_that_is_named_by_its_path_is_the_one_that_is_loaded():
    write({"main.cpp": MAIN.format("extern int VALUE;")})
    for number in 1, 2:
        write({f"{number}/v.cpp": f"int VALUE = {number};"})
        subprocess.run(["g++", "-shared", "v.cpp", "-o", "libv.so"], cwd=str(number), check=True)
    for number, was_hit in (1, False), (2, False), (1, True):
        library = Path(f"{number}/libv.so").absolute()
        assert build(f"g++ main.cpp {library} -o main") == (str(number), was_hit)


def test_a_linkers_script_counts_by_its_bytes():
    write({"main.cpp": MAIN.format("extern char v;\n#define VALUE int(long(&v))")})
    for number, was_hit in (1, False), (1, True), (2, False):
        write({"v.ld": f"SECTIONS {{ v = {number}; }} INSERT AFTER .text;"})
        assert build("g++ -fno-pie -no-pie main.cpp -Wl,-Tv.ld -o main") == (str(number), was_hit)


def test_a_build_that_ends_on_another_thread_does_not_disturb_this_one(monkeypatch):
    """It removes variables, here at the worst time: after they have been listed."""
    other, listed = launchers.bypassed(), type(os.environ).__iter__
    ending = threading.Thread(target=other.__exit__, args=(None, None, None))

    def list_and_let_it_end(environment):
        names = list(listed(environment))
        if ending.ident is None:
            ending.start()
            ending.join(0.2)
        return iter(names)

    write({"main.cpp": MAIN.format(value(1))})
    other.__enter__()
    monkeypatch.setattr(type(os.environ), "__iter__", list_and_let_it_end)
    assert build("g++ main.cpp -o main") == ("1", False)
    ending.join()
    assert "CCACHE_RECACHE" not in os.environ


def test_a_path_that_the_code_holds_stays_in_the_key():
    write({"main.cpp": MAIN.format("#define VALUE int(sizeof PLACE)")})
    assert build("""g++ '-DPLACE="/a"' main.cpp -o main""") == ("3", False)
    assert build("""g++ '-DPLACE="/ab"' main.cpp -o main""") == ("4", False)


@pytest.mark.parametrize(
    ("lines", "header", "named"),
    [
        ("#define VALUE int(sizeof __FILE__)", "", "main.cpp"),
        ("int line = __LINE__;\n#define VALUE int(sizeof __FILE__)", "", "main.cpp"),
        ("#define VALUE int(__builtin_strlen(__builtin_FILE()) + 1)", "", "main.cpp"),
        ("", "#define VALUE int(sizeof __FILE__)", "main.cpp"),
        ("", "const int VALUE = sizeof __FILE__;", "v.h"),
    ],
)
def test_code_that_uses_its_own_path_hits_only_there(lines, header, named):
    for name, was_hit in ("a", False), ("ab", False), ("ab", True):
        folder = Path(name).absolute()
        source = MAIN.format(f'#include "v.h"\n{lines}')
        write({folder / "main.cpp": source, folder / "v.h": header})
        size = len(str(folder / named)) + 1
        assert build(f"g++ {folder}/main.cpp -o main") == (str(size), was_hit)


def test_a_source_that_includes_itself_by_its_path_is_not_cached():
    lines = f"#ifndef AGAIN\n#define AGAIN\n#include __FILE__\n{MAIN.format('')}\n#else\n"
    write({"main.cpp": f"{lines}{value(1)}#endif\n"})
    with pytest.raises(Uncacheable, match="#include"):
        build("g++ main.cpp -o main")


def test_the_path_in_an_assertion_is_no_reason_to_miss():
    for name, was_hit in ("a", False), ("ab", True):
        source = Path(name, "main.cpp").absolute()
        lines = "#include <cassert>\nvoid check(int n) { assert(n); }\n#define VALUE 1"
        write({source: MAIN.format(lines)})
        assert build(f"g++ {source} -o main") == ("1", was_hit)


@pytest.mark.skipif(not shutil.which("ccache"), reason="no ccache")
def test_a_stale_object_of_ccache_is_not_stored(monkeypatch):
    """ccache does not notice a new header that hides an old one."""
    monkeypatch.setenv("CCACHE_DIR", os.path.abspath("ccache"))
    monkeypatch.setenv("CCACHE_SLOPPINESS", "include_file_ctime,include_file_mtime")
    lines = "ccache g++ -Ia -Ib -c main.cpp -o main.o", "g++ main.o -o main"
    write({"main.cpp": MAIN.format("#include <v.h>"), "a/other.h": "", "b/v.h": value(1)})
    assert build(*lines) == ("1", False)
    write({"a/v.h": value(2)})
    assert build(*lines) == ("2", False)
    assert "CCACHE_RECACHE" not in os.environ


def test_a_stale_precompiled_header_is_not_stored_for_the_text():
    write({"main.cpp": '#include "v.h"\n' + MAIN.format(""), "v.h": value(1)})
    subprocess.run(["g++", "v.h"], check=True)
    write({"v.h": value(2)})
    assert build("g++ main.cpp -o main") == ("1", False)
    Path("v.h.gch").unlink()
    assert build("g++ main.cpp -o main") == ("2", False)


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("#define VALUE __TIME__[0]", "g++", "the date or the time"),
        ('asm(".incbin \\"flags\\"");', "g++", "has the assembler read a file"),
        ('#define H "v.h"\n#if __has_include(H)\n#endif', "g++", "that a macro names"),
        ("#include <missing.h>", "g++", "missing.h"),
        ("", "g++ @flags", "may read any file"),
        ("", "g++ -fprofile-use", "may read any file"),
        ("", "g++ more.S", "may read any file"),
        ("", "g++ -fplugin=./plugin.so", "may read any file"),
        ("", "g++ thin.a", "a thin archive"),
        ("", "g++ -lmissing", "-lmissing"),
        ("", "cp", "no known compiler"),
        ("", "missing-g++", "cannot be run"),
    ],
)
def test_what_no_key_can_hold_is_refused_before_the_build(text, line, reason):
    write({"main.cpp": MAIN.format(text), "flags": "", "thin.a": "!<thin>\n"})
    with pytest.raises(Uncacheable, match=reason):
        build(f"{line} main.cpp -o main")
    assert not Path("main").exists()


def test_an_edit_during_the_compile_is_not_stored():
    write({"main.cpp": MAIN.format('#include "v.h"'), "v.h": value(1)})
    build("g++ main.cpp -o main", during=lambda: write({"v.h": value(2)}))
    write({"v.h": value(1)})
    assert build("g++ main.cpp -o main") == ("1", False)
    assert poppack.Cache().stats().uncacheable == 1


@pytest.mark.parametrize("lost", [0, 1])
def test_either_entry_may_be_evicted(lost):
    write({"main.cpp": MAIN.format(value(1))})
    build("g++ main.cpp -o main")
    entries = sorted(Path("cache").rglob("*.pop"), key=lambda path: b"\x7fELF" in path.read_bytes())
    entries[lost].unlink()
    assert build("g++ main.cpp -o main") == ("1", lost == 0)
    assert build("g++ main.cpp -o main") == ("1", True)
    assert len(list(Path("cache").rglob("*.pop"))) == len(entries) == 2


def test_generated_sources_with_the_same_directives_are_preprocessed_once(monkeypatch):
    traced, trace = [], tracing.trace
    monkeypatch.setattr(tracing, "trace", lambda *given: traced.append(1) or trace(*given))
    write({"v.h": ""})
    for text, count in (
        ("int a;", 1),
        ("int b;", 1),
        ('/*\n#include "v.h"\n*/', 1),
        ('#include "v.h"', 2),
    ):
        write({"a.cpp": "#include <stddef.h>\n" + text})
        command = ["g++", "-c", "a.cpp", "-o", "a.o"]
        run = functools.partial(write, {"a.o": ""})
        assert not builds.build(ADAPTER, "object", [command], ["a.o"], run, is_generated=True)
        assert len(traced) == count


def test_a_digest_covers_every_byte_and_only_files():
    chance = random.Random(1)
    content = bytearray(chance.randbytes(300_000))
    for number in range(20):
        content[chance.randrange(len(content))] ^= 1
        Path(str(number)).write_bytes(content)
    os.mkfifo("pipe")
    assert len(set(builds.digests(map(str, range(20))))) == 20
    assert builds.digests(["missing", ".", "pipe"]) == [None] * 3


def test_any_command_or_source_is_parsed_or_refused():
    chance = random.Random(1)
    words = ["g++", "ccache", "-o", "-x", "-I", "-MF", "a.cpp", "a.o", "", "-", "@", "-c", "=,"]
    pieces = [b"#", b"\n", b"/*", b"*/", b"//", b'"', b"'", b'R"(', b')"', b"\\", b"include", b" "]
    for _ in range(3000):
        with contextlib.suppress(Uncacheable):
            command = commands.parse(chance.choices(words, k=chance.randrange(8)), "/")
            assert len(command.layout) == len(command.flags) + len(command.sources)
        text = b"".join(chance.choices(pieces, k=chance.randrange(12)))
        assert tracing.directives(b"#include <a>\n" + text).startswith(b"#include <a>")
