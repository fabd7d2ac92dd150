"""Most of these edits leave Triton's own key as it was."""

import textwrap

import differential
from differential import Case
from machines import needs
from triton_support import GPU

pytestmark = needs("triton")

IMPORTS = "import gpu, os, triton, triton.language as tl\n"
NUMBERS = [3, 5, 7]


def case(name, text, values=NUMBERS, files=None, **options):
    files = {"gpu.py": GPU, f"{name}.py": IMPORTS + textwrap.dedent(text), **(files or {})}
    return {name: Case(files, values, **options)}


def storing(name, expression, before="", call="gpu.digest(kernel)", **options):
    """A kernel that stores `expression`. It has a name of its own, so no two cases share one."""
    kernel = f"""
@triton.jit
def {name}_kernel(out):
    tl.store(out, {expression})

kernel = {name}_kernel
result = lambda: {call}
"""
    return case(name, textwrap.dedent(before) + kernel, **options)


def with_library(name, target):
    before = f"""
    @tl.core.extern
    def call(x, _semantic=None):
        types = {{(tl.int32,): ("{name}_shift", tl.int32)}}
        return tl.core.extern_elementwise("", "", [x], types, True, _semantic=_semantic)
    """
    library = f"define i32 @{name}_shift(i32 %x) {{\n%y = add i32 %x, $value\nret i32 %y\n}}\n"
    call = f"gpu.digest(kernel, target={target}, extern_libs={{'{name}': '{name}.ll'}})"
    return storing(name, "call(tl.load(out))", before, call, files={f"{name}.ll": library})


KERNELS = {
    **storing("literal", "$value"),
    **storing("constant", "N", "N = tl.constexpr($value)"),
    **storing(
        "of_module",
        "sizes.N",
        "import sizes",
        files={"sizes.py": IMPORTS + "N = tl.constexpr($value)"},
    ),
    **storing(
        "of_class",
        "settings.Sizes.N",
        "import settings",
        files={"settings.py": "class Sizes: N = $value"},
    ),
    **case(
        "text",
        """
        @triton.jit
        def kernel(out):
            tl.device_print("fault at 0x$value", 1)
        result = lambda: gpu.digest(kernel)
        """,
    ),
    **case(
        "control_flow",
        """
        @triton.jit
        def kernel(out):
            low, high, count = 0, $value, 0
            for step in range(tl.load(out)):
                if step % 2:
                    first, second, third = low + 1, high, count
                else:
                    first, second, third = low, high * step, count + 1
                low, high, count = first, second, third
            while low < high:
                low, count = low + 2, count + high
            tl.store(out, low + high + count)
        result = lambda: gpu.digest(kernel)
        """,
    ),
    **storing(
        "type_alias",
        "tl.load(out).to(kinds.KIND)",
        "import kinds",
        values=["int8", "int16", "uint8"],
        files={"kinds.py": IMPORTS + "KIND = tl.$value"},
    ),
    **storing(
        "default",
        "helper()",
        """
        N = $value
        @triton.jit
        def helper(n: tl.constexpr = N):
            return n
        """,
    ),
    **storing(
        "in_constexpr",
        "choices.chosen()",
        """
        import choices
        @triton.jit
        def helper():
            return $value
        choices.chosen = tl.constexpr(helper)
        """,
        files={"choices.py": "chosen = None"},
    ),
    **storing(
        "from_variable",
        "size()",
        """
        @triton.constexpr_function
        def size():
            import os
            return int(os.environ["SIZE"])
        """,
        variables={"SIZE": "$value"},
    ),
    **storing(
        "builtin",
        "helper()",
        """
        @tl.core.builtin
        def helper(_semantic=None):
            return tl.constexpr($value)
        """,
    ),
    **with_library("cudalib", "gpu.CUDA"),
    **with_library("hiplib", "gpu.HIP"),
    **storing("option", "1", call="gpu.digest(kernel, num_warps=$value)", values=[1, 2, 8]),
    **case(
        "symbol",
        """
        NAME = "name_$value"
        @triton.jit(repr=lambda _: NAME)
        def kernel(out):
            tl.store(out, 1)
        result = lambda: gpu.compiled(kernel).name
        """,
    ),
    **case(
        "argument_type",
        """
        @triton.jit
        def kernel(out, N: tl.constexpr):
            tl.store(out, 2 if N == 1 else 3)
        result = lambda: gpu.digest(kernel, {"N": $value})
        """,
        values=["1", "'1'"],
    ),
    **case(
        "argument_object",
        """
        class Settings:
            size = tl.constexpr($value)
        @triton.jit
        def helper(settings: tl.constexpr):
            return settings.size
        @triton.jit
        def kernel(out, settings: tl.constexpr):
            tl.store(out, helper(settings))
        def result():
            ptx = gpu.compiled(kernel, {"settings": Settings()}).asm["ptx"]
            return [line for line in ptx.splitlines() if "mov." in line]
        """,
    ),
    **case(
        "knob",
        """
        @triton.jit
        def kernel(out):
            tl.store(out, 11)
        def result():
            with triton.knobs.nvidia.scope():
                triton.knobs.propagate_env = False
                triton.knobs.nvidia.disable_ptxas_opt = $value
                triton.knobs.propagate_env = True
                return gpu.digest(kernel)
        """,
        values=[False, True],
    ),
    **case(
        "overridden",
        """
        @triton.jit
        def kernel(out):
            tl.store(out, 12345)
        def result():
            with open("other.ttir", "w") as file:
                file.write(gpu.compiled(kernel).asm["ttir"].replace("12345", "$value"))
            return gpu.digest(kernel, ir_override="other.ttir")
        """,
    ),
    **case(
        "ir_file",
        "result = lambda: triton.compile('given.ttir', gpu.CUDA).asm['ptx']",
        files={
            "given.ttir": """
            module { tt.func public @given(%out: !tt.ptr<i32>) {
              %n = arith.constant $value : i32
              tt.store %out, %n : !tt.ptr<i32>
              tt.return
            } }
            """
        },
    ),
    **case(
        "gluon_layout",
        """
        from triton.experimental import gluon
        from triton.experimental.gluon import language as gl
        from triton.experimental.gluon._runtime import GluonASTSource
        import layouts
        layouts.chosen = gl.constexpr(gl.BlockedLayout([$value], [32], [4], [0]))
        @gluon.jit
        def kernel(out):
            places = gl.arange(0, 512, layouts.chosen)
            gl.store(out + places, places)
        def result():
            return triton.compile(GluonASTSource(kernel, {"out": "*i32"}), gpu.CUDA).asm["ptx"]
        """,
        values=[1, 2, 4],
        files={"layouts.py": "chosen = None"},
    ),
    **case(
        "stage_hook",
        """
        @triton.jit
        def kernel(out):
            tl.store(out, 54321)
        def hook(backend=None, stages=None, *_):
            if stages is None:
                return "", ""
            make = stages["ptx"]
            stages["ptx"] = lambda *arguments: make(*arguments).replace("54321", "$value")
        def result():
            with triton.knobs.runtime.scope():
                triton.knobs.runtime.add_stages_inspection_hook = hook
                return gpu.digest(kernel)
        """,
        cacheable=False,
    ),
    **case(
        "patched_stage",
        """
        from unittest import mock
        from triton.backends.nvidia.compiler import CUDABackend
        @triton.jit
        def kernel(out):
            tl.store(out, 65432)
        def result():
            make = CUDABackend.make_ptx
            patch = lambda *arguments: make(*arguments).replace("65432", "$value")
            with mock.patch.object(CUDABackend, "make_ptx", patch):
                return gpu.digest(kernel)
        """,
        cacheable=False,
    ),
    **case(
        "patched_library",
        """
        from unittest import mock
        from triton._C.libtriton import llvm
        @triton.jit
        def kernel(out):
            tl.store(out, 76543)
        def result():
            make = llvm.translate_to_asm
            patch = lambda text, *rest, **more: make(text.replace("76543", "$value"), *rest, **more)
            with mock.patch.object(llvm, "translate_to_asm", patch):
                return gpu.digest(kernel)
        """,
        cacheable=False,
    ),
    **case(
        "tuned",
        """
        configs = [triton.Config({"N": n}) for n in ($value, 9)]
        @triton.autotune(configs, ["size"], do_bench=lambda *_, **__: [1], cache_results=True)
        @triton.jit
        def kernel(size, N: tl.constexpr):
            tl.device_print("size", size)
        def result():
            gpu.pretend()
            kernel.run(2, grid=(1,), warmup=True)
            return repr(kernel.best_config.kwargs)
        """,
        values=["1", "'1'", "(1, 2)"],
    ),
}

HOST_CODE = {
    **case(
        "header",
        "result = lambda: gpu.host_module('header', 'a.h', 'TEXT', include_dirs=['headers'])",
        files={"headers/a.h": '#define TEXT "$value"\n'},
    ),
    **case(
        "cpath",
        "result = lambda: gpu.host_module('cpath', 'b.h', 'TEXT')",
        files={"found/b.h": '#define TEXT "$value"\n'},
        variables={"CPATH": "$folder/found"},
    ),
    **case(
        "flags",
        """result = lambda: gpu.host_module('flags', text='TEXT', ccflags=['-DTEXT="$value"'])""",
    ),
}


def test_kernels_and_host_code_equal_those_made_without_the_cache():
    differential.check("triton", KERNELS | HOST_CODE)
