"""Prints the seconds from its own start to a real model's first result, and a hash of the result.

usage: first_result.py compile FOLDER | folder FOLDER | file FILE | mmap FILE
"""

import hashlib
import sys
import time


def main(how: str, place: str) -> None:
    start = time.perf_counter()
    import torch
    import transformers

    torch.set_grad_enabled(False)
    tokens = torch.arange(16)[None]
    if how == "compile":
        result = torch.compile(transformers.AutoModel.from_pretrained(place))(tokens)[0]
    else:
        import poppack.transformers

        # Imports take several times as long as a load, and would hide it.
        auto, _ = transformers.AutoModelForCausalLM, transformers.GPT2LMHeadModel
        start = time.perf_counter()
        if how == "file":
            result = poppack.transformers.from_pretrained(auto, place)(tokens).logits
        elif how == "mmap":
            model = poppack.transformers.from_pretrained(auto, place, backend="mmap")
            result = model(tokens).logits
        else:
            result = auto.from_pretrained(place)(tokens).logits
    seconds = time.perf_counter() - start
    print(seconds, hashlib.sha256(result.numpy().tobytes()).hexdigest())


if __name__ == "__main__":
    main(*sys.argv[1:])
