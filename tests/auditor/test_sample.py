import numpy as np
import pytest

from tests.kernels import declare
from ulpcheck.auditor.inputs.hard_inputs import near_quarter_turns
from ulpcheck.auditor.inputs.sample import fixed_sample
from ulpcheck.auditor.inputs.sets import inputs_at
from ulpcheck.floats.dtypes import F32, F64


def sample(count=5000, seed=0, **keys):
    kernel = declare(**keys)
    points, boxes = fixed_sample(kernel, count, seed)
    parts = [inputs_at(kernel, part, np.arange(part.count)) for part in (points, *boxes)]
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


@pytest.mark.parametrize("dtype", [F32, F64], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("ref", ["x", "x + y + z"])
def test_every_binade_of_every_argument_is_reached(dtype, ref):
    for bits in sample(ref=ref, dtype=dtype.name):
        assert len(np.unique(dtype.binade(bits))) == dtype.binades


def test_every_pair_of_special_values_is_there():
    x, y = sample(ref="x / y")
    special = F32.round(
        [0, -0.0, 1, -1, 2.0**-149, 2.0**-126, F32.largest, np.inf, -np.inf, np.nan]
    )
    pairs = set(zip(x.tolist(), y.tolist(), strict=True))
    assert all((a, b) in pairs for a in special.tolist() for b in special.tolist())


def test_both_sides_of_a_boundary_that_the_reference_decides_are_there():
    (x,) = sample(ref="np.exp(x)")
    last_finite = np.float32(88.72283)
    assert (
        np.exp(np.float64(last_finite))
        < F32.largest
        < np.exp(np.float64(np.nextafter(last_finite, 99)))
    )
    assert {last_finite, np.nextafter(last_finite, 99)} <= set(x.view(np.float32))


def test_a_narrow_regime_gets_inputs_and_so_do_its_neighbours():
    (x,) = sample(ref="x", regimes={"slim": {"range": "5.00001:5.00002"}})
    ends = np.float32([5.00001, 5.00002])
    assert {*ends, np.nextafter(ends[0], 0), np.nextafter(ends[1], 9)} <= set(x.view(np.float32))


def test_a_sample_keeps_to_the_range_and_reaches_its_ends():
    x, y = (bits.view(np.float32) for bits in sample(ref="x * y", range={"x": "-3:7", "y": "1:2"}))
    assert (x.min(), x.max(), y.min(), y.max()) == (-3, 7, 1, 2)


@pytest.mark.parametrize(
    ("ref", "low", "high"),
    [("x * y + z", 0.6, 0.9), ("x * y + z * w", 0.1, 0.9), ("x * y + z * w", -0.7, -0.7)],
)
def test_a_range_without_round_numbers_is_sampled_for_several_arguments(ref, low, high):
    for bits in sample(ref=ref, range=f"{low}:{high}"):
        values = bits.view(np.float32)
        assert len(values) >= 5000
        assert np.float32(low) <= values.min() <= values.max() <= np.float32(high)


def test_the_seed_alone_decides_a_sample():
    one, again, other = (sample(ref="x", seed=seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(one, again)
    assert (one != other).mean() > 0.3


def test_the_hardest_arguments_for_range_reduction_are_aimed_at():
    # J.-M. Muller's worst cases: the float32 and float64 values nearest to a multiple of pi/2.
    assert F32.round(16367173 * 2.0**72) in near_quarter_turns(F32)
    assert F64.round(6381956970095103 * 2.0**797) in near_quarter_turns(F64)
