"""What the gate notices and says when bits change and no largest error does."""

import pytest

HALF = "dtype = 'f16'\nrange = '1:1.99'"
ONE_INPUT, EVERY_INPUT = "(float)x==1.f ? (float)x+0.003f : (float)x", "(float)x+0.003f"
SILU = "(float)x / (1 + expf(-(float)x))"


def test_a_worse_typical_error_fails_though_the_largest_is_the_same(project):
    project.write(ONE_INPUT, HALF)
    project.update()
    project.write(EVERY_INPUT, HALF)
    done = project.check()
    assert done.code == 1
    # 0.003 is 3.07 ULP. Before, 1 input of 1,015 had that error: 4^(1/1015) - 1 is 0.00137.
    assert "typical ULP error grew from 0.00137 to 3 for 2^0 ≤ x < 2^1" in done.text("failure")
    project.update()
    assert project.check().code == 0
    project.write(ONE_INPUT, HALF)
    assert project.check().code == 0


@pytest.mark.parametrize(
    ("more", "ref"), [("range = '1:64'", "x"), ("range = { x = '1:64', y = '1:2' }", "x + 0 * y")]
)
def test_a_sample_shows_a_worse_typical_error_in_one_binade(project, more, ref):
    def write(low):
        # 3 ULP at the start of the binade sets its largest absolute and relative error too.
        base = f"off(off(x, 8, 9, 3), 9, 15.9f, {low})"
        project.write(base + " + 0 * y" * ("y" in ref), more, ref=ref)

    write(0)
    project.update()
    write(2)
    (failure,) = project.check().findings("failure")
    assert failure["text"].startswith("The typical ULP error grew")


def test_a_huge_known_error_does_not_hide_a_worse_typical_one(project):
    project.write("off(x, 2, 2.5f, 100000)", "range = '2:3.9'")
    project.update()
    project.write("off(off(x, 2, 2.5f, 100000), 2.6f, 4, 4)", "range = '2:3.9'")
    assert "The typical ULP error grew" in project.check().text("failure")


def test_the_same_errors_at_other_inputs_pass_and_the_note_claims_only_the_figures(project):
    def write(odd):
        bits = "__half_as_short(x)"
        project.write(f"__short_as_half({bits} + ({bits} % 4 == {odd} || {bits} == 0x3c00))", HALF)

    write(1)
    project.update()
    write(2)
    done = project.check()
    assert done.code == 0
    assert "Every input was tried, and no recorded figure grew." in done.text("note")
    assert "accuracy" not in done.text("note")


def test_a_change_at_an_input_that_is_not_judged_is_named(project):
    def write(expr):
        project.write(expr, "dtype = 'f16'", ref="x / (1 + np.exp(-x))")

    write(f"(float)x == -INFINITY ? 0.f : {SILU}")
    project.update()
    write(SILU)
    done = project.check()
    assert done.code == 0
    assert "at x = -inf changed from 0 to nan. That input is not judged" in done.text("note")
    assert "x = -inf changed from 0 to nan" in project.update().text("note")


def test_an_improvement_claims_only_its_sample_and_hides_no_other_change(project):
    project.write("off(off(x, 0.5f, 0.6f, 1), 2, 4, 1000)", "range = '0.5:8'")
    project.update()
    project.write("off(off(x, 0.5f, 0.6f, 1), 0.55f, 0.59f, -2)", "range = '0.5:8'")
    done = project.check()
    assert "on the sample, and other inputs may be worse" in done.text("improvement")
    assert "The bits changed in: small." in done.text("note")


def test_an_error_too_large_for_a_number_is_put_in_words(project):
    more = "dtype = 'f64'\nrange = '1:2'"
    project.write("0 * x", more, ref="0 * x")
    project.update()
    project.write("x", more, ref="0 * x")
    failures = project.check().text("failure")
    assert "to off scale" in failures
    assert "e+308" not in failures
