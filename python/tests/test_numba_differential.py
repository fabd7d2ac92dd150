"""After each kind of edit, Numba gives through the cache what it gives without it."""

import textwrap

import differential
import pytest
from differential import Case
from machines import needs

pytestmark = [needs("numba"), pytest.mark.slow]

HEADER = """\
import collections, ctypes, enum, functools, math, operator, os, random, types as pytypes, typing
import numba, numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.experimental import jitclass, structref
from numba.extending import *
cached = njit(cache=True)
"""
# An extension of Numba's own types is in every key of its process, and would hide a stale one.
APART = """
import json, os, traceback
from numba.core.registry import cpu_target

def apart(name):
    cpu_target.target_context.refresh()
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writing, json.dumps(__import__(name).result()).encode())
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with open(reading) as pipe:
        return json.load(pipe)
"""


def cases(sources, values=(2, 3), *, cacheable=True, apart=False):
    """Each source may import `OTHER`, a module of its own where `VALUE` is edited."""
    made = {}
    for name, source in sources.items():
        module, variable = f"case_{name}", f"VALUE_OF_{name.upper()}"
        text = (
            textwrap.dedent(source).replace("OTHER", f"other_{name}").replace("VARIABLE", variable)
        )
        files = {f"{module}.py": HEADER + text, f"other_{name}.py": "VALUE = $value\n"}
        if apart:
            files[f"apart_{name}.py"] = files[f"{module}.py"]
            files[f"{module}.py"] = (
                f"from apart import apart\nresult = lambda: apart('apart_{name}')"
            )
            files["apart.py"] = APART
        made[module] = Case(files, list(values), {variable: "$value"}, cacheable)
    return made


VALUES = {
    "constant": "result = cached(lambda: $value)",
    "default": "result = lambda: cached(lambda x=$value: x)()",
    "attribute": "import OTHER\nresult = cached(lambda: OTHER.VALUE)",
    "variable": "N = int(os.environ['VARIABLE'])\nresult = cached(lambda: N)",
    "closure": "result = (lambda n: cached(lambda: n))($value)",
    "array": "A = np.array([1, $value])\nresult = cached(lambda: A[1])",
    "builtin": "f = [0, 0, math.floor, math.ceil][$value]\nresult = cached(lambda: f(0.5))",
    "module_as_a_value": """
        import OTHER
        take = njit(lambda module: module.VALUE)
        result = cached(lambda: take(OTHER))
        """,
    "callee_option": """
        divide = njit(error_model=[0, 0, "python", "numpy"][$value])(lambda x: 1.0 / x)
        @cached
        def result():
            try:
                return divide(0.0) > 0
            except Exception:
                return False
        """,
    "callee_signature": """
        same = njit([0, 0, "i8(i8)", "f8(f8)"][$value], cache=True)(lambda x: x)
        result = cached(lambda: same(1.5) * 1.0)
        """,
    "inherited_option": """
        divide = njit(lambda x: 1.0 / x)
        first = njit(cache=True, error_model=[0, 0, "python", "numpy"][$value])(lambda: divide(1.0))
        second = cached(lambda x: divide(x) > 0)
        def result():
            first()
            try:
                return second(0.0)
            except ZeroDivisionError:
                return "raised"
        """,
    "stencil": """
        N = $value
        scale = numba.stencil(lambda a: N * a[0])
        N = 0
        result = cached(lambda: scale(np.ones(1))[0])
        """,
    "ufunc": """
        scale = numba.vectorize(["i8(i8)"], cache=True)(lambda x: x * $value)
        call = cached(lambda: scale(1))
        result = lambda: [int(scale(1)), call()]
        """,
    "gufunc_layout": """
        layout = [0, 0, "(n),(m)->(n)", "(n),(m)->(m)"][$value]
        @numba.guvectorize(["i8[:], i8[:], i8[:]"], layout, cache=True)
        def fill(a, b, out):
            out[:] = len(out)
        result = lambda: fill(np.arange(1), np.arange(2)).tolist()
        """,
    "callback": "result = numba.cfunc('i8()', cache=True)(lambda: $value).ctypes",
    "generator": """
        @cached
        def numbers():
            yield $value
        @cached
        def result():
            for number in numbers():
                return number
        """,
    "recursion": """
        @cached
        def total(n):
            return $value if n == 0 else total(n - 1) + 1
        result = cached(lambda: total(2))
        """,
    "computed_error": """
        @cached
        def fail(x):
            raise ValueError("bad", x * $value)
        def result():
            try:
                fail(1)
            except ValueError as error:
                return error.args
        """,
    "object_mode": """
        def helper():
            return $value
        @cached
        def result():
            with numba.objmode(n="i8"):
                n = helper()
            return n
        """,
    "line_of_an_error": """
        exec(compile("\\n" * $value + "def fail(): raise ValueError", __file__, "exec"))
        def result():
            try:
                cached(fail)()
            except ValueError as error:
                return __import__("traceback").extract_tb(error.__traceback__)[-1].lineno
        """,
}

ARGUMENTS = {
    "record": """
        kind = np.dtype({"names": ["a"], "formats": ["u1"], "offsets": [$value], "itemsize": 4})
        result = lambda: cached(lambda x: x[0].a)(np.arange(4, dtype="u1").view(kind))
        """,
    "enum": """
        class Color(enum.Enum):
            RED = $value
        result = lambda: cached(lambda x: x.value)(Color.RED)
        """,
    "namedtuple": """
        Pair = collections.namedtuple("Pair", [0, 0, "a b", "b a"][$value])
        result = lambda: cached(lambda x: x.a)(Pair(1, 2))
        """,
    "dispatcher": "result = lambda: cached(lambda f: f())(njit(lambda: $value))",
    "first_class_function": """
        callback = numba.cfunc("i8()", cache=True)(lambda: $value)
        result = lambda: cached(lambda f: f())(callback)
        """,
    "literal": """
        take = cached(lambda n: numba.literally(n))
        result = lambda: take($value)
        """,
    "jitclass": """
        @jitclass([("n", types.int64)])
        class Box:
            def __init__(self):
                self.n = 1
            @staticmethod
            def scale():
                return $value
        result = cached(lambda: Box().n * Box().scale())
        """,
}

OWN_TYPE = """
        class Thing:
            pass
        class ThingType(types.Type):
            def __init__(self):
                super().__init__("Thing")
        typeof_impl.register(Thing)(lambda value, context: ThingType())
        @register_model(ThingType)
        class Model(models.StructModel):
            def __init__(self, manager, kind):
                super().__init__(manager, kind, [("n", MEMBER)])
        make_attribute_wrapper(ThingType, "n", "n")
        @unbox(ThingType)
        def unbox_thing(kind, value, c):
            thing = cgutils.create_struct_proxy(kind)(c.context, c.builder)
            thing.n = thing.n.type(NUMBER)
            return NativeValue(thing._getvalue())
        result = lambda: cached(lambda thing: thing.n)(Thing())
        """
STUB = """
        def stub(): ...
        result = cached(lambda: stub())"""

EXTENSIONS = {
    "overload": STUB
    + "\n        import OTHER\n        overload(stub)(lambda: lambda: OTHER.VALUE)",
    "overload_data": STUB
    + """
        class Settings:
            def __init__(self):
                self.table = {"n": [$value]}
        SETTINGS = Settings()
        @overload(stub)
        def implement():
            n = SETTINGS.table["n"][0]
            return lambda: n
        """,
    "inlined_overload": """
        def stub(x): ...
        class Mode(enum.IntEnum):
            ONLY = $value
        @register_jitable
        def helper(x):
            return x + Mode.ONLY.value
        @overload(stub, inline="always")
        def implement(x):
            if not isinstance(x, types.Integer):
                raise numba.TypingError(f"{x} is no integer")
            largest = np.iinfo(numba.np.numpy_support.as_dtype(x)).max
            return lambda x: min(helper(x), largest)
        result = lambda: cached(lambda x: stub(x))(1)
        """,
    "overload_import": STUB
    + """
        import OTHER
        @overload(stub)
        def implement():
            from OTHER import VALUE
            return lambda: VALUE
        """,
    "overload_of_a_class": """
        def stub(x): ...
        class Pair(collections.namedtuple("Pair", "a b")):
            scale = staticmethod(lambda: $value)
        @overload(stub)
        def implement(x):
            n = x.instance_class.scale()
            return lambda x: n
        result = lambda: cached(lambda x: stub(x))(Pair(1, 2))
        """,
    "overload_of_a_dispatcher": STUB
    + """
        helper = njit(lambda: 0)
        helper.scale = $value
        @overload(stub)
        def implement():
            n = helper.scale
            return lambda: n
        """,
    "jitable": "helper = register_jitable(lambda: $value)\nresult = cached(lambda: helper())",
    "intrinsic": """
        import OTHER
        @intrinsic
        def number(typing):
            return types.int64(), lambda context, *_: context.get_constant(types.int64, OTHER.VALUE)
        result = cached(lambda: number())
        """,
    "lowering": STUB
    + """
        type_callable(stub)(lambda context: lambda: types.int64)
        lower_builtin(stub)(lambda context, *_: context.get_constant(types.int64, $value))
        """,
    "unboxing": OWN_TYPE.replace("MEMBER", "types.int64").replace("NUMBER", "$value"),
    "model": OWN_TYPE.replace("MEMBER", "[0, 0, types.int8, types.uint8][$value]").replace(
        "NUMBER", "-1"
    ),
    "structref": """
        @structref.register
        class BoxType(types.StructRef):
            def preprocess_fields(self, fields):
                return tuple((name, types.unliteral(kind)) for name, kind in fields)
        class Box(structref.StructRefProxy):
            pass
        structref.define_proxy(Box, BoxType, ["n"])
        overload_method(BoxType, "scaled")(lambda box: lambda box: box.n * $value)
        make, scale = cached(lambda: Box(1)), cached(lambda box: box.scaled())
        result = lambda: scale(make())
        """,
}

GENERAL_EXTENSIONS = {
    "method": """
        import OTHER
        overload_method(types.Integer, "scaled")(lambda x: lambda x: x * OTHER.VALUE)
        result = lambda: cached(lambda x: x.scaled())(1)
        """,
    "overloaded_attribute": """
        overload_attribute(types.Integer, "scale")(lambda x: lambda x: $value)
        result = lambda: cached(lambda x: x.scale)(1)
        """,
    "operator": """
        overload(operator.neg)(lambda x: (lambda x: $value) if x == types.none else None)
        result = lambda: cached(lambda x: -x)(None)
        """,
    "attribute_wrapper": """
        make_attribute_wrapper(types.SliceType, [0, 0, "start", "stop"][$value], "end")
        result = lambda: cached(lambda x: x.end)(slice(1, 2))
        """,
    "specific_lowering": """
        lower_builtin(abs, types.int64)(lambda c, *_: c.get_constant(types.int64, $value))
        result = lambda: cached(lambda x: abs(x))(1)
        """,
    "setting": """
        numba.config.BOUNDSCHECK = $value - 2
        def result():
            try:
                return cached(lambda a: a[1])(np.arange(2)[:1])
            except IndexError:
                return "raised"
        """,
}

PATCHES = {
    "patched_lowering": """
        from numba.core.lowering import Lower
        lower = Lower.lower_assign
        def lower_assign(self, kind, statement):
            value = lower(self, kind, statement)
            return value.type($value) if isinstance(statement.value, numba.core.ir.Const) else value
        Lower.lower_assign = lower_assign
        result = cached(lambda: 0.5)
        """,
    "patched_numpy": """
        np.isnan = njit(lambda x: $value == 2)
        result = cached(lambda: np.isclose(5.0, 1.0, equal_nan=True))
        """,
}

UNCACHEABLE = {
    "environment": STUB
    + """
        @overload(stub)
        def implement():
            n = int(os.environ["VARIABLE"])
            return lambda: n
        """,
    "file": STUB
    + """
        @overload(stub)
        def implement():
            text = open("OTHER.py").read()
            return lambda: text
        """,
    "late_import": STUB
    + """
        @overload(stub)
        def implement():
            import OTHER
            n = OTHER.VALUE
            return lambda: n
        """,
    "computed_attribute": STUB
    + """
        import OTHER
        @overload(stub)
        def implement():
            n = getattr(OTHER, "value".upper())
            return lambda: n
        """,
    "draw": STUB
    + """
        @overload(stub)
        def implement():
            n = random.random()
            return lambda: n
        random.seed($value)
        """,
    "changed_since": """
        N = $value
        early = njit(lambda: N)
        early()
        N = 0
        result = cached(lambda: early())
        """,
    "overload_changed_since": STUB
    + """
        N = $value
        overload(stub)(lambda: lambda: N)
        njit(lambda: stub())()
        N = 0
        """,
    "c_function": """
        f = getattr(ctypes.CDLL("libm.so.6"), [0, 0, "floor", "ceil"][$value])
        f.argtypes, f.restype = [ctypes.c_double], ctypes.c_double
        result = cached(lambda: f(0.5))
        """,
    "mutual_recursion": """
        @cached
        def down(n):
            return $value if n == 0 else again(n - 1)
        @cached
        def again(n):
            return down(n)
        result = lambda: down(1)
        """,
    "closure_in_object_mode": """
        def result():
            seen = []
            @cached
            def note():
                with numba.objmode():
                    seen.append($value)
            note()
            return seen
        """,
}


def test_edits_of_values_and_of_the_types_of_arguments():
    differential.check("numba", cases(VALUES | ARGUMENTS))


def test_edits_of_extensions_and_of_what_no_key_can_hold():
    differential.check("numba", cases(EXTENSIONS) | cases(UNCACHEABLE, cacheable=False))


def test_edits_of_extensions_of_numbas_own_types():
    differential.check("numba", cases(GENERAL_EXTENSIONS, apart=True))


def test_edits_of_patches():
    harmless = {"loader": "np.load = lambda: 0\nresult = cached(lambda: $value)"}
    patches = cases(PATCHES, apart=True, cacheable=False)
    differential.check("numba", patches | cases(harmless, apart=True), steps=2)
