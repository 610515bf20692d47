"""A key is declared once, and the CLI and the API read it alike."""

import dataclasses
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import pytest
from click.testing import CliRunner

import ulpcheck
from ulpcheck.cli.main import cli
from ulpcheck.cli.output import emit
from ulpcheck.commands.init import write_starter
from ulpcheck.commands.request import Request
from ulpcheck.config import values
from ulpcheck.errors import UsageError
from ulpcheck.frontends.cuda.expression import CudaExpression
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.key import Key


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def audited(monkeypatch):
    """The kernels of each audit that is asked for. None is run."""
    found, select = [], Request.kernels

    def keep(request, selection):
        found.extend(select(request, selection))
        raise UsageError("Kept.")

    monkeypatch.setattr(Request, "kernels", keep)
    return found


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unrolled(CudaExpression):
    KEYS: ClassVar = {
        **CudaExpression.KEYS,
        "unroll_by": Key(values.whole(1, 8), "N", "How far to unroll."),
    }
    unroll_by: int = 1


@pytest.fixture
def new_key():
    index = FRONT_ENDS.index(CudaExpression)
    FRONT_ENDS[index] = Unrolled
    yield
    FRONT_ENDS[index] = CudaExpression


def run(*words):
    return CliRunner().invoke(cli, ["run", *words], catch_exceptions=False)


def call(kernel, **options):
    with pytest.raises(UsageError, match="Kept"):
        ulpcheck.audit(kernel, **options)


def test_a_new_key_is_an_option_a_keyword_and_a_key_of_the_config(new_key, audited):
    Path("ulpcheck.toml").write_text('[kernels.k]\nexpr = "x"\nunroll_by = 4')
    run("--expr", "x", "--unroll-by", "2")
    call(ulpcheck.Kernel(expr="x", unroll_by=3))
    run("k")
    assert [kernel.builds[0].source.unroll_by for kernel in audited] == [2, 3, 4]
    assert audited[1].origin.words == ("--expr", "x", "--unroll-by", "3")
    assert "How far to unroll." in run("--help").stdout
    assert "from 1 to 8, not 9" in run("k", "--unroll-by", "9").stderr


@pytest.mark.parametrize(
    ("variable", "modes"),
    [("fast", ["fast"]), ("fast precise", ["fast", "precise"]), ("", ["precise", "fast"])],
)
def test_a_command_and_a_call_come_to_the_same_kernel(audited, monkeypatch, variable, modes):
    monkeypatch.setenv("ULPCHECK_MODE", variable)
    run("expm1", "--range", "-1:1", "--max-ulp", "3", "--allow-flush", "--samples", "99")
    call("expm1", range=(-1, 1), max_ulp=3, allow_flush=True, samples=99)
    by_command, by_call = audited
    assert by_command == by_call
    assert [build.mode.name for build in by_call.builds] == modes
    assert str(by_call.builds[0].budgets[0]) == "3 ULP or flush"


def test_the_list_of_commands_is_printed_without_reading_the_keys():
    command = [sys.executable, "-X", "importtime", "-m", "ulpcheck", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "doctor" in done.stdout and "click" in done.stderr and "numpy" not in done.stderr


def test_init_keeps_a_config_that_appears_after_it_has_looked(monkeypatch):
    Path("ulpcheck.toml").write_text("theirs")
    monkeypatch.setattr("os.path.lexists", lambda path: False)
    with pytest.raises(UsageError, match="already exists"):
        write_starter()
    assert Path("ulpcheck.toml").read_text() == "theirs"


def test_markdown_on_standard_output_begins_no_line_with_a_command(capsys):
    emit([], {"markdown": "-"}, {"markdown": lambda: "```\n::error::a\n  ::b\n```\n"})
    assert capsys.readouterr().out == "```\n|::error::a\n| ::b\n```\n"
