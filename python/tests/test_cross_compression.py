import random

import pytest

import poppack

CODE = random.Random(0).randbytes(20_000)
KERNELS = {f"k{i}": CODE[: 100 * i] + b"changed" + CODE[100 * i :] for i in range(5)}


def save(path, **options):
    with poppack.Writer(path, **options) as out:
        for name, code in KERNELS.items():
            out.add_executable(name, code)
    return path


def test_a_library_is_small_and_stays_so_in_a_copy(tmp_path):
    plain, library = save(tmp_path / "plain.pop"), save(tmp_path / "a.pop", compress="cross")
    assert library.stat().st_size < plain.stat().st_size / 3
    reader = poppack.Reader(library)
    assert {name: reader.executable(name).load() for name in KERNELS} == KERNELS
    poppack.repack(library, tmp_path / "kept.pop")
    poppack.merge([plain], tmp_path / "made.pop", compress="cross")
    for copy in ("kept.pop", "made.pop"):
        assert (tmp_path / copy).read_bytes() == library.read_bytes()


def test_another_word_is_refused(tmp_path):
    with pytest.raises(poppack.Error, match="True, False or 'cross', not 'zip'"):
        save(tmp_path / "a.pop", compress="zip")
    assert not list(tmp_path.iterdir())
