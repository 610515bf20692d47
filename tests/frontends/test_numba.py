"""Numba's kernels and device functions, on the emulator and on a GPU."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK_OPTIONS
from ulpcheck.errors import UsageError
from ulpcheck.reference.importing import import_callable

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("numba_cuda"), reason="It needs the extra `compilers`."
)

EXAMPLE = Path(__file__).parents[2] / "examples" / "numba"
X = np.arange(1, 1501, dtype=np.float32)
OPS = """
import math
from numba import cuda, float32

@cuda.jit("void(float32[:], float32, float32[:], int32)")
def declared(result, scale, values, count):
    i = cuda.grid(1)
    if i < count:
        result[i] = scale * values[i]

@cuda.jit
def out_first(out, a):
    for i in range(cuda.grid(1), len(a), cuda.gridsize(1)):
        out[i] = 2 * a[i]

@cuda.jit
def in_place(a, scale):
    i = cuda.grid(1)
    if i < a.size:
        a[i] *= scale

@cuda.jit(device=True)
def product(a, b):
    return a * b

@cuda.jit("float32(float32)", device=True)
def twice(a):
    return product(a, 2)

@cuda.jit
def row_sum(x, out):
    if cuda.threadIdx.x == 0:
        total = 0.0
        for j in range(x.shape[1]):
            total += x[cuda.blockIdx.x, j]
        out[cuda.blockIdx.x] = total

@cuda.jit
def mixed(x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = math.sqrt(x[i]) * y[i] + x[i] / y[i]

@cuda.jit
def undeclared(a):
    return a + a

@cuda.jit
def counted(a, b, size):
    i = cuda.grid(1)
    if i < size:
        b[i] = 2 * a[i]

@cuda.jit
def result_first(b, a):
    b[cuda.grid(1)] = a[cuda.grid(1)]

@cuda.jit
def racy(x, out):
    parts = cuda.shared.array(256, float32)
    parts[cuda.threadIdx.x] = x[cuda.grid(1)]
    out[cuda.grid(1) ^ 255] = parts[cuda.threadIdx.x ^ 255]

@cuda.jit
def two_indices(x, out):
    out[0, 0] = x[0, 0]

@cuda.jit
def broken(x, out):
    out[0] = x.no_such_thing
"""


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    path = tmp_path_factory.mktemp("numba") / "ops.py"
    path.write_text(OPS)
    return path


def test_fast_divide_is_approximate_and_fails_for_huge_divisors(command, backend):
    words = ("divide", "--config", EXAMPLE / "ulpcheck.toml", "--backend", backend)
    report = command.report("explain", *words, *QUICK_OPTIONS)
    precise, fast = report["results"]
    assert precise["passed"] and precise["max_distance"] == 0
    (huge,) = (regime for regime in fast["regimes"] if regime["name"] == "huge divisor")
    assert not huge["passed"] and float.fromhex(huge["worst"]["got"]) == 0
    uses = [use for mode in report["explanations"][0]["modes"] for use in mode["instructions"]]
    assert [(use["instruction"], use["text"]) for use in uses] == [
        (name, "out[i] = x[i] / y[i]") for name in ("div.rn.f32", "div.approx.ftz.f32")
    ]


MEDDLING = """
import sys
from numba import cuda
from numba.cuda.extending import overload

def twice(x): ...

@overload(twice)
def while_compiling(x):
    print("typing")
    sys.stdout = sys.stderr  # Numba's coloured messages also replace it, through colorama.
    return lambda x: x + x

@cuda.jit
def kernel(x):
    return twice(x)
"""


def test_nothing_that_happens_while_numba_compiles_spoils_the_json(command, tmp_path):
    (tmp_path / "meddling.py").write_text(MEDDLING)
    words = ("--python", "meddling:kernel", "--ref", "2 * x", "--range", "1:2", "--mode", "precise")
    assert command.result("run", *words, *QUICK_OPTIONS)["max_ulp"] == 0


def test_a_device_function_is_swept_whole_in_half_precision(command, backend):
    words = ("softsign", "--config", EXAMPLE / "ulpcheck.toml", "--backend", backend)
    results = command.report("explain", *words)["results"]
    assert [(r["mode"], r["exhaustive"], r["passed"]) for r in results] == [
        ("precise", True, True),
        ("fast", True, True),
    ]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("declared", {"args": "out,2,x,n"}),
        ("out_first", {}),
        ("out_first", {"dtype": "f16"}),
        ("in_place", {"args": "out=x,2.0"}),
        ("in_place", {"args": "out=x,f32(2)"}),
        ("product", {"args": "2,x"}),
        ("twice", {}),
        ("undeclared", {}),
        ("counted", {}),
    ],
)
def test_each_parameter_gets_its_argument(ops, backend, name, keys):
    kernel = ulpcheck.Kernel(python=f"{ops}:{name}", **keys)
    assert (ulpcheck.evaluate(kernel, X, backend=backend) == 2 * X).all()


def test_a_row_kernel_gets_arrays_of_two_dimensions(ops, backend):
    kernel, x = ulpcheck.Kernel(python=f"{ops}:row_sum", ref="x.sum(-1)"), X.reshape(15, 100)
    assert (ulpcheck.evaluate(kernel, x, backend=backend) == x.sum(-1)).all()


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("declared", {}, r"takes \(result, scale, values, count\)"),
        ("declared", {"args": "out,2,x,n", "dtype": "f64"}, "its signature is"),
        ("twice", {"dtype": "f64"}, "its signature is"),
        ("product", {}, "it takes 2 arguments"),
        ("out_first", {"dtype": "bf16"}, "and not bf16"),
        ("result_first", {}, r"It takes \(b, a\), and was given \(x, out\)"),
        ("two_indices", {}, "An elementwise kernel gets flat arrays"),
        ("broken", {}, r"(?s)Numba cannot compile it.*no_such_thing"),
    ],
)
def test_a_kernel_that_does_not_fit_is_refused(ops, name, keys, message):
    with pytest.raises(UsageError, match=message):
        ulpcheck.evaluate(ulpcheck.Kernel(python=f"{ops}:{name}", **keys), X)


def test_a_race_is_named_by_its_lines_of_python(ops, command):
    words = ("--python", f"{ops}:racy", "--ref", "x", "--mode", "precise", "--backend", "emulator")
    line = OPS.split("\n").index("def racy(x, out):") + 3
    assert f"ops.py:{line} and " in command.result("eval", *words, 1)["warnings"][0]


def test_the_gate_catches_a_harmful_edit(command):
    source = (EXAMPLE / "ops.py").read_text()
    words = ("--python", "ops:divide", "--ref", "x / y", "--mode", "precise", *QUICK_OPTIONS)
    Path("ops.py").write_text(source)
    assert command("check", "--update", *words).exit_code == 0
    assert command("check", *words).exit_code == 0
    Path("ops.py").write_text(source.replace("x[i] / y[i]", "x[i] * (float32(1) / y[i])"))
    assert command("check", *words).exit_code == 1


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:.*(Grid size|Host array)")
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("mode", ["precise", "fast"])
def test_the_bits_are_those_of_numbas_own_launch(ops, backend, dtype, mode):
    from numba import cuda

    noise = np.random.default_rng(0).bytes(2 * np.dtype(dtype).itemsize << 16)
    x, y = np.frombuffer(noise, dtype).reshape(2, -1).copy()
    kernel = ulpcheck.Kernel(python=f"{ops}:mixed", ref="x / y", dtype=dtype)
    got, due = ulpcheck.evaluate(kernel, x, y, mode=mode, backend=backend), np.empty_like(x)
    mixed = import_callable(f"{ops}:mixed").function.py_func
    cuda.jit(mixed, fastmath=mode == "fast")[256, 256](x, y, due)
    assert np.array_equal(got, due, equal_nan=True)
