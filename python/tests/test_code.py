import ctypes
import gc
import subprocess
from pathlib import Path

import pytest
from python_support import fails

import poppack


def cuda(arch):
    return {"api": "cuda", "arch": arch}


@pytest.fixture
def reader():
    source = b"int add(int a, int b) { return a + b; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "net.so"], input=source, check=True)
    with poppack.Writer("m.pop") as out:
        out.add_executable("net", Path("net.so"), target={"api": "native"})
        for arch in ("compute_80", "sm_86"):
            out.add_executable("kernels", arch.encode(), part_of="net", target=cuda(arch))
        with out.begin_executable("kernels", part_of="net", target=cuda("sm_90a")) as file:
            file.write(b"sm_90a")
        out.add_metadata(poppack.Metadata(), program="net")
    return poppack.Reader("m.pop")


def test_a_device_is_a_name_or_a_list(reader):
    assert reader.executable("net/kernels", device="sm_89").load() == b"sm_86"
    assert reader.executable("net/kernels", device=poppack.targets_of("sm_90")).load() == b"sm_90a"
    listed = [cuda("sm_70"), poppack.Target(cuda("compute_80"))]
    assert reader.find("executable", "net/kernels", device=listed).load() == b"compute_80"
    found = reader.find_all("executable", "net/kernels", device="sm_89")
    assert [bytes(one.load()) for one in found] == [b"sm_86", b"compute_80"]
    with fails("NOT_FOUND", "runs sm_75.*arch=sm_86"):
        reader.executable("net/kernels", device="sm_75")
    for wrong in ("cuda:0", []):
        with fails("INVALID_ARGUMENT", "no device is called|is empty"):
            reader.executable(device=wrong)


def test_a_model_gives_its_parts_and_one_hash(reader):
    model = poppack.Model(reader, device="host,sm_90")
    assert {name: bytes(one.load()) for name, one in model.parts.items()} == {"kernels": b"sm_90a"}
    assert model.parts["kernels"].part_of == "net" and model.executable.part_of is None
    assert model.hash == poppack.check_file_for_valid_executable("m.pop")


def test_a_function_keeps_its_library_loaded(reader):
    library = poppack.Library(reader.executable(device="host"))
    add = library.function("add", ctypes.c_int, ctypes.c_int, ctypes.c_int)
    with fails("NOT_FOUND", "no symbol"):
        library.address("absent")
    del library
    gc.collect()
    assert add(2, 3) == 5


def test_the_quick_check_takes_a_device():
    with poppack.Writer("one.pop") as out:
        out.add_executable("k", b"code", target={"api": "cuda", "arch": "sm_80"}, hash=7)
    assert poppack.check_file_for_valid_executable("one.pop", device="sm_86") == 7
    assert poppack.check_file_for_valid_executable("one.pop", device="sm_75") is None
