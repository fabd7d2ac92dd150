import pytest
from machines import Machine, needs
from python_support import shell

import poppack

pytestmark = needs("numba")

SCRIPT = """
import json, os, numba, numpy as np
from numba.core import event
import library

SCALE = int(os.environ.get("SCALE", 2))

@numba.njit(cache=True, error_model=os.environ.get("ERRORS", "python"))
def work(x):
    return SCALE * library.shift(x) + library.TABLE[1]

def adder(amount):
    @numba.njit(cache=True)
    def add(x):
        return x + amount
    return add

with event.install_recorder("numba:run_pass") as passes:
    results = [int(work(1)), adder(1)(1), adder(2)(1)]
print(json.dumps([results, bool(passes.buffer)]))
"""
LIBRARY = """
import numba, numpy as np

TABLE = np.array([0, 100])

@numba.njit(cache=True)
def shift(x):
    return x + 10
"""


def test_another_machine_compiles_nothing_and_no_change_gives_a_stale_hit():
    first = Machine("first", SCRIPT, library=LIBRARY)
    assert first.run() == [[122, 2, 3], True]
    second = Machine("second", SCRIPT, library=LIBRARY)
    flags = "--path", first.pack(), "--read-only"
    assert second.run(*flags, "--require-hits") == [[122, 2, 3], False]
    assert second.run(*flags, SCALE="3") == [[133, 2, 3], True]
    assert second.run(*flags, ERRORS="numpy")[1]
    assert second.run(*flags, NUMBA_BOUNDSCHECK="1")[1]
    second.write(library=LIBRARY.replace("x + 10", "x + 20").replace("100", "200"))
    assert second.run(*flags) == [[242, 2, 3], True]
    second.write(library=LIBRARY)
    second.pretend_another_cpu()
    assert second.run(*flags) == [[122, 2, 3], True]


def test_ufuncs_callbacks_and_parallel_loops_are_served():
    script = """
import json, numba, numpy as np

@numba.vectorize(["f8(f8)"], cache=True)
def half(x):
    return x / 2

@numba.guvectorize(["f8[:], f8[:]"], "(n)->()", cache=True)
def total(x, out):
    out[0] = x.sum()

@numba.cfunc("f8(f8)", cache=True)
def square(x):
    return x * x

@numba.njit(cache=True, parallel=True)
def count(n):
    result = 0
    for i in numba.prange(n):
        result += i
    return result

print(json.dumps([half(3.0), total(np.ones(4)), square.ctypes(3), count(5)]))
"""
    first = Machine("first", script)
    assert first.run() == [1.5, 4, 9, 10]
    assert Machine("second", script).run("--path", first.cache, "--require-hits") == [1.5, 4, 9, 10]


def test_what_is_compiled_in_from_further_away_is_in_the_key():
    script = """
import cmath, json, math, os, time, numba, numpy as np
import stub, implementation

N = int(os.environ["N"])
T, root = time.time(), math.sqrt if N == 1 else cmath.sqrt
cycle = []
cycle.append(cycle)
blur = numba.stencil(lambda a: N * a[0])
EARLY = N
early = numba.njit(lambda: EARLY)
early()
EARLY = 0

@numba.njit(cache=True)
def overloaded():
    return stub.value()

@numba.njit(cache=True)
def stencil():
    return blur(np.ones(3))[1]

@numba.njit(cache=True)
def builtin():
    return root(-4.0).imag == 2

@numba.njit(cache=True)
def late():
    return early()

@numba.njit(cache=True)
def cyclic():
    with numba.objmode(size="i8"):
        size = len(cycle)
    return size

@numba.njit(cache=True)
def transposed():
    return np.ones((1, 2)).T.shape[0]

results = [overloaded(), stencil(), builtin(), late(), cyclic(), transposed()]
print(json.dumps([results, len(transposed.stats.cache_misses)]))
"""
    overload = "import numba, stub\nnumba.extending.overload(stub.value)(lambda: lambda: {})"
    machine = Machine("one", script, stub="def value(): ...", implementation=overload.format(5))
    assert machine.run(N="1") == [[5, 1, False, 1, 1, 2], 1]
    assert machine.run(N="2") == [[5, 2, True, 2, 1, 2], 0]
    machine.write(implementation=overload.format(6))
    assert machine.run(N="2")[0][0] == 6


def test_a_value_that_only_an_extension_reads_is_in_the_key():
    script = """
import json, numba
from numba.extending import overload_method
import settings

@overload_method(numba.types.Integer, "scaled")
def scaled(x):
    return lambda x: x * settings.SCALE

@numba.njit(cache=True)
def work(x):
    return x.scaled()

print(json.dumps([work(1), len(work.stats.cache_misses)]))
"""
    machine = Machine("one", script, settings="SCALE = 2")
    assert [machine.run(), machine.run()] == [[2, 1], [2, 0]]
    machine.write(settings="SCALE = 3")
    assert machine.run() == [3, 1]


def test_entries_hold_no_source():
    script = """
import json, numba

@numba.njit(cache=True)
def plain(x):
    "PRIVATE docstring"
    return x + 1  # PRIVATE comment

@numba.njit(cache=True)
def interpreted(x):
    with numba.objmode(size="i8"):  # PRIVATE comment
        size = len(str(x))
    return size

results = [plain(1), interpreted(100)]
plain.inspect_types()
print(json.dumps([results, plain.__doc__]))
"""
    first = Machine("first", script)
    assert first.run() == [[2, 3], "PRIVATE docstring"]
    pack = first.pack()
    assert b"interpreted" in pack.read_bytes() and b"PRIVATE" not in pack.read_bytes()
    hit = Machine("second", script).run("--path", pack, "--require-hits")
    assert hit == [[2, 3], "PRIVATE docstring"]


def test_a_module_is_keyed_as_it_was_imported_whatever_its_name():
    script = """
import json, os, pathlib, numba
import wave

pathlib.Path("wave.py").write_text(os.environ["NEXT"])
work = numba.njit(cache=True)(lambda: wave.stub() + wave.N)
print(json.dumps([work(), len(work.stats.cache_hits)]))
"""
    module = """
import numba
N = {0}
def stub(): ...
numba.extending.overload(stub)(lambda: lambda: {0})
"""
    one, twenty = module.format(1), module.format(20)
    machine = Machine("one", script, wave=one)
    assert machine.run(NEXT=twenty) == [2, 0]
    assert machine.run(NEXT=one + "\n# An edit that changes no code.") == [40, 0]
    assert machine.run(NEXT="") == [2, 1]


@pytest.mark.slow
def test_an_extension_from_an_entry_point_is_in_the_key():
    script = """
import json, numba
print(json.dumps(numba.njit(cache=True)(lambda x: x.scale)(1)))
"""
    plugin = """
import numba
def init():
    numba.extending.overload_attribute(numba.types.Integer, "scale")(lambda x: lambda x: {})
"""
    machine = Machine("one", script, plugin=plugin.format(2))
    (folder := machine.folder / "plugin-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (folder / "entry_points.txt").write_text("[numba_extensions]\ninit = plugin:init\n")
    assert machine.run() == machine.run("--require-hits") == 2
    machine.write(plugin=plugin.format(3))
    assert machine.run() == 3


def test_what_no_key_can_hold_is_reported_and_spares_other_functions():
    script = """
import ctypes, json, os, numba
from numba.extending import overload

early = numba.njit(lambda: 1)
early()
import poppack
poppack.cache_frameworks("numba")

def from_variable(): ...
def from_counter(): ...

@overload(from_variable)
def read():
    n = len(os.environ["HOME"][:1])
    return lambda: n

calls = []

@overload(from_counter)
def count():
    calls.append(1)
    return lambda: 1

absolute = ctypes.CDLL(None).abs
absolute.argtypes = [ctypes.c_int]
functions = [lambda: from_variable(), lambda: from_counter(), lambda: absolute(-1)]
functions += [lambda: early(), lambda: 1]
print(json.dumps([numba.njit(cache=True)(one)() for one in functions]))
"""
    machine = Machine("one", script)
    assert machine.run(frameworks=None) == [1] * 5
    assert poppack.Cache(machine.cache).stats().entries == 1
    assert not (machine.folder / "own").exists()
    why = shell('popcache why -n 32 --dir "$1"', machine.cache)
    assert "os.environ of __main__.read" in why
    assert "__main__.count: calls changed while it was compiled" in why
    assert "absolute of __main__.<lambda>" in why
    assert "compiled before Poppack was turned on" in why


@pytest.mark.slow
def test_a_c_function_that_is_passed_in_is_not_compiled_in():
    script = """
import ctypes, json, os, numba

function = getattr(ctypes.CDLL("libm.so.6"), os.environ["NAME"])
function.argtypes, function.restype = [ctypes.c_double], ctypes.c_double
print(json.dumps(numba.njit(cache=True)(lambda f: f(0.5))(function)))
"""
    machine = Machine("one", script)
    assert [machine.run(NAME="floor"), machine.run("--require-hits", NAME="ceil")] == [0, 1]


def test_typed_containers_and_a_logger_are_served():
    script = """
import json, logging, numba
from numba.typed import Dict, List

log = logging.getLogger("own")

@numba.njit(cache=True)
def logged():
    with numba.objmode():
        log.warning("from object mode")

logged()
containers = List.empty_list(numba.int8), Dict.empty(numba.int8, numba.int8)
print(json.dumps([len(one) for one in containers]))
"""
    machine = Machine("one", script)
    assert machine.run() == [0, 0]
    assert poppack.Cache(machine.cache).stats().entries == 5
    assert machine.run("--require-hits") == [0, 0]
    assert "from object mode" in machine.errors


def test_a_callee_keeps_the_values_that_it_had_when_its_caller_hit():
    script = """
import json, os, numba, numpy as np

N = 1

@numba.njit
def unmarked():
    with numba.objmode(zero="i8"):
        zero = 0
    return N + zero

marked = numba.njit(cache=True)(lambda: 10 * unmarked() + N)
caller = numba.njit(cache=True)(lambda: marked())
if not (is_later := os.environ.get("LATER")):
    marked()
results = [caller()]
if is_later:
    N = 2
    results += [numba.njit(lambda: unmarked())(), marked(), len(caller.stats.cache_hits)]
    numba.stencil(lambda a: a[0])(np.ones(1))
print(json.dumps(results))
"""
    machine = Machine("one", script)
    assert machine.run() == [11]
    assert machine.run(LATER="1") == [11, 1, 11, 1]
    why = shell('popcache why -n 32 --dir "$1"', machine.cache)
    assert "the stencil <lambda> is compiled at each call from Python" in why


def test_a_key_shows_no_string_and_is_the_same_with_any_hash_seed():
    script = """
import json, numba

class Settings:
    password = "PRIVATE"

    def __init__(self, token):
        self.scale, self.token = 2, token

SETTINGS = Settings("PRIVATE")

def stub(): ...

@numba.extending.overload(stub)
def implement():
    n = SETTINGS.scale
    return lambda: n

work = numba.njit(cache=True)(lambda: stub())
print(json.dumps([work(), len(work.stats.cache_hits)]))
"""
    machine = Machine("one", script)
    assert machine.run(PYTHONHASHSEED="1") == [2, 0]
    assert machine.run(PYTHONHASHSEED="2") == [2, 1]
    pack = machine.pack().read_bytes()
    assert b"password" in pack and b"PRIVATE" not in pack


@pytest.mark.slow
def test_a_bounds_check_prints_only_with_full_tracebacks():
    script = """
import ctypes, contextlib, numba, numpy as np

print("[", end="", flush=True)
with contextlib.suppress(IndexError):
    numba.njit(cache=True, boundscheck=True)(lambda a: a[1])(np.ones(1))
ctypes.CDLL(None).fflush(None)
print("]")
"""
    machine = Machine("one", script)
    assert "debug: IndexError" in machine.start(NUMBA_FULL_TRACEBACKS="1").communicate()[0]
    assert machine.run() == []
