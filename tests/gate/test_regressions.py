"""A change to the code fails if, and only if, it costs accuracy."""

import shlex
from pathlib import Path

import pytest

KNOWN = "off(x, 2, 4, 1000)"
BESIDE = "off(off(x, 2, 4, 1000), 8, 16, 3)"
NAN = "x >= 8 && x < 16 ? nanf(0) : off(x, 2, 4, 1000)"


@pytest.fixture
def known(project):
    """A project whose baseline holds a failure of 1000 ULP from 2 to 4."""
    project.write(KNOWN)
    project.update()
    return project


def test_without_a_baseline_budgets_decide_and_it_says_so(project):
    project.write("x")
    passing = project.check()
    assert passing.code == 0
    assert "NOTHING WAS COMPARED" in passing.output
    assert not passing.document["baseline"]["compared"]
    project.write(KNOWN)
    failing = project.check()
    assert failing.code == 1
    assert [each["regime"] for each in failing.findings("failure")] == ["moderate"]
    assert not project.baseline.exists()


def test_a_known_failure_passes_until_it_gets_worse(known):
    same = known.check()
    assert same.code == 0
    assert not same.document["results"][0]["passed"]
    known.write("off(x, 2, 4, 1001)")
    worse = known.check()
    assert worse.code == 1
    assert "grew from 1000 to 1001 for 2^1 ≤ x < 2^2" in worse.text("failure")


def test_a_huge_known_error_does_not_hide_a_small_new_one_in_its_regime(known):
    known.write(BESIDE)
    done = known.check()
    (failure,) = done.findings("failure")
    assert done.code == 1
    assert failure["regime"] == "moderate"
    assert "from correct rounding to 3 for 2^3 ≤ x < 2^4" in failure["text"]
    assert "What changed: the source." in failure["text"]
    assert failure["command"] in done.output
    again = known.command(*shlex.split(failure["command"])[1:], "--json", "-")
    assert '"max_ulp": 3.0' in again.output


def test_more_failing_inputs_fail_though_no_maximum_grows(project):
    project.write("off(x, 3, 4, 1000)")
    project.update()
    project.write("off(off(x, 3, 4, 1000), 2, 3, 5)")
    assert "The failing inputs grew" in project.check().text("failure")


def test_a_new_wrong_class_fails_and_mending_it_is_no_regression(known):
    known.write(NAN)
    assert "The wrong classes grew from 0" in known.check().text("failure")
    known.update()
    known.write(BESIDE)
    mended = known.check()
    assert mended.code == 0
    assert "The wrong classes fell" in mended.text("improvement")


def test_new_flushes_fail_even_where_the_budget_allows_them(project):
    def flags(text):
        return f"allow_flush = true\n[modes.shipped]\nflags = {text}"

    project.write("x * 3.0f", flags("[]"), ref="3 * x", mode="shipped")
    project.update()
    project.write("x * 3.0f", flags("['--ftz=true']"), ref="3 * x", mode="shipped")
    done = project.check()
    assert done.code == 1
    assert done.document["results"][0]["passed"]
    assert "flushes" in done.text("failure")
    assert "the flags (from none to --ftz=true)" in done.text("failure")


def test_absolute_error_counts_where_the_ulp_error_does_not_grow(project):
    # The result's ULP doubles at x = 4/3, within one binade of x.
    def kernel(low, high):
        off = f"x >= {low}f && x < {high}f ? 2 : 0"
        project.write(f"__int_as_float(__float_as_int(x * 1.5f) + ({off}))", ref="1.5 * x")

    kernel(1.0, 1.3)
    project.update()
    kernel(1.0, 1.9)
    assert "The largest absolute error grew" in project.check().text("failure")


def test_allow_growth_passes_only_what_stays_within_budget(known):
    known.write(KNOWN, "allow_growth = true")
    known.update()
    known.write(BESIDE, "allow_growth = true")
    allowed = known.check()
    assert allowed.code == 0
    assert "allow_growth" in allowed.text("note")
    for expr in ("off(x, 2, 4, 1001)", NAN):
        known.write(expr, "allow_growth = true")
        assert known.check().code == 1


def test_an_improvement_comes_with_the_command_that_locks_it_in(known):
    known.write("x")
    better = known.check()
    (improvement,) = better.findings("improvement")
    assert better.code == 0
    assert known.command(*shlex.split(improvement["command"])[1:]).code == 0
    known.write(KNOWN)
    assert known.check().code == 1


def test_a_gate_that_fails_also_says_what_got_better_and_advises_no_update(known):
    known.write("off(x, 0.25f, 0.5f, 9)")
    done = known.check()
    (improvement,) = done.findings("improvement")
    assert done.code == 1 and [each["regime"] for each in done.findings("failure")] == ["small"]
    assert improvement["regime"] == "moderate" and "better moderate:" in done.output
    assert "--update" not in done.output


def test_modes_that_get_worse_alike_are_shown_once_with_a_command_for_each(project):
    project.write("x", mode=["precise", "fast"])
    project.update()
    project.write("__int_as_float(__float_as_int(x) ^ (x > 2 && x < 3))", mode=["precise", "fast"])
    done = project.check()
    assert len(done.findings("failure")) == 2 and done.output.count("FAIL moderate:") == 1
    assert all(each["command"] in done.output for each in done.findings("failure"))
    assert project.check("--verbose").output.count("FAIL moderate:") == 2


def test_check_notes_a_zero_of_the_wrong_sign(project):
    project.write("x == 0 ? 0.0f : x")
    for done in (project.check(), project.update(), project.check()):
        assert done.code == 0 and "A zero has the wrong sign" in done.output


def test_an_update_lists_the_regressions_that_it_accepts(known):
    known.write(BESIDE)
    assert "Recorded: The largest ULP error grew" in known.update().text("note")
    assert known.check().code == 0


def test_other_bits_with_the_same_accuracy_pass_with_a_note(project):
    project.write("off(x, 2.5f, 3, 1)")
    project.update()
    project.write("off(x, 2.5f, 3, -1)")
    done = project.check()
    assert done.code == 0
    assert "The bits changed in: moderate. No recorded figure grew" in done.text("note")
    assert "accuracy did not" not in done.output


@pytest.mark.parametrize(("words", "level"), [((), "note"), (("--exhaustive",), "failure")])
def test_other_bits_among_inputs_that_were_not_judged_are_unproven(project, words, level):
    def write(n):
        # Float64 loses all of this reference, and the arbiter takes only some of the inputs.
        more, ref = f"range = '1:{1.01 if words else 1.9}'", "(1e20 + np.exp(x)) - 1e20"
        expr = f"off(float(exp(double(x))), 0, 9, {n} * (x > 1.005f && x < 1.009f) + 3 * (x == 1))"
        project.write(expr, more, ref=ref)
        config = Path("ulpcheck.toml")
        config.write_text(config.read_text().replace("samples = 2000", "samples = 50000"))

    write(1)
    project.update(*words)
    write(-1)
    done = project.check(*words)
    assert done.document["results"][0]["doubtful"]
    assert "Unproven: the bits changed where inputs were not judged" in done.text(level)
    assert "stable reference" in done.text(level)
    assert "accuracy did not" not in done.output
    assert done.code == bool(words)


def test_a_comment_changes_nothing(known):
    known.write(f"/* why */ {KNOWN}")
    done = known.check()
    assert (done.code, done.document["gate"]["findings"]) == (0, [])


def test_a_broken_rule_fails_whatever_the_baseline_holds(project):
    project.write(KNOWN, "require = 'div.rn'")
    assert project.check("--update").code == 1
    assert "div.rn" in project.check().text("failure")


def test_a_kernel_that_judged_nothing_never_passes_and_is_not_recorded(project):
    project.write("x", "range = 'inf:inf'", ref="x * 2 - x")
    for words in ((), ("--update",)):
        done = project.check(*words)
        assert done.code == 1
        assert "No input could be judged" in done.text("failure")
    assert not project.baseline.exists()


def test_a_kernel_of_two_arguments_one_an_integer_is_guarded(project):
    more = "dtype = { x = 'i32' }\nrange = { x = '-1000:1000', y = '1:2' }"
    project.write("x * y", more, ref="x * y")
    project.update()
    assert project.check().code == 0
    project.write("off(x * y, -8, -4, 2)", more, ref="x * y")
    assert "≤ -1 - x <" in project.check().text("failure")


def test_an_exhaustive_check_sees_one_binade_grow_to_the_level_of_its_neighbours(project):
    def write(factor):
        inner = f"float(x) >= 0x1p-33f && float(x) < 0x1p-32f ? {factor}f : 1.042f"
        expr = f"float(x) * (float(x) < 1e-30f ? 1.05f : {inner})"
        project.write(expr, "dtype = 'bf16'\nrange = '1e-37:1e-4'", budget="max_ulp = 20")

    write(1.042)
    project.update("--exhaustive")
    write(1.05)
    assert "for 2^-33 ≤ x < 2^-32" in project.check("--exhaustive").text("failure")
