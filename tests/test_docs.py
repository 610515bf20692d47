"""The manual's examples run, its links resolve, and it leaves out no key."""

import re
from pathlib import Path

import pytest

from tests.kernels import declare_all
from ulpcheck.config.file import FILE_KEYS, MODE_KEYS
from ulpcheck.config.keys import keys_of
from ulpcheck.config.settings import RegimeSettings, kernel_keys
from ulpcheck.frontends.table import FRONT_ENDS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def text(page):
    return page.read_text(encoding="utf-8")


def block(name, language):
    (code,) = (code for kind, code in FENCED.findall(text(DOCS / name)) if kind == language)
    return code


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


@pytest.fixture
def empty_project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_python_example_runs(empty_project):
    names = {}
    exec(block("commands.md", "python"), names)
    assert names["report"].passed


def test_the_example_config_loads(empty_project):
    (empty_project / "src").mkdir()
    (empty_project / "src" / "ops.cuh").touch()
    config = empty_project / "ulpcheck.toml"
    config.write_text(block("config.md", "toml"), encoding="utf-8")
    kernels = declare_all(config=config)
    assert [(k.name, k.dtype.name, k.builds[-1].mode.name) for k in kernels] == [
        ("gelu", "f32", "shipped"),
        ("gelu", "bf16", "shipped"),
        ("rotary", "f32", "fast"),
    ]


def test_every_key_is_in_the_manual():
    every = {*FILE_KEYS, *kernel_keys(FRONT_ENDS), *keys_of(RegimeSettings), *MODE_KEYS}
    assert every - set(re.findall(r"[`\[](\w+)", text(DOCS / "config.md"))) == set()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))], ids=lambda p: p.name
)
def test_every_relative_link_resolves(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", text(page)))
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", prose)
    assert [link for link in links if not resolves(page, link)] == []
