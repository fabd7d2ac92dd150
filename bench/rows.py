"""The rows of the published tables, and their goals."""

from typing import NamedTuple


class Row(NamedTuple):
    # A benchmark's name, and after a colon the prefix of its counters if it has several sets.
    key: str
    case: str
    against: str
    # The most that Poppack's time over the other's should be.
    goal: float | None = None


def _opencl(name: str, label: str, cold_goal: float | None = None) -> list[Row]:
    key = f"opencl/{name}:"
    warm_goal = 1 / 2 if cold_goal else None
    return [
        Row(key + "first_hit_vs_cold.", f"{label}, first hit", "cold", cold_goal),
        Row(key + "first_hit_vs_warm.", f"{label}, first hit", "PoCL's cache", warm_goal),
        Row(key + "hit_vs_warm.", f"{label}, later hits", "PoCL's cache", warm_goal),
        Row(key + "miss_vs_cold.", f"{label}, miss", "cold"),
    ]


_SAFETENSORS_HUGE = "safetensors, huge pages"

TABLES = {
    "Loading": [
        Row("load/binary", "warm, binary", "`pread`", 1.15),
        Row("load/one_blob", "warm, one blob", "`pread`", 1.15),
        Row("load/300_tensors", "warm, 300 tensors", "`pread`", 1.15),
        Row("load/16384_tensors", "warm, 16,384 tensors", "`pread`", 1.25),
        Row("load/16384_tensors_vs_one", "warm, 16,384 tensors", "one tensor", 1.3),
        Row("cold/direct/300_tensors", "cold, direct, 300 tensors", "`fio`, queued", 1 / 0.9),
        Row(
            "cold/direct/300_tensors_vs_threaded",
            "cold, direct, 300 tensors",
            "`fio`, threaded",
            1 / 0.9,
        ),
        Row("cold/direct/16384_tensors", "cold, direct, 16,384 tensors", "`fio`, queued", 1 / 0.9),
        Row("cold/cached/300_tensors", "cold, default, 300 tensors", "`fio`, queued", 1 / 0.9),
        Row("stream/one_read", "`stream()`, one read", "`ifstream`", 1.3),
        Row("stream/64KiB_reads", "`stream()`, 64 KiB reads", "`ifstream`", 1.3),
        Row("stream/4KiB_reads", "`stream()`, 4 KiB reads", "`ifstream`", 1.3),
        Row("compressed/binary", "compressed, binary", "`zstd -d`", 1 / 1.5),
        Row("compressed/300_tensors", "compressed, 300 tensors", "`zstd -d`", 1 / 3),
        Row("compressed/16384_tensors", "compressed, 16,384 tensors", "`zstd -d`", 1 / 3),
        Row("probe/10GB_vs_1MB", "1,000 probes, 10 GB", "1 MB", 1.05),
        Row("probe/20ms_reads", "probe, 20 ms a read", "one read", 2.5),
    ],
    "Saving": [
        Row("save/binary", "binary", "`write`", 1.2),
        Row("save/300_tensors", "300 tensors", "`write`", 1.2),
        Row("save/16384_tensors", "16,384 tensors", "`write`", 1.2),
    ],
    "Python": [
        Row("python/numpy", "NumPy `load_file`", "safetensors", 1 / 4),
        Row("python/numpy_huge", "NumPy `load_file`", _SAFETENSORS_HUGE, 1 / 1.4),
        Row("python/torch", "PyTorch `load_file`", "safetensors, which maps"),
        Row("python/torch_mmap", "PyTorch `load_file`, mmap", "safetensors, which maps"),
        Row("python/torch_pread", "PyTorch `load_file`", "safetensors, pread"),
        Row("python/gpu", "`load_file` to a GPU", "safetensors", 1 / 2),
        Row("python/gpu_pinned", "`load_file` to a GPU", "a copy of pinned memory"),
        Row("python/save", "`save_file`", "safetensors", 1),
        Row("python/fetch_one", "open, and fetch one of 100,000", "safetensors", 1 / 15),
        Row("python/zipnn", "compressed GPT-2, bf16", "ZipNN", 1 / 1.5),
        Row("python/zipnn_huge", "compressed GPT-2, bf16", "ZipNN, huge pages"),
    ],
    "Servers and signatures": [
        Row("remote/probe", "probe over HTTP", "one request", 2.5),
        Row("remote/load", "300 tensors over HTTP", "`curl`, to a file", 1),
        Row("remote/load_vs_discard", "300 tensors over HTTP", "`curl`, to `/dev/null`", 1),
        Row("signed/binary", "signed, binary", "SHA-256", 1.3),
        Row("signed/300_tensors", "signed, 300 tensors", "SHA-256", 1.3),
        Row("signed/16384_tensors", "signed, 16,384 tensors", "SHA-256", 1.3),
    ],
    "Scaling": [
        Row("tenfold/load_bytes", "load 1 GB", "100 MB", 11),
        Row("tenfold/load_sections", "load 1,000,000 tensors", "100,000", 11),
        Row("tenfold/save_sections", "save 1,000,000 tensors", "100,000", 11),
        Row("tenfold/fetch_one", "open, and fetch one of 1,000,000", "100,000", 11),
        Row("tenfold/gather_model", "gather a `Model` of 100,000 anchors", "10,000", 11),
        Row("cache/hits", "1,000 cache hits among 100,000 entries", "among 100"),
    ],
    "OpenCL": [
        *_opencl("sgemm", "CLBlast SGEMM", 1 / 100),
        *_opencl("fft", "clFFT"),
        *_opencl("pyopencl", "pyopencl"),
    ],
}

# Scaling and OpenCL would not fit on the same axis.
CHARTED = "Loading", "Python", "Servers and signatures"

# What is counted, and the most that there should be.
COUNTS = {
    "remote/probe": ("requests for a probe over HTTP", 2),
    "remote/fleet_redis": ("of 16 new machines, those that compile SGEMM again, with Redis", 0),
    "remote/fleet_http": ("the same with nginx", 0),
}

MEMORY = {
    "memory/pipe_512M": "512 MiB through a pipe",
    "memory/pipe_5G": "5 GiB through a pipe",
    "memory/pipe_512M_zstd": "512 MiB, compressed",
    "memory/pipe_5G_zstd": "5 GiB, compressed",
    "memory/100000_tensors": "extract one of 100,000 tensors",
    "memory/1000000_tensors": "extract one of 1,000,000 tensors",
}
