import json

import pytest
from click.testing import CliRunner

from ulpcheck.cli.main import cli


class Command:
    """The real command, run in an empty folder."""

    def __call__(self, *words):
        return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)

    def report(self, *words):
        ran = self(*words, "--json", "-")
        assert ran.exit_code in (0, 1), ran.stderr
        return json.loads(ran.stdout)

    def result(self, *words):
        (result,) = self.report(*words)["results"]
        return result

    def refusal(self, *words, code=2):
        ran = self(*words)
        assert ran.exit_code == code, ran.output
        return ran.stderr


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()
