"""Assembles the source of the auditor's own CUDA kernels."""

import functools
import math
import struct
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ulpcheck.auditor.judge import tallying
from ulpcheck.auditor.judge.comparison import COARSE
from ulpcheck.auditor.judge.latitude import has_latitude
from ulpcheck.auditor.judge.thresholds import thresholds
from ulpcheck.backends.runner import has_spare_nan, marker
from ulpcheck.floats.dtypes import F32, Array, Dtype
from ulpcheck.floats.error import DIGITS, FINE
from ulpcheck.formula.expression import Expression
from ulpcheck.model.budget import EXACT_METRICS, METRICS, NEAR_OVERFLOW, Budget
from ulpcheck.model.kernel import ARGUMENTS, Build, Kernel
from ulpcheck.model.tally import COUNTS, WITNESSES
from ulpcheck.reference.cpp import literal
from ulpcheck.reference.device import cuda_exact, cuda_expression, cuda_prelude, cuda_reference

# No contraction, so that the GPU and the emulator round alike.
FLAGS = ("--fmad=false", "--std=c++17", "--device-as-default-execution-space")

DOUBT_HASH = 0x9E3779B1  # Odd, so that a number can be recovered from its hash.

_ALLOWANCES = ("allow_flush", "allow_overflow", "signed_zero", "accept", "allow_zero")


@functools.cache
def _file(name: str) -> str:
    return (Path(__file__).parent / "cuda" / name).read_text()


def _format(name: str, dtype: Dtype) -> str:
    overflow = f"{int(dtype.has_infinity)}, {int(dtype.saturates)}"
    return f"typedef Format<{dtype.bits}, {dtype.precision}, {overflow}> {name};"


def _defines(**values: object) -> str:
    return "\n".join(f"#define {name} {value}" for name, value in values.items())


def bounded_metrics(builds: Iterable[Build]) -> int:
    """A mask with a bit for each of METRICS that some budget bounds."""
    used = {bound.metric for build in builds for b in build.budgets for bound in b.bounds}
    return sum(1 << METRICS.index(metric) for metric in used)


def limits_vary(kernel: Kernel) -> bool:
    """Whether some bound is an expression, and so differs from input to input."""
    bounds = (bound for build in kernel.builds for b in build.budgets for bound in b.bounds)
    return any(isinstance(bound.limit, Expression) for bound in bounds)


def _fixed_limit(budget: Budget, metric: str) -> float:
    limits = (bound.limit for bound in budget.bounds if bound.metric == metric)
    return max((limit for limit in limits if isinstance(limit, float)), default=-math.inf)


def budget_table(build: Build) -> Array:
    """Five doubles for each regime, as `budget_of` in judge.cuh reads them."""
    return np.array(
        [
            (
                *(_fixed_limit(budget, metric) for metric in EXACT_METRICS),
                sum(getattr(budget, name) << bit for bit, name in enumerate(_ALLOWANCES)),
            )
            for budget in build.budgets
        ]
    ).ravel()


def generator_source(dtype: Dtype) -> str:
    return "\n".join([_file("format.cuh"), _format("Argument", dtype), _file("generate.cu")])


def _judging(dtype: Dtype, on_gpu: bool, bounded: int, run: int) -> list[str]:
    """The judge's source. `bounded` has a bit for each bounded metric, or is 0 for no precheck."""
    columns: Mapping[str, Iterable[str]] = {"COUNT": COUNTS, "WITNESS": WITNESSES}
    return [
        _defines(
            ON_GPU=int(on_gpu),
            PRECHECK=int(bool(bounded)),
            BOUNDED=bounded,
            RUN=run,
            MARKER=f"Result::Word({marker(dtype):#x})",
            MARKER_IS_SPARE=int(has_spare_nan(dtype)),
            NEAR_OVERFLOW=NEAR_OVERFLOW,
            FINE=FINE.hex(),
            DIGITS=DIGITS.hex(),
            COARSE=COARSE.hex(),
            MOST_DOUBTS=tallying.MOST_DOUBTS,
            DOUBT_SAMPLE=tallying.DOUBT_SAMPLE,
            DOUBT_HASH=f"{DOUBT_HASH}u",
            WRONG_CLASS_RANK=f"{tallying.WRONG_CLASS_RANK}u",
        ),
        *(
            f"enum {{ {', '.join(f'{kind}_{name.upper()}' for name in (*names, 'columns'))} }};"
            for kind, names in columns.items()
        ),
        _file("judge.cuh"),
        _file("device_tally.cuh"),
        _file("range_precheck.cuh") + _file("binade_precheck.cuh") if bounded else "",
    ]


def staged_source(dtype: Dtype, on_gpu: bool, bounded: int, run: int) -> str:
    head = [cuda_exact(), _file("format.cuh"), _format("Result", dtype)]
    judging = _judging(dtype, on_gpu, bounded, run)
    return "\n".join([*head, *judging, _file("staged.cuh"), _file("staged.cu")])


def run_judge_source(bounded: int, run: int) -> str:
    """The precheck of a sweep by runs, or with a `bounded` of 0 its judge."""
    head = [cuda_exact(), _file("format.cuh"), _format("Result", F32)]
    files = ("runs.cuh", *(["precheck_runs.cu"] if bounded else ["staged.cuh", "judge_runs.cu"]))
    return "\n".join([*head, *_judging(F32, False, bounded, run), *map(_file, files)])


def reference_source(kernel: Kernel) -> str | None:
    """The reference as CUDA, or None if only NumPy can judge this kernel."""
    if has_latitude(kernel) or not kernel.dtype.is_float:
        return None
    return cuda_reference(kernel.reference, kernel.arguments, kernel.dtype.bits == 64)


def _describing(kernel: Kernel, reference: str) -> list[str]:
    dtypes = [kernel.arguments.get(name, F32) for name in ARGUMENTS]
    regimes = list(enumerate(kernel.regimes))
    builds = kernel.builds if limits_vary(kernel) else ()
    return [
        cuda_prelude(),
        reference,
        _file("format.cuh"),
        _format("Result", kernel.dtype),
        *(_format(name.upper(), dtype) for name, dtype in zip(ARGUMENTS, dtypes, strict=True)),
        _defines(
            ARITY=len(kernel.arguments),
            ARGUMENTS=", ".join(kernel.arguments),
            CHOOSE_REGIME="".join(
                f"regime = {cuda_expression(regime.where)} ? {index} : regime; "
                for index, regime in reversed(regimes)
            ),
            CHOOSE_DUE="".join(
                f"if (regime == {index}) return due = {literal(regime.expect)}, true; "
                for index, regime in regimes
                if regime.expect is not None
            ),
            VARYING_MODES=len(builds),
            RAISE_LIMIT=_raising_limits(builds),
        ),
        _file("facts.cuh"),
    ]


def describer_source(kernel: Kernel, reference: str) -> str:
    settings = _defines(MARKER=f"{marker(kernel.dtype):#x}")
    files = map(_file, ("describe.cuh", "describe.cu"))
    return "\n".join([*_describing(kernel, reference), settings, *files])


def run_describer_source(kernel: Kernel, reference: str, run: int) -> str:
    steady = _steadiness(kernel) or "false"
    settings = _defines(MARKER=f"{marker(F32):#x}u", RUN=run, STEADY=steady)
    files = map(_file, ("describe.cuh", "runs.cuh", "describe_runs.cu"))
    return "\n".join([*_describing(kernel, reference), settings, *files])


def _limit(limit: float | Expression) -> str:
    return cuda_expression(limit) if isinstance(limit, Expression) else literal(limit)


def _raising_limits(builds: Iterable[Build]) -> str:
    """C++ that applies each bound. One that several regimes share is written only once."""
    tests: dict[tuple[int, str], list[str]] = {}
    for mode, build in enumerate(builds):
        for index, budget in enumerate(build.budgets):
            for bound in budget.bounds:
                slot = 4 * mode + METRICS.index(bound.metric)
                tests.setdefault((slot, _limit(bound.limit)), []).append(f"regime == {index}")
    return "".join(
        f"if (slot == {slot} && ({' | '.join(own)})) limit = fmax(limit, double({limit})); "
        for (slot, limit), own in tests.items()
    )


def _steadiness(kernel: Kernel) -> str | None:
    """C++ that tests whether a run lies in one regime, or None if its extremes cannot tell."""
    found = [thresholds(regime.where) for regime in kernel.regimes]
    if not all(complete for _, complete in found):
        return None
    tests = ["true"]
    for each in sorted(set().union(*(own for own, _ in found))):
        if each.variable == "x":
            tests.append(f"x_avoids({int(F32.round(each.size)):#x}u)")
        else:
            word = struct.unpack("<Q", struct.pack("<d", each.size))[0] >> 32
            tests.append(f"exact_avoids({word:#x}u, {int(each.signed)})")
    return " & ".join(tests)


def is_unary_f32(kernel: Kernel) -> bool:
    return list(kernel.arguments.values()) == [F32] and kernel.dtype == F32


def suits_fused_sweep(kernel: Kernel) -> bool:
    """Whether fused.cu can sweep this kernel."""
    return is_unary_f32(kernel) and _steadiness(kernel) is not None


def _fused_source(kernel: Kernel, reference: str, run: int, outputs: str) -> str:
    """A fused sweep's source. `outputs` is the code that gives it the kernel's outputs."""
    return "\n".join(
        [
            *_describing(kernel, reference),
            *_judging(F32, True, bounded_metrics(kernel.builds), run),
            _defines(
                MODES=len(kernel.builds), REGIMES=len(kernel.regimes), STEADY=_steadiness(kernel)
            ),
            _file("fused_run.cuh"),
            outputs,
            _file("fused.cu"),
        ]
    )


def linked_source(kernel: Kernel, reference: str, run: int) -> str:
    names = [mode_function(mode) for mode in range(len(kernel.builds))]
    calls = "".join(f"mode == {mode} ? {name}(x) : " for mode, name in enumerate(names[:-1]))
    outputs = [
        *(f'extern "C" __device__ float4 {name}(float4);' for name in names),
        _defines(RUN_MODE=f"{calls}{names[-1]}(x)"),
        _file("linked.cuh"),
    ]
    return _fused_source(kernel, reference, run, "\n".join(outputs))


def buffered_source(kernel: Kernel, reference: str, run: int, plane: int) -> str:
    outputs = "\n".join([_defines(PLANE=plane), _file("buffered.cuh")])
    return _fused_source(kernel, reference, run, outputs)


def mode_function(mode: int) -> str:
    return f"ulpcheck_mode_{mode}"
