"""Small models of real architectures, and with TEST_SLOW, pretrained ones."""

import gc
import os
from pathlib import Path

import pytest
import servers
from machines import Machine
from python_support import damage, fails

import poppack

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")

from poppack.transformers import from_pretrained  # noqa: E402

CAUSAL, SEQ2SEQ = "AutoModelForCausalLM", "AutoModelForSeq2SeqLM"
SMALL = {
    "gpt2": (CAUSAL, {"n_embd": 32, "n_layer": 2, "n_head": 2}),
    "t5": (SEQ2SEQ, {"d_model": 32, "d_ff": 64, "num_layers": 2, "num_heads": 2}),
    "llama": (CAUSAL, {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}),
}
IDS = torch.tensor([[5, 9, 2, 7]])
# The tests' own fixture takes these away, so that no other test can reach the Hub.
HUB_SETTINGS = {name: value for name, value in os.environ.items() if name.startswith("HF_")}


def logits(model):
    more = {"decoder_input_ids": IDS} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        return model(IDS, **more).logits


def small_model(kind):
    auto, settings = SMALL[kind]
    cls = getattr(transformers, auto)
    model = cls.from_config(transformers.AutoConfig.for_model(kind, vocab_size=999, **settings))
    model.generation_config.max_new_tokens = 3
    model.save_pretrained("model", max_shard_size="100KB")
    poppack.import_folder("model", "m.pop")
    return cls


@pytest.mark.parametrize("kind", SMALL)
def test_logits_are_bit_equal_to_the_folders(kind):
    cls = small_model(kind)
    for options in {}, {"dtype": torch.bfloat16}, {"device_map": "auto", "dtype": "float16"}:
        theirs, ours = (
            cls.from_pretrained("model", **options),
            from_pretrained(cls, "m.pop", **options),
        )
        assert type(ours) is type(theirs) and ours.dtype == theirs.dtype and not ours.training
        assert torch.equal(logits(ours), logits(theirs))
        assert ours.generation_config.max_new_tokens == 3
    exact, info = from_pretrained(type(theirs), "m.pop", use_cache=False, output_loading_info=True)
    assert not exact.config.use_cache and not any(info.values())


def test_layers_can_be_offloaded_to_disk():
    cls = small_model("llama")
    places = {"model": "cpu", "lm_head": "disk"}
    ours = from_pretrained(cls, "m.pop", device_map=places, offload_folder="offload")
    assert torch.equal(logits(ours), logits(cls.from_pretrained("model")))


def test_a_url_a_signature_and_damage(tmp_path):
    cls = small_model("gpt2")
    theirs = cls.from_pretrained("model")
    poppack.generate_key("key")
    with fails("UNTRUSTED"):
        from_pretrained(cls, "m.pop", trusted_keys="key.pub")
    poppack.import_folder("model", "m.pop", private_key="key")
    with servers.nginx(tmp_path) as web:
        Path(web["HTTP_ROOT"], "m.pop").write_bytes(Path("m.pop").read_bytes())
        ours = from_pretrained(cls, web["HTTP_URL"] + "/m.pop", trusted_keys="key.pub")
    assert torch.equal(logits(ours), logits(theirs))
    damage("m.pop", theirs.transformer.wpe.weight[3].detach().numpy().tobytes())
    for options in {}, {"dtype": torch.float16}:
        with fails("CORRUPT", "wpe"):
            from_pretrained(cls, "m.pop", **options)


def test_a_tokenizer_keeps_its_chat_template_and_leaves_no_files(tmp_path, monkeypatch):
    import tempfile

    import tokenizers

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "hello": 1}, "?"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words)
    tokenizer.chat_template = "{{ messages[0].content }}!"
    tokenizer.save_pretrained("model")
    transformers.WhisperFeatureExtractor(feature_size=40).save_pretrained("model")
    poppack.import_folder("model", "m.pop")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ours = from_pretrained(transformers.AutoTokenizer, "m.pop")
    assert ours("hello").input_ids == [1]
    assert ours.apply_chat_template([{"role": "user", "content": "hi"}], tokenize=False) == "hi!"
    assert from_pretrained(transformers.AutoFeatureExtractor, "m.pop").feature_size == 40
    del ours
    gc.collect()
    assert not list(tmp_path.glob("poppack-*"))


def test_weights_that_are_not_the_files_tensors_are_the_ones_loaded(monkeypatch):
    cls = small_model("gpt2")
    other = cls.from_config(cls.from_pretrained("model").config).eval()
    torch.save(other.state_dict(), "model/pytorch_model.bin")
    poppack.import_folder("model", "m.pop")
    monkeypatch.setattr("poppack.transformers._LARGEST_SMALL_FILE", 0)
    assert torch.equal(logits(from_pretrained(cls, "m.pop", use_safetensors=False)), logits(other))


def test_usual_weights_are_not_written_to_disk():
    ours = from_pretrained(small_model("llama"), "m.pop")
    shards = list(Path(ours.name_or_path).glob("*.safetensors"))
    assert len(shards) > 1 and not any(path.stat().st_size for path in shards)


def test_a_model_in_a_subfolder_loads_too():
    cls = small_model("gpt2")
    Path("outer").mkdir()
    Path("model").rename("outer/text")
    Path("outer/model_index.json").write_text("{}")
    poppack.import_folder("outer", "m.pop")
    ours = from_pretrained(cls, "m.pop", subfolder="text")
    assert torch.equal(logits(ours), logits(cls.from_pretrained("outer/text")))


@pytest.mark.parametrize("options", [{}, {"backend": "mmap"}])
def test_only_mapped_weights_follow_a_file_that_is_changed_in_place(options):
    config = transformers.GPT2Config(n_embd=32, n_layer=1, n_head=2)
    cls = transformers.AutoModelForCausalLM
    cls.from_config(config).save_pretrained("model")
    poppack.import_folder("model", "m.pop")
    weight = from_pretrained(cls, "m.pop", **options).transformer.wte.weight.detach()
    before = weight.clone()
    with open("m.pop", "r+b") as file:
        file.seek(file.read().index(before[999].numpy().tobytes()))
        file.write(bytes(64))
    assert torch.equal(weight, before) != bool(options)


def test_a_folder_that_is_unpacked_whole_stays_private(tmp_path, monkeypatch):
    cls = small_model("llama")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    places = {"model": "cpu", "lm_head": "disk"}
    ours = from_pretrained(cls, "m.pop", device_map=places, offload_folder="offload")
    (private,) = tmp_path.glob("poppack-*")
    assert all(path.stat().st_size for path in Path(ours.name_or_path).glob("*.safetensors"))
    assert private in Path(ours.name_or_path).parents and private.stat().st_mode & 0o777 == 0o700


def downloaded(name):
    script = f"""
        import huggingface_hub, json
        kinds = ["*.json", "*.txt", "*.model", "model.safetensors"]
        print(json.dumps(huggingface_hub.snapshot_download("{name}", allow_patterns=kinds)))
    """
    return Machine("download", script).run(frameworks=None, **HUB_SETTINGS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "auto"), [("openai-community/gpt2", CAUSAL), ("google-t5/t5-small", SEQ2SEQ)]
)
def test_a_pretrained_model_is_the_same_and_is_held_once(name, auto):
    folder, cls = downloaded(name), getattr(transformers, auto)
    poppack.import_folder(folder, "m.pop")
    ours, theirs = from_pretrained(cls, "m.pop"), cls.from_pretrained(folder)
    assert torch.equal(logits(ours), logits(theirs))
    assert ours.generation_config.to_diff_dict() == theirs.generation_config.to_diff_dict()
    text = "Poppack loads ½ a model."
    tokenizer = transformers.AutoTokenizer
    assert from_pretrained(tokenizer, "m.pop")(text) == tokenizer.from_pretrained(folder)(text)

    script = f"""
        import json, resource, torch, transformers, poppack.transformers
        cls = transformers.{type(theirs).__name__}
        peak = lambda: 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        before = peak()
        model = poppack.transformers.from_pretrained(cls, "../m.pop")
        print(json.dumps(peak() - before))
    """
    assert Machine("fresh", script).run(frameworks=None) < Path("m.pop").stat().st_size + (
        100 << 20
    )
