"""The gate, for a kernel whose formula is its reference."""

import shutil
from pathlib import Path

from tests.report.test_github import obeyed
from tests.toolchain.driving import invoke

CONFIG = """
samples = 2000
search = 0
[kernels.k]
include = "ops.cuh"
expr = "f(x)"
mode = "precise"
range = "0.5:50"
"""


def write(first, second="2 + e"):
    Path("ulpcheck.toml").write_text(CONFIG)
    lines = ["__device__ float f(float x) {", f"float e = {first};", f"return {second};", "}"]
    Path("ops.cuh").write_text("\n".join(lines))


def test_a_changed_formula_fails_and_a_reordered_one_passes(project):
    write("x * expf(x)")
    project.update()
    write("expf(x) * x", "e + 2")
    assert project.check().code == 0
    write("x * expf(x)", "3 + e")
    done = project.check()
    assert done.code == 1
    assert 'to "x * np.exp(x) + 3", which is the code\'s own formula' in done.text("failure")


def test_a_regression_is_annotated_on_the_line_of_its_origin(project, monkeypatch):
    write("expf(x)")
    project.update()
    write("__expf(x)")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    done = invoke("check", "--backend", "emulator")
    errors = [(own, text) for level, own, text in obeyed(done.stdout) if level == "error"]
    assert errors and {(own["file"], own["line"]) for own, _ in errors} == {("ops.cuh", "2")}
    assert "approximation: __expf(" in errors[0][1]


def test_baselines_of_the_first_release_with_no_reference_still_gate(project):
    # Written by commit 6d91368, which read each expression as text.
    shutil.copytree(Path(__file__).with_name("version_1") / "no_reference", ".", dirs_exist_ok=True)
    done = project.check()
    assert (done.code, done.text("failure")) == (0, "")
    config = Path("ulpcheck.toml")
    config.write_text(config.read_text().replace("2 + expf(x)", "2 + __expf(x)"))
    assert "largest ULP error grew" in project.check("turned").text("failure")


def test_a_first_release_baseline_keeps_a_meaning_that_the_formula_differs_from(project):
    shutil.copytree(Path(__file__).with_name("version_1") / "as_text", ".", dirs_exist_ok=True)
    done = project.check()
    assert (done.code, done.text("failure")) == (0, "")
    assert done.text("note").count("as this older baseline was") == 3
    assert 'judged against "x / 2"' in done.text("note")

    config = Path("ulpcheck.toml")
    written = config.read_text()
    config.write_text(written.replace('flags = ["--fmad=true"]', 'flags = ["--use_fast_math"]'))
    assert "largest ULP error grew" in project.check("signed").text("failure")
    config.write_text(written.replace("x / 2", "x / 3"))
    assert "The reference changed" in project.check("halved").text("failure")

    config.write_text(written)
    project.update()
    done = project.check()
    assert done.code == 0
    assert "older baseline" not in done.text("note")


def test_the_order_of_a_branch_s_sides_is_no_change_of_formula(project):
    write("x > 2 ? expf(x) : x")
    project.update()
    write("!(x > 2) ? x : expf(x)")
    assert project.check().code == 0
    write("x > 2 ? x : expf(x)")
    assert "The reference changed" in project.check().text("failure")
