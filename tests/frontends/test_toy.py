"""A front end that ulpcheck has never heard of is audited, reported and gated like any other."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

TOY = Path(__file__).with_name("toy.py")
CONFIG = """
[kernels.exp]
polynomial = "exp.poly"
ref = "np.exp(x)"
range = "0:0.0625"
max_ulp = 2
samples = 2000
search = 0
"""
TAYLOR = [1 / 24, 1 / 6, 1 / 2, 1, 1]
# Without the first term, exp(1/16) is short by (1/16)^4 / 24, where an ULP is 2^-23.
LOST_ULP = 2**-16 / 24 / 2**-23


def ulpcheck(*words):
    return subprocess.run([sys.executable, TOY, *words], capture_output=True, encoding="utf-8")


def write(coefficients):
    Path("exp.poly").write_text(" ".join(map(str, coefficients)))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "ulpcheck.toml").write_text(CONFIG)
    monkeypatch.chdir(tmp_path)


def test_it_is_audited_and_reported():
    write(TAYLOR[1:])
    ran = ulpcheck("run", "--json", "report.json", "--html", "report.html")
    assert ran.returncode == 0, ran.stderr
    report = json.loads(Path("report.json").read_text())
    (result,) = report["results"]
    assert (result["kernel"], result["mode"], result["passed"]) == ("exp", "precise", False)
    assert result["max_ulp"] == pytest.approx(LOST_ULP, abs=0.7)
    assert report["environment"]["backend"] == "horner"
    for shown in (ran.stdout, Path("report.html").read_text(encoding="utf-8")):
        assert "an abacus" in shown and "ulpcheck eval exp" in shown


def test_it_is_gated(monkeypatch):
    write(TAYLOR)
    for words in (["check", "--update"], ["check"]):
        ran = ulpcheck(*words)
        assert ran.returncode == 0, ran.stdout + ran.stderr
    write(TAYLOR[1:])
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    ran = ulpcheck("check", "--json", "report.json")
    assert ran.returncode == 1, ran.stderr
    findings = json.loads(Path("report.json").read_text())["gate"]["findings"]
    assert any(finding["level"] == "failure" for finding in findings)
    assert any("the source" in finding["text"] for finding in findings)
    assert "file=exp.poly,line=1" in ran.stdout + ran.stderr


def test_its_key_is_an_option_that_rules_out_another_kind_of_code():
    ran = ulpcheck("run", "--polynomial", "exp.poly", "--expr", "expf(x)")
    assert ran.returncode == 2
    assert "both expr and polynomial" in ran.stderr
