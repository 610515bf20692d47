"""The compiled judge gives NumPy's tally, on kernels with planted faults."""

import numpy as np
import pytest

import ulpcheck
from tests.kernels import declare
from ulpcheck.auditor.inputs.sample import fixed_sample
from ulpcheck.auditor.inputs.sets import domain
from ulpcheck.auditor.judge.tallying import resolve_doubts
from ulpcheck.auditor.sweep import device_source, staged
from ulpcheck.auditor.sweep.dispatch import Sweeper
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.frontends.builder import open_builder
from ulpcheck.model.budget import METRICS
from ulpcheck.model.tally import COUNTS, EVENTS

FAULTS = """
static __device__ float faulty(float x, float good) {
    switch (__float_as_uint(x) * 2654435761u >> SHIFT) {
    case 1: return NAN;
    case 2: return INFINITY;
    case 3: return -good;
    case 4: return 0.0f;
    case 5: return 3.0f;
    case 6: return __uint_as_float(__float_as_uint(good) + 5);
    default: return good;
    }
}"""


def faulty(shift, **keys):
    code = FAULTS.replace("SHIFT", str(shift))
    return declare(**{"code": code, "expr": "faulty(x, expm1f(x))", "ref": "np.expm1(x)"} | keys)


def sweeper_for(kernel, backend):
    opened = open_builder(backend)
    return Sweeper(kernel, [opened.runner(kernel, build) for build in kernel.builds], Scheduler())


def assert_alike(kernel, compiled, numpy):
    for build, *screened in zip(kernel.builds, compiled, numpy, strict=True):
        one, other = (resolve_doubts(kernel, build, each) for each in screened)
        assert one.cells.tolist() == other.cells.tolist()
        for name in COUNTS:
            assert one.count(name).tolist() == other.count(name).tolist(), name
        for metric in ("ulp", "distance"):
            # The two references differ in their last bits.
            np.testing.assert_allclose(one.maximum(metric), other.maximum(metric), 1e-6, 2e-3)
        noticed = other.maximum("ulp") > 0.4
        for metric in METRICS:
            np.testing.assert_allclose(
                one.maximum(metric)[noticed], other.maximum(metric)[noticed], 5e-3
            )
        if len(kernel.arguments) == 1:
            for name in ("first_failing", "last_failing"):
                assert one.witnesses(name) == other.witnesses(name), name
        for name in EVENTS:
            assert (one.rank(name) > 0).tolist() == (one.count(name) > 0).tolist(), name


SAMPLED = {
    "default budget": lambda: faulty(26),
    "allowances": lambda: faulty(
        26, max_distance=1, max_abs=1e-40, allow_flush=True, allow_overflow=True, signed_zero=True
    ),
    "bounds that vary": lambda: faulty(26, max_ulp="1 + abs(x) / 8", max_rel={"fast": 3e-7}),
    "two arguments": lambda: declare(expr="x / y", max_distance=0, allow_flush=True),
    "integers": lambda: declare(expr="float(x) / y", ref="x / y", dtype={"x": "i32"}, max_ulp=1),
    "f64": lambda: declare(expr="x / y * (1 + 0x1p-52)", ref="x / y", dtype="f64", max_distance=1),
    "bf16": lambda: declare(expr="x / y + x", dtype="bf16", max_distance=0, mode="precise"),
}


@pytest.mark.parametrize("case", SAMPLED)
def test_a_sample_is_tallied_as_numpy_tallies_it(case, backend):
    kernel = SAMPLED[case]()
    sweeper, modes = sweeper_for(kernel, backend), range(len(kernel.builds))
    _, (boxes,) = fixed_sample(kernel, 40_000, seed=3)
    numpy = sweeper.on_host(boxes, modes)
    assert numpy[-1].tally.total("failing")
    assert_alike(kernel, sweeper.staged(boxes, modes), numpy)


# Across a binade, overflow, the end of the subnormals, saturation at -1, and a regime's edge.
EDGES = ["0.995:1.005", "88:89.5", "1.174e-38:1.177e-38", "-17.4:-16.9", "-1.004e-3:-0.996e-3"]
BUDGETS = [
    {},
    {"max_distance": 0},
    {"max_distance": 0, "max_ulp": 0.6},
    {"max_ulp": 0.3},
    {"max_abs": 1e-7, "max_rel": 1e-7},
]
LINKED_ONLY = [
    {"max_ulp": "1 + abs(x)"},
    {"regimes": {"undefined": {"range": "-1:-0.5", "expect": 0}}},
]


def assert_identical(one, other):
    for table in ("cells", "counts", "ranks", "inputs", "results"):
        assert np.array_equal(getattr(one.tally, table), getattr(other.tally, table)), table


def test_the_prechecks_take_most_runs_of_a_smooth_kernel(backend, monkeypatch):
    # In this copy of the judge, a run that a precheck adds leaves its inputs out of the count.
    counted = "add_counts(row, RUN, failing, e.digest);"
    real = device_source.staged_source

    def uncounted(*settings):
        return real(*settings).replace(counted, counted.replace("RUN", "0"))

    monkeypatch.setattr(device_source, "staged_source", uncounted)
    kernel = declare(expr="expm1f(x)", range="1:2", mode="precise")
    sweeper, span = sweeper_for(kernel, backend), domain(kernel)
    judged_one_by_one = sweeper.staged(span, [0])[0].tally.total("inputs")
    # A GPU starts much of so short a sweep at once, before any cell has a largest error.
    assert judged_one_by_one < (span.count if backend == "cuda" else span.count / 10)


@pytest.mark.parametrize("budget", BUDGETS, ids=str)
def test_a_precheck_never_changes_a_tally(budget, backend, monkeypatch):
    for edge in EDGES:
        kernel = faulty(14, range=edge, **budget)
        sweeper, span = sweeper_for(kernel, backend), domain(kernel)
        monkeypatch.setattr(staged, "PRECHECK_FROM", 1 << 40)
        slow = sweeper.staged(span, [0, 1])
        monkeypatch.setattr(staged, "PRECHECK_FROM", 0)
        for one, other in zip(sweeper.staged(span, [0, 1]), slow, strict=True):
            assert_identical(one, other)


def test_two_half_precision_arguments_are_enumerated_as_numpy_does(backend):
    kernel = declare(expr="x * y + y", dtype="f16", range={"x": "-1e-5:1e-5", "y": "200:230"})
    sweeper, span = sweeper_for(kernel, backend), domain(kernel)
    assert_alike(kernel, sweeper.staged(span, [0, 1]), sweeper.on_host(span, [0, 1]))


@pytest.mark.gpu
@pytest.mark.parametrize("budget", BUDGETS + LINKED_ONLY, ids=str)
@pytest.mark.parametrize(
    ("expr", "ref"),
    [
        ("faulty(x, expm1f(x))", "np.expm1(x)"),
        ("faulty(x, logf(x))", "np.log(x)"),
        ("sinf(x) * cosf(x) - x * expf(-x * x)", "np.sin(x) * np.cos(x)"),
    ],
)
def test_the_linked_sweep_equals_the_staged_one_without_its_precheck(
    expr, ref, budget, monkeypatch
):
    kernel = faulty(8, expr=expr, ref=ref, **budget)
    sweeper, span = sweeper_for(kernel, "cuda"), domain(kernel)
    monkeypatch.setattr(staged, "PRECHECK_FROM", 1 << 40)
    for one, other in zip(sweeper.linked(span), sweeper.staged(span, [0, 1]), strict=True):
        assert one.tally.total("inputs") == 2**32
        assert_identical(one, other)


def planted(x, **options):
    expr = f"tanhf(x) * (x == {x.hex()}f ? 1.00001f : 1.0f)"
    kernel = ulpcheck.Kernel(expr=expr, ref="np.tanh(x)")
    return ulpcheck.audit(kernel, mode="precise", exhaustive=True, **options).results[0]


@pytest.mark.gpu
@pytest.mark.parametrize("x", [float.fromhex(x) for x in ("0x1.234568p-3", "-0x1.fedcbap+90")])
def test_one_wrong_input_in_all_of_float32_is_found_and_named(x):
    result = planted(x, backend="cuda")
    assert (result.inputs, result.failing, result.passed) == (2**32, 1, False)
    assert result.worst.args == (x,)


def test_one_wrong_input_in_a_binade_is_found_and_named(backend):
    x = np.float32(1.2345678)
    result = planted(float(x), backend=backend, range="1:2")
    assert (result.inputs, result.failing, result.exhaustive) == (2**23 + 1, 1, True)
    assert result.worst.args == (x,)
    assert result.within_budget == ((1, np.nextafter(x, 0)), (np.nextafter(x, 2), 2))


@pytest.mark.parametrize(("sign", "failing"), [("-", 0), ("", 1)])
def test_the_arbiter_says_whether_a_value_at_the_edge_of_the_subnormals_may_flush(sign, failing):
    # Half of x is midway between the largest subnormal and the smallest normal value. expm1(x) is
    # a hair above x, so in size it is under that tie for a negative x, and over it otherwise.
    x = float.fromhex(f"{sign}0x1.fffffep-126")
    kernel = declare(
        expr="0.0f * x", ref="0.5 * np.expm1(x)", range=[x, x], allow_flush=True, mode="precise"
    )
    sweeper, span = sweeper_for(kernel, "emulator"), domain(kernel)
    for (screened,) in (sweeper.staged(span, [0]), sweeper.on_host(span, [0])):
        tally = resolve_doubts(kernel, kernel.builds[0], screened)
        assert (tally.total("inputs"), tally.total("failing")) == (1, failing)
