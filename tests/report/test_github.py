import re

import pytest

from tests.report.project import CONFIG, HEADER, KERNEL, invoke
from ulpcheck.frontends.cuda.entry import CudaEntry
from ulpcheck.frontends.cuda.expression import CudaExpression
from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.location import Location
from ulpcheck.report.github import annotations

PLANTED = HEADER.splitlines().index("planted(float x) {") + 1


def obeyed(log):
    """The commands that a runner would act on: the level, the properties and the message."""
    found, token = [], None
    for line in log.splitlines():
        if token:
            token = None if line == f"::{token}::" else token
        elif command := re.match(r"\s*::([\w-]+) ?(.*?)::(.*)", line):
            if command[1] == "stop-commands":
                token = command[3]
                continue
            pairs = (pair.split("=", 1) for pair in command[2].split(",") if pair)
            found.append((command[1], {k: decoded(v) for k, v in pairs}, decoded(command[3])))
    return found


def decoded(text):
    return re.sub("%(0A|0D|3A|2C|25)", lambda code: chr(int(code[1], 16)), text)


def places(log):
    return [(level, own.get("file"), own.get("line")) for level, own, _ in obeyed(log)]


@pytest.fixture
def summary(inside, folder, tmp_path, monkeypatch):
    path = tmp_path / "summary.md"
    path.write_text("Earlier.")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(folder))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    return path


def test_each_failure_is_annotated_on_its_origin_or_its_function_or_its_table(summary, monkeypatch):
    monkeypatch.chdir("src")
    assert places(invoke("run").stdout) == [
        ("warning", "src/ops.cuh", str(PLANTED + 1)),
        ("warning", "ulpcheck.toml", str(CONFIG.splitlines().index("[kernels.inline]") + 1)),
        ("warning", "src/inner.cuh", "3"),
    ]


def test_a_name_is_neither_obeyed_nor_garbled(summary):
    ((_, properties, message),) = obeyed(invoke("run", KERNEL).stdout)
    assert properties["title"] == f"ulpcheck: {KERNEL} · f32 · </b>[c](d)]]>%0A"
    assert message.splitlines()[-1].startswith("ulpcheck eval ")


def test_annotations_stay_out_of_a_report_on_standard_output(summary):
    result = invoke("run", "planted", "--junit", "-")
    assert not obeyed(result.stdout) and result.stdout.endswith("</testsuites>\n")
    assert len(obeyed(result.stderr)) == 1


def test_the_markdown_is_added_to_the_summary(summary):
    markdown = invoke("run", "planted", "--markdown", "-").stdout
    assert summary.read_text() == f"Earlier.\n{markdown}"


@pytest.mark.parametrize("room", [0, 500])
def test_the_summary_stays_within_its_limit(summary, room):
    summary.write_text("x" * (2**20 - room))
    invoke("run")
    assert summary.stat().st_size <= 2**20
    assert ("ulpcheck: FAIL" in summary.read_text()) == bool(room)


def test_a_summary_that_cannot_be_written_does_not_fail_the_run(summary):
    summary.unlink()
    summary.mkdir()
    assert "job summary cannot be written" in invoke("run", "clean").stderr


def test_elsewhere_there_are_no_annotations(summary, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS")
    assert not obeyed(invoke("run", "planted").stdout)
    assert summary.read_text() == "Earlier."


def test_a_gate_annotates_its_findings_and_not_known_failures(report, folder):
    dropped = Location(str(folder / "ulpcheck.toml"), 2)
    gate = Gate(
        (
            Finding("improvement", "It fell.", "planted"),
            Finding("failure", "It grew.", "planted", command="ulpcheck eval 100%"),
            Finding("failure", "It is gone.", "old", location=dropped),
            Finding("failure", "There is no baseline."),
        )
    )
    log = annotations(report, gate, folder)
    assert places(log) == [
        ("error", "src/ops.cuh", str(PLANTED)),
        ("error", "ulpcheck.toml", "2"),
        ("error", None, None),
        ("notice", "src/ops.cuh", str(PLANTED)),
    ]
    assert obeyed(log)[0][2] == "It grew.\nulpcheck eval 100%"


def test_a_file_outside_the_workspace_is_not_named(report, tmp_path):
    assert places(annotations(report, None, tmp_path)) == [("warning", None, None)] * 3


def test_annotations_past_the_limit_are_counted(report, folder):
    log = annotations(report, Gate(tuple(Finding("failure", f"{n}.") for n in range(13))), folder)
    assert len(obeyed(log)) == 10 and "3 more" in log


@pytest.mark.parametrize(
    ("named", "text"),
    [
        ({"expr": "f(x)"}, "/* float f(float x) {\n*/ float f(float);\nfloat f(float x) {}"),
        (
            {"expr": "f(x)"},
            "float g(float x) {\r\nif (x && f(x)) { return f(x); } }\r\nT f(T x) {}",
        ),
        ({"expr": "float(ns::f<float>(x))"}, "\ntemplate <class T>\nauto f(T x = T(1)) -> T {}"),
        ({"expr": "Gelu{}(x)"}, "struct Gelu;\n\nstruct Gelu : Base {};"),
        ({"expr": "F(x)"}, "\n\n#define F(x) (x)"),
        ({"entry": "ns::k<float>"}, "\n\n__global__ void __launch_bounds__(64) k(float* x) {}"),
        ({"entry": "k"}, "// k\n\n.visible .entry k(\n.param .u64 x) {}"),
    ],
)
def test_a_definition_is_told_from_calls_comments_and_declarations(tmp_path, named, text):
    path = tmp_path / "own.cuh"
    path.write_bytes(text.encode())
    kind = CudaExpression if "expr" in named else CudaEntry
    assert kind(include=(path,), **named).definition() == Location(str(path), 3)
