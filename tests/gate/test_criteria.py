"""No edit to the config, and no option, lets a regression through in silence."""

from pathlib import Path

import pytest

KNOWN = "off(x, 2, 4, 1000)"
BESIDE = "off(off(x, 2, 4, 1000), 8, 16, 3)"
BAND = "[kernels.k.regimes.band]\nrange = '8:32'"
OTHER = "[kernels.other]\nexpr = 'x'\nref = 'x'\nmode = 'precise'"


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ({}, {"ref": "x * 1.0001"}, 'The reference changed from "x" to "x * 1.0001"'),
        ({}, {"budget": "max_ulp = 2000"}, "loosened from 4 ULP to 2000 ULP"),
        ({}, {"more": "max_abs = 1"}, "loosened from 4 ULP to 4 ULP or abs 1"),
        ({}, {"more": "allow_flush = true"}, "loosened"),
        ({"more": "signed_zero = true"}, {}, "loosened"),
        ({"budget": "max_abs = 'abs(x)'"}, {"budget": "max_abs = '2 * abs(x)'"}, "loosened"),
        ({}, {"more": "regimes.moderate = { accept = true, reason = 'r' }"}, "in: moderate"),
        ({}, {"more": "range = '4:100'"}, "narrowed from any x to 4 ≤ x ≤ 100"),
        ({"more": "range = '1:8'"}, {"more": "range = '0:8'"}, "widened"),
        ({"more": BAND}, {}, 'Regime "band" was dropped'),
        ({"more": BAND}, {"more": BAND.replace("32", "9")}, 'Regime "band" changed'),
        ({"more": "forbid = 'div'"}, {}, 'The rule forbid "div" was dropped'),
        ({"more": OTHER}, {}, "dropped from the config"),
        ({"mode": ["precise", "fast"]}, {}, "dropped from the config"),
        ({}, {"more": OTHER}, "not in the baseline"),
    ],
)
def test_a_change_of_terms_fails_until_it_is_recorded(project, before, after, said):
    project.write(KNOWN, **before)
    project.update()
    project.write(KNOWN, **after)
    done = project.check()
    assert done.code == 1
    assert said in done.text("failure")
    project.update()
    assert project.check().code == 0


def test_options_cannot_loosen_or_narrow_either(project):
    project.write(KNOWN)
    project.update()
    assert "loosened" in project.check("--max-ulp", "1e9").text("failure")
    assert "narrowed" in project.check("--range", "4:8").text("failure")


def test_a_new_regime_does_not_hide_a_regression_that_comes_with_it(project):
    project.write(KNOWN)
    project.update()
    project.write(BESIDE, BAND)
    failures = project.check().text("failure")
    assert 'Regime "band" is new' in failures
    assert "from correct rounding to 3" in failures
    assert "from correct rounding to 3" in project.update().text("note")


def test_a_tighter_budget_fails_only_if_more_inputs_fail(project):
    project.write(BESIDE)
    project.update()
    project.write(BESIDE, budget="max_ulp = 3")
    met = project.check()
    assert met.code == 0
    assert "tightened from 4 ULP to 3 ULP" in met.text("note")
    project.write(BESIDE, budget="max_ulp = 2")
    assert "The failing inputs grew" in project.check().text("failure")


def test_other_spellings_and_names_pass_and_are_still_compared(project):
    project.write(KNOWN, BAND)
    project.update()
    project.write(KNOWN, BAND.replace("k.regimes.band", "new.regimes.b"), name="new", ref="( x )")
    renamed = project.check()
    assert renamed.code == 0
    assert 'compared with "k"' in renamed.text("note")
    project.write(BESIDE, BAND.replace("k.regimes", "new.regimes"), name="new")
    assert project.check().code == 1


def test_a_callable_reference_cannot_change_under_its_name(project):
    def reference(file, scale, body):
        Path(file).write_text(f"SCALE = {scale}\ndef ref(x):\n    return {body}\n")

    # A process imports each file once, so each version has a folder of its own.
    versions = [(1, "x * SCALE"), (1, "x * SCALE  # why"), (1, "x"), (1.001, "x * SCALE")]
    outcomes = []
    for index, (scale, body) in enumerate(versions):
        (folder := Path(str(index))).mkdir()
        reference(folder / "exact.py", scale, body)
        project.write(KNOWN, ref="exact.py:ref")
        config = Path("ulpcheck.toml").rename(folder / "ulpcheck.toml")
        words = ("--config", str(config), "--baseline", "shared")
        outcomes.append(project.check(*words, *["--update"] * (index == 0)))
    assert [done.code for done in outcomes] == [0, 0, 1, 1]
    assert "The code of the reference" in outcomes[2].text("failure")
    assert "gives other values" in outcomes[3].text("failure")


def test_a_matrix_job_checks_and_updates_its_own_share_alone(project, monkeypatch):
    project.write(KNOWN, OTHER, mode=["precise", "fast"])
    project.update()
    recorded = project.baseline.read_bytes()
    assert project.check("other").code == 0
    project.update("other")
    monkeypatch.setenv("ULPCHECK_MODE", "fast")
    assert project.check("k").code == 0
    project.update("k")
    assert project.baseline.read_bytes() == recorded


def test_a_selection_still_sees_what_the_config_dropped(project):
    project.write(KNOWN, OTHER)
    project.update()
    project.write(KNOWN)
    project.update("k")
    (failure,) = project.check("k").findings("failure")
    assert failure["kernel"] == "other"


def test_a_job_that_names_its_kernels_tells_of_one_that_no_baseline_holds(project):
    project.write(KNOWN, OTHER)
    project.update("k")
    done = project.check("k")
    assert done.code == 0
    assert "Neither checked nor in the baseline: other f32 precise" in done.text("note")


def test_a_dropped_dtype_fails_but_a_selected_one_does_not(project):
    project.write("x", "dtype = ['f32', 'f64']\nrange = '1:2'")
    project.update()
    assert project.check("--dtype", "f32").code == 0
    project.write("x", "range = '1:2'")
    assert [each["dtype"] for each in project.check().findings("failure")] == ["f64"]


def test_an_entry_recorded_by_option_is_kept_and_named_when_it_is_not_checked(project):
    project.write(KNOWN)
    project.update("--mode", "precise,fast")
    project.update()
    done = project.check()
    assert done.code == 0
    assert "k f32 fast" in done.text("note")


def test_a_named_baseline_must_exist(project):
    project.write()
    by_option = project.check("--baseline", "gone")
    config = Path("ulpcheck.toml")
    config.write_text("baseline = 'gone'\n" + config.read_text())
    for done in (by_option, project.check()):
        assert done.code == 2
        assert "gone does not exist" in done.output


def test_an_empty_selection_is_an_error(project):
    Path("ulpcheck.toml").write_text("max_ulp = 1\n")
    assert project.check().code == 2


def test_the_environment_cannot_record_or_choose_a_baseline(project, monkeypatch):
    project.write(KNOWN)
    for name in ("UPDATE", "CHECK_UPDATE", "BASELINE", "CHECK_BASELINE"):
        monkeypatch.setenv(f"ULPCHECK_{name}", "1")
    assert project.check().code == 1
    assert {path.name for path in Path().iterdir()} == {".git", "ulpcheck.toml", "report.json"}
