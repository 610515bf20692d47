"""The gate catches harmful changes, as benchmarks/mutations.py measures that."""

import pytest

from tests.gate import mutations

KERNEL = """
[kernels.k]
expr = "{}"
ref = "x"
dtype = "f16"
mode = "precise"
range = "1:7.9"
max_ulp = 2
"""


def test_the_gate_and_the_benchmarks_truth_agree_on_errors_of_known_size(tmp_path):
    def run(name, steps_from_2, steps_from_4):
        steps = f"((float)x < 2 ? 0 : (float)x < 4 ? {steps_from_2} : {steps_from_4})"
        bits = "__half_as_short(x)"
        config = KERNEL.format(f"__short_as_half({bits} - {steps} * ({bits} % 1024 > 9))")
        mutation = mutations.Mutation("k", name, config)
        return mutations.gate(mutation, tmp_path, "emulator", True, True)

    _, original = run("", 1, 4)
    # The first stays within budget, and below the largest error in the next binade.
    for steps, passes, ratio in [((2, 4), False, 2), ((1, 6), False, 1.5), ((1, 3), True, 1)]:
        passed, tally = run("changed", *steps)
        assert (passed, mutations.growth(original, tally)[0]) == (passes, pytest.approx(ratio))


def test_changes_to_a_kernel_with_known_failures_are_caught_unless_harmless(tmp_path):
    names = ("", "__expf swapped in", "shortcut to 1 added", "the same division by intrinsic")
    originals, changes = mutations.load()
    chosen = [m for m in originals + changes if m.kernel == "sigmoid" and m.name in names]
    verdicts, tallies = zip(
        *(mutations.gate(each, tmp_path, "emulator", False, False) for each in chosen), strict=True
    )
    assert tallies[0].total("failing") > 0
    assert verdicts == (True, False, False, True)
    assert [mutations.growth(tallies[0], own)[0] > 1 for own in tallies[1:]] == [True, True, False]
