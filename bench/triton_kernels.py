"""Compiles a matrix product with Triton for many tilings, as tuning it would. It needs no GPU."""

import itertools

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit  # type: ignore[untyped-decorator]
def product(  # type: ignore[no-untyped-def]
    a, b, out, depth, width, rows: tl.constexpr, columns: tl.constexpr, step: tl.constexpr
):
    down = tl.program_id(0) * rows + tl.arange(0, rows)[:, None]
    across = tl.program_id(1) * columns + tl.arange(0, columns)[None, :]
    total = tl.zeros((rows, columns), tl.float32)
    for start in range(0, depth, step):
        along = start + tl.arange(0, step)
        left = tl.load(a + down * depth + along[None, :], along[None, :] < depth, 0)
        right = tl.load(b + along[:, None] * width + across, along[:, None] < depth, 0)
        total += tl.dot(left, right)
    tl.store(out + down * width + across, total, across < width)


if __name__ == "__main__":
    for arch, element, *tile in itertools.product(
        (80, 90), ("*fp16", "*bf16"), (32, 64), (16, 32, 64), (16, 32, 64)
    ):
        constants = dict(zip(("rows", "columns", "step"), tile, strict=True))
        signature = dict.fromkeys(("a", "b", "out"), element) | {"depth": "i32", "width": "i32"}
        signature |= dict.fromkeys(constants, "constexpr")
        source = triton.compiler.ASTSource(product, signature, constants)
        triton.compile(source, GPUTarget("cuda", arch, 32))
