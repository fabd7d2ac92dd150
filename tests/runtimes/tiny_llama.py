"""A GGUF model of random weights that llama.cpp can run."""

import gguf
import numpy as np

WIDTH, HEADS, INNER = 32, 2, 64


def write(path, seed):
    out = gguf.GGUFWriter(path, "llama")
    out.add_context_length(256)
    out.add_embedding_length(WIDTH)
    out.add_block_count(1)
    out.add_feed_forward_length(INNER)
    out.add_head_count(HEADS)
    out.add_layer_norm_rms_eps(1e-5)

    types = gguf.TokenType
    tokens = {"<unk>": types.UNKNOWN, "<s>": types.CONTROL, "</s>": types.CONTROL}
    tokens |= {f"<0x{byte:02X}>": types.BYTE for byte in range(256)}
    out.add_tokenizer_model("llama")
    out.add_token_list(list(tokens))
    out.add_token_types(list(tokens.values()))
    out.add_token_scores([0.0] * len(tokens))

    shapes = dict.fromkeys(["token_embd", "output"], (len(tokens), WIDTH))
    shapes |= dict.fromkeys(["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"], (WIDTH,))
    shapes |= {f"blk.0.attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
    shapes |= dict.fromkeys(["blk.0.ffn_gate", "blk.0.ffn_up"], (INNER, WIDTH))
    shapes["blk.0.ffn_down"] = WIDTH, INNER
    chance = np.random.default_rng(seed)
    for name, shape in shapes.items():
        out.add_tensor(f"{name}.weight", chance.standard_normal(shape, "f4"))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
