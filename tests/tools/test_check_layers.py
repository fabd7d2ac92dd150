import check_layers
import pytest


def problems_of(top, file, line):
    (top / file).parent.mkdir(parents=True)
    (top / file).write_text(line + "\n")
    return list(check_layers.problems(top))


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("src/io/a.cpp", "#include <unistd.h>"),
        ("tools/common/a.cpp", "#include <sys/stat.h>"),
        ("python/native/a.cpp", "#include <fstream>"),
        ("src/cache/local/a.cpp", "if (fs::exists(path)) return;"),
        ("src/remote/a.cpp", 'std::getenv("HOME");'),
        ("src/support/a.hpp", '#include "os/files/file.hpp"'),
        ("src/container/read/a.cpp", '#include "container/write/writer_core.hpp"'),
        ("src/convert/gguf/a.cpp", '#include "convert/numpy/npy.hpp"'),
        ("src/cache/a.cpp", '#include "io/input.hpp"'),
        ("tools/poppack/a.cpp", '#include "format/index.hpp"'),
        ("src/cache/a.cpp", "rethrowIfStopped();"),
        ("src/unlisted/a.cpp", '#include "support/text.hpp"'),
        ("include/poppack/a.hpp", '#include "support/text.hpp"'),
    ],
)
def test_a_broken_rule_is_reported_with_its_place(tmp_path, file, line):
    (problem,) = problems_of(tmp_path, file, line)
    assert problem.startswith(f"{file}:1: ") and problem.endswith(line)


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("src/os/a.cpp", "#include <unistd.h>"),
        ("src/codec/a.cpp", "#include <zstd.h>"),
        ("src/cache/local/a.cpp", '#include "os/files/file.hpp"'),
        ("tools/poppack/a.cpp", "fs::path path;  // Not fs::exists()."),
    ],
)
def test_what_the_rules_allow_passes(tmp_path, file, line):
    assert problems_of(tmp_path, file, line) == []
