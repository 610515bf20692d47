"""Two modes of one header link into one sweep, each with its own copy of what it defines."""

import numpy as np
import pytest

from tests.auditor.test_compiled_judge import FAULTS, faulty
from tests.toolchain.driving import declare_precise
from ulpcheck.auditor.inputs.sets import domain
from ulpcheck.auditor.sweep.device_source import reference_source
from ulpcheck.auditor.sweep.dispatch import Sweeper
from ulpcheck.auditor.sweep.linked import compile_linked
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.frontends.builder import open_builder

HEADER = """
__device__ float offsets[2] = {0.0f, 1e-9f};
__constant__ float scales[2] = {1.0f, 1.0000001f};
namespace maths { __device__ __noinline__ float scaled(float x) { return x * scales[x > 2]; } }
inline __device__ __noinline__ float wave(float x) { return sinf(x); }
extern "C" __device__ float sweep(float x) { return x; }
__device__ float f(float x) { return maths::scaled(wave(sweep(x))) + offsets[x > 3]; }
"""


@pytest.fixture
def kernel():
    return declare_precise(expr="f(x)", code=HEADER, ref="np.sin(x)", mode="precise,fast")


def test_a_header_with_plain_definitions_links_in_silence(kernel, capfd):
    assert len(kernel.builds) == 2
    linked = compile_linked(kernel, "sm_90", reference_source(kernel), Scheduler())
    assert capfd.readouterr() == ("", "")
    # Each mode's copy of the inline function has a section of code.
    assert linked.cubin.count(b"\0.text._Z4wavef\0") >= 2


@pytest.mark.gpu
def test_its_linked_sweep_equals_the_staged_one(kernel, capfd):
    backend = open_builder("cuda")
    sweeper = Sweeper(
        kernel, [backend.runner(kernel, build) for build in kernel.builds], Scheduler()
    )
    assert sweeper.linked_function()
    span = domain(kernel)
    for linked, staged in zip(sweeper.linked(span), sweeper.staged(span, [0, 1]), strict=True):
        assert np.array_equal(linked.tally.counts, staged.tally.counts)
        assert np.array_equal(linked.tally.ranks, staged.tally.ranks)
    assert not capfd.readouterr().err


def test_a_plain_function_with_a_jump_table_is_launched_and_not_linked():
    static = faulty(8)
    plain = faulty(8, code=FAULTS.replace("SHIFT", "8").replace("static ", ""))
    linked = compile_linked(static, "sm_90", reference_source(static), Scheduler())
    assert b".nv.constant2" in linked.cubin
    assert compile_linked(plain, "sm_90", reference_source(plain), Scheduler()) is None
