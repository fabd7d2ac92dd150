"""Which rows the manual shows, under names that need no heading."""

# The rows that decide a user's choice.
TIMES = {
    "python/torch_model": "PyTorch `load_model`",
    "python/torch_save": "PyTorch `save_file`",
    "python/torch_cold": "PyTorch `load_file`, cold",
    "python/torch": "PyTorch `load_file`, warm",
    "python/torch_mmap": "PyTorch `load_file`, warm, mmap",
    "python/gpu": "PyTorch `load_file` to a GPU",
    "python/transformers/warm": "`from_pretrained`, warm",
    "python/transformers/warm_mmap": "`from_pretrained`, warm, mmap",
    "python/transformers/cold": "`from_pretrained`, cold",
    "python/onnx/external": "ONNX Runtime's first result",
    "python/numpy": "NumPy `load_file`",
    "python/numpy_huge": "NumPy `load_file`",
    "python/fetch_one": "Open, and fetch one of 100,000 tensors",
    "python/zipnn": "Load compressed bf16",
    "python/training/save": "Distributed save",
    "load/300_tensors": "C++ load, warm",
    "save/300_tensors": "C++ save",
    "signed/300_tensors": "C++ load, signed",
    "lite/file/300_tensors": "The small reader's load",
    "python/remote/s3/runai": "Load from S3",
    "python/remote/oci": "Load from a registry",
    "encryption/load/plain_and_cipher": "An encrypted load",
    "delta/apply/nvrtc": "Apply a delta",
    "kernels/flashinfer/make": "Make a library of 15,970 kernels",
    "kernels/flashinfer/one": "Load one of them",
    "inspect/size": "`popinspect size`",
    "python/frameworks/new_machine": "`torch.compile`, a new machine",
    "python/frameworks/miss": "`torch.compile`, a miss",
    "python/jits/worker": "With inline C++, and other threads",
    "python/jits/torch": "`load_inline`, a new machine",
    "python/jits/torch/ccache": "`load_inline`, a new machine",
    "python/jits/flashinfer": "FlashInfer, a new machine",
    "python/any_threads/layer": "Running code that suits any threads",
    "cuda/matmul/first": "CUDA, first hit",
    "opencl/sgemm:first_hit_vs_warm.": "OpenCL, first hit",
}

AMOUNTS = {
    "sizes/GPT-2:bf16": "Compressed bf16 weights",
    "delta/size/small:value": "A delta, with 2% of bf16 weights changed slightly",
    "delta/size/nvrtc:value": "A delta of a large library",
    "kernels/flashinfer/size:of_zip": "That library of kernels",
    "kernels/highest/flashinfer:of_solid": "The same at level 22",
    "python/memory/poppack_model:resident_MiB": "Extra memory for `load_model`",
    "cancel/server:value": "Cancelling a load from a silent server",
}

# Those of TIMES that the README shows.
HEADLINES = (
    "load/300_tensors",
    "python/torch_model",
    "python/torch_cold",
    "python/torch",
    "python/transformers/warm",
    "python/frameworks/new_machine",
)

# The case and its cause, by a pattern for the keys. A miss that no pattern matches is shown alone.
LOSSES = {
    r"python/(torch|torch_mmap|gpt2/(load|mmap)|peers/warm/(ztensor|torch_load))": (
        "Warm `load_file`, against loaders that map",
        "They check nothing. Poppack reads each byte to check it, and by default copies it too.",
    ),
    r"python/transformers/(warm|cold)(_mmap)?": (
        "`from_pretrained`, against transformers",
        'The default copies the weights. `backend="mmap"` maps them, as transformers does.',
    ),
    r"load/(binary|one_blob|\d+_tensors)": (
        "Warm C++ loads, against `pread`",
        "Both cores are already busy, so hashing adds its time.",
    ),
    r"cold/.*|python/peers/cold/runai": (
        "Cold loads, against `fio` and Run:ai",
        "They bypass the page cache. Poppack fills it for the next load, unless told not to.",
    ),
    r"python/peers/cold/ztensor.*": (
        "Cold loads, against zTensor",
        "Both wait for the disk, and turns differ by more than this.",
    ),
    r"remote/load_vs_discard|python/remote/(https|s3/curl)": (
        "Downloads, against `curl` to `/dev/null`",
        "`curl` keeps and checks nothing.",
    ),
    r"remote/load_vs_both|python/remote/https_vs_both": (
        "Downloads, against `curl` plus a warm load",
        "The server shares the two cores, and Poppack needs two more round trips to open the file.",
    ),
    r"signed/save/.*": (
        "A signed save, against an unsigned one plus SHA-256",
        "Both do the same work.",
    ),
    r"(python/)?signed/.*": (
        "Signed loads, against SHA-256",
        "Reading the file adds a fifth. PyTorch must also make and sum each tensor.",
    ),
    r"kernels/signed": (
        "Opening a library with a trusted key, against none",
        "With a key, opening checks and hashes every descriptor. Without one, it skips them.",
    ),
    r"python/training/stall.*": (
        "The stall of `save_state_async`, against a copy into huge pages",
        "The snapshot is itself one copy of the state.",
    ),
    r"save/one_by_one/.*": (
        "Saving tensors one by one, against `write`",
        "Each call copies and hashes its first bytes before it can write any.",
    ),
    r"python/(numpy|zipnn)_huge": (
        "NumPy loads, against safetensors and ZipNN with huge pages",
        "Those have a setting of glibc that takes most of their page faults away.",
    ),
    r"python/any_threads/.*": (
        "Code that suits any threads, against fixed threads",
        "Turns differ by more than this.",
    ),
    r"inspect/size": (
        "`popinspect size`, against `cuobjdump`",
        "Two thirds of the time is zstd decoding the images.",
    ),
    r"cuda/.*/first": (
        "A process's first CUDA hit, against compiling",
        "It opens NVRTC, which takes 6.5 ms, and scans each header once.",
    ),
    r"opencl/.*hit_vs_warm\.": (
        "OpenCL hits, against PoCL's cache",
        "At the first hit, PoCL unpacks the binary and syncs it.",
    ),
    r"opencl/.*miss_vs_cold\.": (
        "OpenCL misses, against no cache",
        "A miss compiles, and also stores the result.",
    ),
}
