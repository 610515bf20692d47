"""A kernel that cannot be audited is reported, and does not end a run of many."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ulpcheck
from ulpcheck.errors import UsageError

GOOD = """
samples = 2000
search = 0
[kernels.good]
group = "both"
expr = "{good}"
ref = "x"
mode = "precise"
max_ulp = 4
[kernels.{name}]
group = "both"
"""
LINE = 10  # Of the second kernel's table.
WORKING = 'expr = "x + x"\nref = "2 * x"'
BROKEN = 'expr = "missing<int>(x)"\nref = "2 * x"'
NO_REFERENCE = 'expr = "__int_as_float(__float_as_int(x) + 1)"'
BAD_LAUNCH = """ref = "x"
code = "__global__ void k(float* x, float* out) { out[(1 << 28) + threadIdx.x] = *x; }"
entry = "k"
args = ["x", "out"]"""


def write(second, good="x", name="other"):
    Path("ulpcheck.toml").write_text(GOOD.format(good=good, name=name) + second)


def run(project, *words):
    return project.command("run", "--backend", "emulator", *words)


@pytest.mark.parametrize("threads", ["1", "4"])
@pytest.mark.parametrize("bad", [BROKEN, NO_REFERENCE, BAD_LAUNCH], ids=["code", "ref", "launch"])
def test_the_others_are_audited_and_the_exit_code_is_the_errors(project, bad, threads):
    write(bad)
    alone = run(project, "other", "--json", "alone.json")
    assert alone.code in (2, 3)
    assert alone.output.startswith("ulpcheck: ")
    assert not Path("alone.json").exists()

    done = run(project, "other", "good", "--threads", threads, "--json", "report.json")
    document = json.loads(Path("report.json").read_text())
    assert done.code == alone.code
    assert [(each["kernel"], each["passed"]) for each in document["results"]] == [("good", True)]
    (skipped,) = document["skipped"]
    assert (skipped["name"], skipped["dtype"], skipped["line"]) == ("other", "f32", LINE)
    assert Path(skipped["file"]).name == "ulpcheck.toml"
    assert " ".join(skipped["reason"].split()) in done.output


def test_every_format_gives_the_reason_as_text(project, monkeypatch):
    write(BROKEN)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    done = run(project, "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
    assert "::error file=ulpcheck.toml,line=10," in done.output
    suite = ElementTree.parse("r.xml").find("testsuite[@name='other']")
    assert suite.get("errors") == "1"
    assert "missing<int>(x)" in suite.find("testcase/error").text
    markdown, page = (Path(name).read_text(encoding="utf-8") for name in ("r.md", "r.html"))
    assert "ulpcheck: FAIL" in markdown
    assert "missing<int>(x)" in markdown.split("```")[1]
    assert "ulpcheck: FAIL" in page
    assert "missing&lt;int&gt;(x)" in page


def test_each_reason_is_given_when_no_kernel_can_be_audited(project):
    write(NO_REFERENCE, good="absent(x)")
    formats = ("--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
    for command in ("run", "check"):
        done = project.command(command, "--backend", "emulator", *formats)
        assert done.code == 2
        assert "absent" in done.output
        assert "needs a reference" in done.output


def test_the_gate_compares_the_others_and_never_passes(project):
    write(WORKING)
    assert "skipped" not in project.update().document
    write(BROKEN)
    done = project.check()
    assert (done.code, done.document["gate"]["passed"]) == (2, False)
    assert [each["kernel"] for each in done.document["gate"]["findings"]] == [""]
    write(BROKEN, good="x * 1.001f")
    done = project.check()
    assert done.code == 2
    assert "good" in {each["kernel"] for each in done.findings("failure")}


@pytest.mark.parametrize("name", ["other", "renamed"])
def test_an_update_records_the_others_and_keeps_a_skipped_kernels_entry(project, name):
    write(WORKING)
    project.update()
    before = project.baseline.read_text()
    write(BROKEN, name=name)
    assert project.check("--update").code == 2
    assert project.baseline.read_text() == before
    write(BROKEN, good="x * 1.001f", name=name)
    assert project.check("--update").code == 2
    write(WORKING, good="x * 1.001f")
    assert project.check().code == 0


def test_the_python_api_raises(project):
    write(BROKEN)
    with pytest.raises(UsageError, match="missing"):
        ulpcheck.audit("both", backend="emulator")
