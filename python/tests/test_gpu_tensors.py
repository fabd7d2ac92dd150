"""PyTorch's tensors, to and from a real GPU."""

import gc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from python_support import damage, fails

import poppack

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
from poppack.torch import load_file, load_model, safe_open, save, save_file, save_model  # noqa: E402

pytestmark = pytest.mark.gpu

DTYPES = """bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32 float64
    complex64 complex128 float8_e4m3fn float8_e5m2 float8_e8m0fnu float4_e2m1fn_x2"""


def many_tensors():
    """Several times the staging memory, in pieces of odd sizes."""
    sizes = [1, 3, 40_000_001, *range(1000, 2_000_000, 50_001), 7]
    return {f"w{i}": torch.randn(size) for i, size in enumerate(sizes)}


def assert_on_gpu(found, expected):
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        assert found[name].is_cuda and found[name].dtype == tensor.dtype, name
        assert torch.equal(found[name].cpu(), tensor.cpu()), name


def keep_stream_busy():
    torch.cuda._sleep(500_000_000)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("backend", ["pread", "mmap", "direct"])
def test_a_large_file_loads(backend, compress):
    tensors = many_tensors()
    save_file(tensors, "m.pop", compress=compress)
    assert_on_gpu(load_file("m.pop", "cuda", backend=backend), tensors)


def test_each_way_to_name_the_device_and_the_file():
    tensors = {"w": torch.randn(5, 3), "none": torch.empty(0, 2), "one": torch.tensor(2)}
    save_file(tensors, "m.pop")
    for device in 0, "cuda:0", torch.device("cuda"):
        assert_on_gpu(load_file("m.pop", device), tensors)
    with open("m.pop", "rb") as file:
        assert_on_gpu(load_file(file, "cuda"), tensors)
    with torch.device("cuda"), torch.inference_mode():
        assert_on_gpu(load_file("m.pop", "cuda"), tensors)
        assert load_file("m.pop")["w"].is_cpu
    pytest.importorskip("safetensors.torch").save_file(tensors, "m.safetensors")
    assert_on_gpu(load_file("m.safetensors", "cuda"), tensors)


@pytest.mark.parametrize("name", DTYPES.split())
def test_each_dtype_is_saved_and_loaded_as_on_the_cpu(name):
    if not hasattr(torch, name):
        pytest.skip("this PyTorch is older than the type")
    raw = torch.randint(2 if name == "bool" else 256, (6, 64), dtype=torch.uint8)
    on_cpu, on_gpu = (one.view(getattr(torch, name)) for one in (raw, raw.cuda()))
    file = save({"w": on_gpu, "some": on_gpu[::2]})
    assert file == save({"w": on_cpu, "some": on_cpu[::2]})
    loaded = load_file(file, "cuda")["w"]
    assert loaded.is_cuda and loaded.dtype == on_cpu.dtype
    assert torch.equal(loaded.view(torch.uint8).cpu(), raw)


def test_a_save_keeps_ties_and_waits_for_its_stream():
    def views(w):
        return {"w": w, "tied": w, "turned": w.t(), "row": w[3]}

    values = torch.randn(300, 200)
    with torch.cuda.stream(torch.cuda.Stream()):
        w = values.cuda()
        keep_stream_busy()
        file = save(views(w.mul_(2)))
    assert file == save(views(values * 2))


def test_slices():
    w = torch.randn(2000, 700)
    save_file({"w": w}, "m.pop")
    for backend in "pread", "mmap":
        with safe_open("m.pop", "pt", "cuda", backend=backend) as file:
            for index in slice(100, 1900), (..., slice(5, 90, 3)), (7, 8), [4, 2], slice(0):
                assert_on_gpu({"w": file.get_slice("w")[index]}, {"w": w[index]})


def test_a_load_on_a_busy_stream_is_complete_when_it_returns():
    tensors = many_tensors()
    save_file(tensors, "m.pop")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        load_file("m.pop", "cuda")  # So that no allocation of the next load waits for the GPU.
        save_file(tensors := many_tensors(), "m.pop")
        keep_stream_busy()
        loaded = load_file("m.pop", "cuda")
    assert stream.query()
    assert_on_gpu(loaded, tensors)


def test_threads_load_at_once_on_their_own_streams():
    def load(file):
        with torch.cuda.stream(torch.cuda.Stream()):
            return load_file(file, "cuda")

    models = [many_tensors() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        for loaded, tensors in zip(pool.map(load, map(save, models)), models, strict=True):
            assert_on_gpu(loaded, tensors)


def network():
    layers = torch.nn.Embedding(9000, 3000), torch.nn.Linear(3000, 9000), torch.nn.Conv2d(3, 8, 3)
    layers[1].weight = layers[0].weight
    return torch.nn.Sequential(*layers, torch.nn.BatchNorm2d(8))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64"])
def test_a_model_is_filled_in_place_after_the_work_on_its_stream(dtype):
    source, dtype = network(), getattr(torch, dtype)
    save_model(source, "m.pop")
    model = network().to("cuda", dtype, memory_format=torch.channels_last)
    places = [tensor.data_ptr() for tensor in model.state_dict().values()]
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    with torch.cuda.stream(torch.cuda.Stream()):
        keep_stream_busy()
        model[0].weight.detach().zero_()
        assert load_model(model, "m.pop") == ([], [])
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() < 16 << 20
    assert places == [tensor.data_ptr() for tensor in model.state_dict().values()]
    assert_on_gpu(model.state_dict(), source.to(dtype).state_dict())


def test_a_model_may_be_partly_on_the_gpu():
    source, model = network(), network()
    save_model(source.cuda(), "m.pop")
    model[2].cuda()
    model[0].half()
    load_model(model, "m.pop")
    assert_on_gpu(model[2].state_dict(), source[2].state_dict())
    assert torch.equal(model[0].weight, source[0].weight.cpu().half())


def test_damage_is_found_and_leaves_no_memory_behind():
    tensors = many_tensors()
    save_file(tensors, "m.pop")
    whole, before = Path("m.pop").read_bytes(), torch.cuda.memory_allocated()
    damage("m.pop", tensors["w30"][-8:].numpy().tobytes())
    with pytest.raises(poppack.Error, match="w30") as caught:
        load_file("m.pop", "cuda")
    del caught
    gc.collect()
    assert torch.cuda.memory_allocated() <= before
    model = torch.nn.ParameterDict({name: one.cuda() for name, one in tensors.items()})
    with fails("CORRUPT", "w30"):
        load_model(model, "m.pop")
    assert_on_gpu(load_file(whole, "cuda"), tensors)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_transformers_gives_the_logits_of_the_folder(dtype):
    transformers = pytest.importorskip("transformers")
    from poppack.transformers import from_pretrained

    cls = transformers.AutoModelForCausalLM
    config = transformers.GPT2Config(n_embd=64, n_layer=2, n_head=2)
    cls.from_config(config).save_pretrained("model", max_shard_size="200KB")
    poppack.import_folder("model", "m.pop")
    ids = torch.tensor([[5, 9, 2, 7]], device="cuda")
    for place in "cuda", "auto":
        theirs = cls.from_pretrained("model", device_map=place, dtype=dtype)
        for backend in "mmap", "pread":
            ours = from_pretrained(cls, "m.pop", device_map=place, dtype=dtype, backend=backend)
            assert_on_gpu(ours.state_dict(), theirs.state_dict())
            assert torch.equal(ours(ids).logits, theirs(ids).logits)
