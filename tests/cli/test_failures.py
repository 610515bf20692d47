"""Errors, closed streams, and files that must not be lost."""

import html
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.kernels import declare
from ulpcheck.cli.main import cli

posix = pytest.mark.skipif(os.name != "posix", reason="Needs a POSIX shell, links and modes.")

FILES = {
    "ulpcheck.toml": '[kernels.k]\nexpr = "f(x)"\nref = "x"\ninclude = "k.cuh"\ninputs = "hard"\n'
    '[kernels.other]\nptx = { f32 = "built" }\nref = "x"\n',
    "k.cuh": '#include "table.inc"\n',
    "table.inc": "__device__ float f(float x) { return x; }\n",
    "hard": "1.5\n",
    "built": ".version 8.0\n",
    "helper.py": "A = 1\n",
    "ulpcheck.baseline": "recorded\n",
}
SMALL = ("inputs", "--ref", "x", "--range", "1:1.00001")


@pytest.fixture(autouse=True)
def away_from_any_config(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ULPCHECK_TRACEBACK", raising=False)


def ulpcheck(*words, **settings):
    return CliRunner().invoke(cli, words, catch_exceptions=False, **settings)


@pytest.mark.parametrize(
    "error", [IndexError("a\nb"), EOFError(), BrokenPipeError(), SystemExit(1), SystemExit(0)]
)
def test_an_unexpected_exception_exits_3_with_one_line(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("ulpcheck.commands.request.find_config", fail)
    run = ulpcheck("check")
    (line,) = run.stderr.splitlines()
    assert run.exit_code == 3 and type(error).__name__ in line and "ULPCHECK_TRACEBACK=1" in line
    run = ulpcheck("check", env={"ULPCHECK_TRACEBACK": "1"})
    assert run.exit_code == 3 and "in fail" in run.stderr


def test_an_exception_in_a_thread_that_nothing_waits_for_exits_3():
    script = (
        "import threading, time; from ulpcheck.cli.main import cli, main\n"
        "@cli.command()\n"
        "def late(): threading.Thread(target=lambda: 1 / 0).start(); time.sleep(20)\n"
        "main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "late"], capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 3 and "ZeroDivisionError" in line


@posix
@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("list expm1 >&-", 0),
        (f"{' '.join(SMALL)} >&- 2>&-", 0),
        ("check --expr x/3 --mode precise --range 1:1.00001 --max-ulp 0.6 <&- >&- 2>&-", 0),
        ("absent 2>&-", 2),
        ("absent 2</dev/null", 2),
    ],
)
def test_a_closed_stream_does_not_change_the_exit_code(words, code):
    command = f'"{sys.executable}" -m ulpcheck {words}'
    done = subprocess.run(command, shell=True, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (code, b"", b"")


@posix
@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("command", ["run k --markdown", "inputs k --format hex -o"])
def test_a_file_that_is_read_is_never_written(name, command):
    for file, text in FILES.items():
        Path(file).write_text(text)
    Path("link").symlink_to(name)
    for destination in (name, f".git/../{name}", "link"):
        run = ulpcheck(*command.split(), destination)
        assert run.exit_code == 2 and "would be overwritten" in run.stderr
    assert Path(name).read_text() == FILES[name]


@posix
def test_two_reports_cannot_go_to_two_names_of_one_file():
    Path("a").touch()
    os.link("a", "b")
    assert "Two reports" in ulpcheck("run", "--json", "a", "--html", "b").stderr


@posix
def test_writing_inputs_over_a_file_keeps_its_mode():
    (path := Path("x.txt")).touch(0o600)
    assert ulpcheck(*SMALL, "-o", "x.txt").exit_code == 0
    assert (path.stat().st_mode & 0o777, float(path.read_text().split()[0])) == (0o600, 1)


@pytest.mark.parametrize("words", [("list",), ("doctor", "a\n::error::b ##[error]c")])
def test_no_line_of_an_error_is_a_workflow_command(words):
    Path("ulpcheck.toml").write_text('[kernels."a\\n ::error::b\\r::c ##[error]d"]\nnope = 1')
    run = ulpcheck(*words)
    assert run.exit_code == 2 and "::error::b" in run.stderr and "##[" not in run.stderr
    assert not [line for line in run.stderr.splitlines() if line.lstrip().startswith("::")]


@pytest.mark.parametrize(
    ("option", "decode"),
    [
        ("--json", lambda text: json.loads(text)["results"][0]["kernel"]),
        ("--junit", html.unescape),
        ("--html", html.unescape),
    ],
)
def test_a_report_on_standard_output_keeps_a_name_that_looks_like_a_command_as_text(option, decode):
    name = "::error::a ##[error]b"
    Path("ulpcheck.toml").write_text(f'[kernels."{name}"]\nexpr = "x / 3"\nmax_ulp = 0.1')
    run = ulpcheck("run", "--range", "1:1.00001", "--mode", "precise", option, "-")
    assert name in decode(run.stdout) and "##[" not in run.stdout
    assert not [line for line in run.output.splitlines() if line.lstrip().startswith("::")]


@pytest.mark.parametrize(
    ("text", "seed"),
    [
        ("18446744073709551615", 2**64 - 1),
        ("0xffffffffffffffff", 2**64 - 1),
        ("9007199254740993", 2**53 + 1),
        ("1.8446744073709551615e19", 2**64 - 1),
        ("2^63", 2**63),
        ("1e3", 1000),
    ],
)
def test_a_whole_number_keeps_every_digit(text, seed):
    assert declare(ref="x", seed=text).coverage.seed == seed


@pytest.mark.parametrize("text", ["18446744073709551616", "9007199254740993.5", "-1", "nan", "inf"])
def test_a_seed_outside_its_range_is_refused(text):
    assert "expected a whole number" in ulpcheck("run", f"--seed={text}").stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a." * 200_000 + "a = 1", "more than 32 parts"),
        ("[" + '"=" . ' * 60_000 + "a]", "more than 32 parts"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("max_ulp" + ".f32" * 20 + " = 1", "nested too deeply"),
        ("seed = 0x" + "f" * 100_000, "longer than 1,000"),
    ],
    ids=["key", "header", "lists", "cases", "number"],
)
def test_toml_past_a_limit_is_refused(text, cause):
    Path("ulpcheck.toml").write_text(text)
    run = ulpcheck("list")
    assert run.exit_code == 2 and cause in run.stderr


def test_the_limits_on_toml_leave_strings_and_comments_alone():
    dots = "[a." * 100
    text = f'# {dots}\n[kernels.k]\nexpr = "x"\ncode = """\n\\"""{dots}"""\ngroup = \'{dots}\''
    Path("ulpcheck.toml").write_text(text)
    assert ulpcheck("list", "k").exit_code == 0
