import sys

from tests.kernels import declare
from ulpcheck.gate.growth import Change
from ulpcheck.gate.messages import change_sentence


def test_growth_beyond_float64_is_given_in_words():
    sentence = change_sentence(Change(0, "ulp", 2.0, sys.float_info.max), declare(expr="x"))
    assert sentence == "The largest ULP error grew from 2 to off scale."


def test_lost_subnormals_are_not_all_blamed_on_flushing():
    sentence = change_sentence(Change(0, "flushes", 0, 1200), declare(expr="x"))
    assert sentence == "The flushes or other lost subnormals grew from 0 to 1,200."
