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


def _peers(cache: str, case: str, loaders: dict[str, str]) -> list[Row]:
    return [Row(f"python/peers/{cache}/{name}", case, label) for name, label in loaders.items()]


_LIBRARIES = {"nvrtc": "NVRTC", "arrow": "Arrow", "llvm": "llvmlite"}
_SAFETENSORS_MAPS = "safetensors, which maps"
_COPYING_LOADERS = {
    "tensorizer": "tensorizer",
    "tensorizer_hashes": "tensorizer, checking its hashes",
    "runai": "Run:ai Model Streamer",
    "fastsafetensors": "fastsafetensors",
}
_MAPPING_LOADERS = {
    "ztensor": "zTensor",
    "ztensor_verified": "zTensor, checking its digests",
    "torch_load": "`torch.load(mmap=True)`",
}

TABLES = {
    "Loading": [
        Row("load/binary", "warm, binary", "`pread`", 1.15),
        Row("load/one_blob", "warm, one blob", "`pread`", 1.15),
        Row("load/300_tensors", "warm, 300 tensors", "`pread`", 1.12),
        Row("load/16384_tensors", "warm, 16,384 tensors", "`pread`", 1.15),
        Row("load/16384_tensors_vs_one", "warm, 16,384 tensors", "one tensor", 1.3),
        Row("views/300_tensors", "checked views, 300 tensors", "`pread`", 0.5),
        Row("views/16384_tensors", "checked views, 16,384 tensors", "`pread`"),
        Row("cold/direct/300_tensors", "cold, direct, 300 tensors", "`fio`, queued", 1 / 0.9),
        Row(
            "cold/direct/300_tensors_vs_threaded",
            "cold, direct, 300 tensors",
            "`fio`, threaded",
            1 / 0.9,
        ),
        Row("cold/direct/16384_tensors", "cold, direct, 16,384 tensors", "`fio`, queued", 1.1),
        Row("cold/cached/300_tensors", "cold, default, 300 tensors", "`fio`, queued", 1 / 0.9),
        Row("cold/cached/16384_tensors", "cold, default, 16,384 tensors", "`fio`, queued"),
        Row("verify/300_tensors", "`popinspect verify`, 300 tensors", "`xxhsum -H2`", 0.6),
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
        Row("save/300_tensors", "300 tensors, in one call", "`write`", 0.95),
        Row("save/16384_tensors", "16,384 tensors, in one call", "`write`", 1),
        Row("save/one_by_one/300_tensors", "300 tensors, one by one", "`write`", 1.2),
        Row("save/one_by_one/16384_tensors", "16,384 tensors, one by one", "`write`", 1.2),
    ],
    "PyTorch": [
        Row("python/torch_model", "`load_model`", "safetensors", 1),
        Row("python/torch_save", "`save_file`", "safetensors", 0.9),
        Row("python/torch", "`load_file`, warm", _SAFETENSORS_MAPS),
        Row("python/torch_pread", "`load_file`, warm", "safetensors, pread"),
        Row("python/torch_mmap", "`load_file`, warm, mmap", _SAFETENSORS_MAPS, 1.5),
        Row("python/torch_cold", "`load_file`, cold", _SAFETENSORS_MAPS, 0.7),
        Row("python/torch_cold_mmap", "`load_file`, cold, mmap", _SAFETENSORS_MAPS),
        Row("python/torch_cold_direct", "`load_file`, cold, direct", _SAFETENSORS_MAPS),
        Row("python/gpu", "`load_file` to a GPU", "safetensors", 1 / 2),
        Row("python/gpu_fastsafetensors", "`load_file` to a GPU", "fastsafetensors"),
        Row("python/gpu_pinned", "`load_file` to a GPU", "a copy of pinned memory"),
    ],
    "PyTorch, with GPT-2": [
        Row("python/gpt2/model", "`load_model`", "safetensors"),
        Row("python/gpt2/save", "`save_file`", "safetensors"),
        Row("python/gpt2/load", "`load_file`, warm", _SAFETENSORS_MAPS),
        Row("python/gpt2/mmap", "`load_file`, warm, mmap", _SAFETENSORS_MAPS),
        Row("python/gpt2/cold", "`load_file`, cold", _SAFETENSORS_MAPS),
    ],
    "PyTorch, against other loaders": [
        *_peers("warm", "`load_file`, warm", _COPYING_LOADERS),
        *_peers("warm", "`load_file`, warm, mmap", _MAPPING_LOADERS),
        *_peers("cold", "`load_file`, cold", _COPYING_LOADERS | _MAPPING_LOADERS),
    ],
    "Training state": [
        Row("python/training/stall", "the stall of `save_state_async`", "one copy", 1.2),
        Row(
            "python/training/stall_huge", "the stall of `save_state_async`", "one copy, huge pages"
        ),
        Row("python/training/save", "distributed save", "`FileSystemWriter`", 1),
        Row("python/training/save_synced", "distributed save, synced", "`FileSystemWriter`", 1),
        Row("python/training/load", "distributed load", "`FileSystemReader`", 1),
        Row(
            "python/training/load_resharded", "distributed load, resharded", "`FileSystemReader`", 1
        ),
    ],
    "NumPy": [
        Row("python/numpy", "NumPy `load_file`", "safetensors", 1 / 4),
        Row("python/numpy_huge", "NumPy `load_file`", "safetensors, huge pages", 1 / 1.4),
        Row("python/save", "NumPy `save_file`", "safetensors", 1),
        Row("python/fetch_one", "open, and fetch one of 100,000", "safetensors", 1 / 15),
        Row("python/zipnn", "compressed GPT-2, bf16", "ZipNN", 1 / 1.5),
        Row("python/zipnn_huge", "compressed GPT-2, bf16", "ZipNN, huge pages"),
    ],
    "Servers and signatures": [
        Row("remote/probe", "probe over HTTP", "one request", 2.5),
        Row("remote/load", "300 tensors over HTTP", "`curl`, to a file", 1),
        Row("remote/load_vs_discard", "300 tensors over HTTP", "`curl`, to `/dev/null`", 1),
        Row("python/remote/https", "300 tensors over HTTPS", "`curl`, to `/dev/null`", 1.1),
        Row("python/remote/s3/curl", "300 tensors from S3", "`curl`, to `/dev/null`", 1.1),
        Row("python/remote/s3/aws", "300 tensors from S3", "`aws s3 cp`", 1),
        Row("python/remote/s3/runai", "300 tensors from S3", "Run:ai Model Streamer", 1),
        Row("python/remote/upload/both", "save GPT-2 to S3", "a save, then `aws s3 cp`", 1),
        Row("python/remote/upload/aws", "save GPT-2 to S3", "`aws s3 cp` alone", 1.2),
        Row("signed/binary", "signed, binary", "SHA-256", 1.3),
        Row("signed/300_tensors", "signed, 300 tensors", "SHA-256", 1.25),
        Row("signed/16384_tensors", "signed, 16,384 tensors", "SHA-256", 1.3),
        Row("signed/save/300_tensors", "signed save, 300 tensors", "a save, then SHA-256", 1),
        Row("signed/save/16384_tensors", "signed save, 16,384 tensors", "a save, then SHA-256", 1),
    ],
    "Scaling": [
        Row("tenfold/load_bytes", "load 1 GB", "100 MB", 11),
        Row("tenfold/load_sections", "load 1,000,000 tensors", "100,000", 11),
        Row("tenfold/save_sections", "save 1,000,000 tensors", "100,000", 11),
        Row("tenfold/fetch_one", "open, and fetch one of 1,000,000", "100,000", 11),
        Row("tenfold/gather_model", "gather a `Model` of 100,000 anchors", "10,000", 11),
        Row("cache/hits", "1,000 cache hits among 100,000 entries", "among 100", 1.15),
    ],
    "Frameworks": [
        Row(
            "python/frameworks/new_machine",
            "`torch.compile`, a new machine",
            "PyTorch's warm cache",
            1.1,
        ),
        Row("python/frameworks/miss", "`torch.compile`, a miss", "PyTorch's empty cache", 1.03),
        Row("python/transformers/warm", "`from_pretrained`, warm", "the folder", 1.1),
        Row("python/transformers/cold", "`from_pretrained`, cold", "the folder", 1),
    ],
    "Deltas": [
        Row("delta/load", "load GPT-2 in bf16 from a delta, warm", "the whole file", 2),
        *(
            Row(f"delta/{verb}/{name}", f"{verb} a delta of {label}", "`zstd --patch-from`", 1)
            for name, label in _LIBRARIES.items()
            for verb in ("make", "apply")
        ),
    ],
    "CUDA": [
        Row(f"cuda/{kernel}/{call}", f"{label}, {when}", "NVRTC", 1 / 50)
        for kernel, label in {"matmul": "matrix product", "sort": "CUB sort"}.items()
        for call, when in {"first": "a process's first hit", "later": "later hits"}.items()
    ],
    "OpenCL": [
        *_opencl("sgemm", "CLBlast SGEMM", 1 / 100),
        *_opencl("fft", "clFFT"),
        *_opencl("pyopencl", "pyopencl"),
    ],
}

_BY_KEY = {row.key: row for rows in TABLES.values() for row in rows}

# The rows that decide a user's choice, repeated with names that need no heading.
MAIN_CASES = [
    _BY_KEY[key]._replace(case=case)
    for key, case in {
        "python/torch_model": "PyTorch `load_model`",
        "python/gpt2/model": "PyTorch `load_model`, GPT-2",
        "python/torch_save": "PyTorch `save_file`",
        "python/torch_cold": "PyTorch `load_file`, cold",
        "python/torch": "PyTorch `load_file`, warm",
        "python/torch_mmap": "PyTorch `load_file`, warm, mmap",
        "python/numpy": "NumPy `load_file`, warm",
        "python/fetch_one": "open, and fetch one of 100,000 tensors",
        "python/zipnn": "load compressed GPT-2, bf16",
        "load/300_tensors": "C++ load, warm",
        "save/300_tensors": "C++ save",
    }.items()
]

# Results can be published without these.
NEED_A_GPU = {key for key in _BY_KEY if key.startswith("python/gpu")}

# Scaling and OpenCL would not fit on the same axis.
CHARTED = "PyTorch", "NumPy", "Loading", "Servers and signatures"

# What is counted, and the most that there should be.
COUNTS = {
    "remote/probe": ("requests for a probe over HTTP", 2),
    "remote/fleet_redis": ("of 16 new machines, those that compile SGEMM again, with Redis", 0),
    "remote/fleet_http": ("the same with nginx", 0),
}

# By the table's title: what is measured, and the most that it should be.
FIGURES: dict[str, dict[str, tuple[str, float | None]]] = {
    "Deltas: size and memory": {
        "delta/size/small": ("2% of bf16 weights changed by up to 3 steps: % of the raw size", 3),
        "delta/size/random": ("2% of them replaced by random bits: % of the raw size", 3),
        **{
            f"delta/size/{name}": (f"{label}: size over that of `zstd --patch-from`", 1.25)
            for name, label in _LIBRARIES.items()
        },
        **{
            f"delta/memory/{verb}_{size}": (f"{verb} a delta of {label} of code: peak MiB", None)
            for verb in ("make", "apply")
            for size, label in ((512, "512 MiB"), (4096, "4 GiB"))
        },
    },
    "Cancelling": {
        "cancel/save": ("ms from Ctrl-C to the exception, in a compressed save", 100),
        "cancel/server": ("the same, in a load from a server that has fallen silent", 100),
        "cancel/lock": ("the same, in a wait for a lock", 100),
    },
}

MEMORY = {
    "memory/pipe_512M": "512 MiB through a pipe",
    "memory/pipe_5G": "5 GiB through a pipe",
    "memory/pipe_512M_zstd": "512 MiB, compressed",
    "memory/pipe_5G_zstd": "5 GiB, compressed",
    "memory/100000_tensors": "extract one of 100,000 tensors",
    "memory/1000000_tensors": "extract one of 1,000,000 tensors",
}

# The loader, its call, and the MiB that its resident memory should stay under.
LOADER_MEMORY: dict[str, tuple[str, str, int | None]] = {
    "python/memory/poppack_model": ("Poppack", "`load_model`", 64),
    "python/memory/safetensors_model": ("safetensors", "`load_model`", None),
    "python/memory/poppack": ("Poppack", "load and sum", None),
    "python/memory/poppack_mmap": ("Poppack, mmap", "load and sum", None),
    "python/memory/safetensors": ("safetensors", "load and sum", None),
    **{
        f"python/memory/{name}": (label, "load and sum", None)
        for name, label in (_COPYING_LOADERS | _MAPPING_LOADERS).items()
    },
}

WEIGHTS = "GPT-2", "MiniLM", "MiniLM, 50% zeros", "MiniLM, 90% zeros", "MiniLM, 100% zeros"
