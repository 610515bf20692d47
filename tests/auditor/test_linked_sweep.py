"""The linked and the buffered sweep, as far as they can be tested with no GPU.

The emulator runs PTX and not machine code, so here the parts' PTX is joined in place of the link.
Only a GPU runs what the linker makes, and the warp instructions with which the sweep adds counts.
"""

import dataclasses
import re

import pytest

from tests.auditor.test_compiled_judge import EDGES, FAULTS, assert_identical, faulty, sweeper_for
from tests.kernels import declare
from ulpcheck.auditor.inputs.sets import domain
from ulpcheck.auditor.sweep import buffered, dispatch, fused, linked
from ulpcheck.auditor.sweep.device_source import reference_source
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.errors import UsageError
from ulpcheck.toolchain.nvrtc import Module

NO_WARP_SUMS = "sm_75"  # The sweep uses them from sm_80 on, and the emulator has none.


def joined_ptx(kernel):
    parts = linked.linked_parts(kernel, NO_WARP_SUMS, reference_source(kernel), Scheduler())
    return joined(parts)


def joined(parts):
    first, *others = (part.ptx for part in parts)
    bodies = [ptx.partition(".address_size 64")[2] for ptx in others]
    return Module(re.sub(r"\.extern \.func[^;]*;", "", "".join([first, *bodies])))


def linked_on_emulator(kernel, module):
    sweeper = sweeper_for(kernel, "emulator")
    function = linked.load_linked(sweeper.stages.device, module, sweeper.runners)
    sweeper.linked_function = lambda: function
    return sweeper


def test_it_links_with_both_entries_and_a_function_for_each_mode():
    kernel = declare("expm1")
    cubin = linked.compile_linked(kernel, "sm_90", reference_source(kernel), Scheduler()).cubin
    sections = set(re.findall(rb"\0\.text\.ulpcheck_(\w+)", cubin))
    assert sections == {b"sweep", b"outputs", b"mode_0", b"mode_1"}


@pytest.mark.parametrize(
    "keys",
    [
        {"expr": "x / y"},
        {"expr": "exp(x)", "dtype": "f64"},
        {"expr": "expf(x)", "regimes": {"odd": {"where": "np.sin(x) > 0"}}},
    ],
    ids=str,
)
def test_a_kernel_that_it_cannot_sweep_is_not_linked(keys):
    kernel = declare(**keys)
    assert linked.compile_linked(kernel, "sm_90", reference_source(kernel), Scheduler()) is None


@pytest.mark.parametrize("budget", [{}, {"max_ulp": "0.3 + abs(x) / 8"}], ids=str)
def test_it_equals_the_staged_sweep(budget):
    kernel = faulty(14, **budget)
    sweeper, failing = linked_on_emulator(kernel, joined_ptx(kernel)), 0
    for edge in [*EDGES, "3.4e38:inf"]:
        span = domain(declare(expr="x", range=edge))
        for one, other in zip(sweeper.linked(span), sweeper.staged(span, [0, 1]), strict=True):
            assert one.tally.total("inputs") == span.count
            assert_identical(one, other)
            failing += one.tally.total("failing")
    assert failing


def test_linked_code_that_gives_other_bits_is_not_used(monkeypatch):
    # The linked code is right, and the kernel itself is wrong in its second mode only.
    right = faulty(14, range="1:1.02")
    wrong = faulty(14, range="1:1.02", expr="faulty(x, expm1f(x)) + 1")
    kernel = dataclasses.replace(right, builds=(right.builds[0], wrong.builds[1]))
    monkeypatch.setattr(dispatch, "FUSED_FROM", 0)
    sweeper, span = linked_on_emulator(kernel, joined_ptx(right)), domain(kernel)
    assert sweeper.linked_function() is None
    precise, fast = (each.tally.total("failing") for each in sweeper.sweep(span, [0, 1]))
    assert precise < span.count / 100 and fast > span.count * 0.99


def buffered_sweep(kernel, backend, monkeypatch):
    """A sweeper, and its buffered sweep. The chunks are short, so that a span takes many."""
    monkeypatch.setattr(buffered, "CHUNK", 1 << 14)
    sweeper = sweeper_for(kernel, backend)
    if backend == "cuda":
        return sweeper, sweeper.buffered_function()
    source = buffered.buffered_source(kernel, reference_source(kernel))
    module = joined(fused.compile_parts(kernel, source, NO_WARP_SUMS, Scheduler()))
    return sweeper, sweeper.stages.device.load(module, fused.ENTRY)


WHOLE_KERNEL = """
__global__ void whole(const float* x, float* out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && x[i] != 0.75f) out[i] = x[i] > 1 ? expf(x[i]) - 1 : faulty(x[i], expm1f(x[i]));
}"""


def test_the_buffered_sweep_equals_the_staged_one_and_sees_an_unwritten_output(
    backend, monkeypatch
):
    code = FAULTS.replace("SHIFT", "14") + WHOLE_KERNEL
    kernel = declare(code=code, entry="whole", ref="np.expm1(x)")
    sweeper, function = buffered_sweep(kernel, backend, monkeypatch)
    for edge in [*EDGES, "3.4e38:inf"]:
        span = domain(declare(expr="x", range=edge))
        pairs = zip(sweeper.buffered(function, span), sweeper.staged(span, [0, 1]), strict=True)
        for one, other in pairs:
            assert one.tally.total("inputs") == span.count
            assert_identical(one, other)
    with pytest.raises(UsageError, match="never wrote 1 of"):
        sweeper.buffered(function, domain(declare(expr="x", range="0.74:0.76")))


@pytest.mark.gpu
def test_the_buffered_sweep_equals_the_linked_one_on_all_of_float32():
    kernel = faulty(8, expr="faulty(x, logf(x))", ref="np.log(x)")
    sweeper, span = sweeper_for(kernel, "cuda"), domain(kernel)
    swept = sweeper.buffered(sweeper.buffered_function(), span)
    for one, other in zip(swept, sweeper.linked(span), strict=True):
        assert one.tally.total("inputs") == 2**32
        assert_identical(one, other)
