"""The baseline's file: what is refused, what is tolerated, and what survives."""

import errno
import os
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from ulpcheck.errors import UsageError
from ulpcheck.gate.baseline.store import read_baseline, update_baseline
from ulpcheck.gate.baseline.text import baseline_text, parse_baseline

VERSION_1 = Path(__file__).with_name("version_1")
TEXT = (VERSION_1 / "ulpcheck.baseline").read_text(encoding="utf-8")
KNOWN = "off(x, 2, 4, 1000)"
BESIDE = "off(off(x, 2, 4, 1000), 8, 16, 3)"
COMMAND = [sys.executable, "-m", "ulpcheck", "check", "--backend", "emulator"]

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def test_a_version_1_file_still_opens_and_guards(project):
    # This file is never recorded again: users' baselines are not either.
    config = (VERSION_1 / "ulpcheck.toml").read_text(encoding="utf-8")
    project.baseline.write_text(TEXT, encoding="utf-8")
    entries = read_baseline(project.baseline)
    assert sorted(name for name, _, _ in entries) == ["half", 'pair "<é>"']
    assert parse_baseline(baseline_text(entries), "again") == entries
    Path("ulpcheck.toml").write_text(config, encoding="utf-8")
    assert project.check("half").code == 0
    Path("ulpcheck.toml").write_text(config.replace("+ 9", "+ 10"), encoding="utf-8")
    assert "from 9 to 10" in project.check("half").text("failure")


def test_a_file_cut_anywhere_is_refused():
    for length in range(len(TEXT.rstrip())):
        with pytest.raises(UsageError, match=r"^cut is (truncated|empty)"):
            parse_baseline(TEXT[:length], "cut")


def test_losing_any_line_is_noticed():
    lines = TEXT.splitlines()
    for at, line in enumerate(lines):
        if line and not line.startswith("#"):
            with pytest.raises(UsageError):
                parse_baseline("\n".join(lines[:at] + lines[at + 1 :]), "edited")


def sealed(entry):
    return f"ulpcheck baseline 1\n{entry}\nend {zlib.crc32(entry.encode()):08x}\nend of baseline\n"


FIRST_ENTRY = TEXT.split("\n\n")[1]
DAMAGED = {
    "is truncated": TEXT[:500],
    "is empty": "",
    "merge marker at line 4": TEXT.replace("kernel half", "<<<<<<< HEAD\nkernel half"),
    "newer version": TEXT.replace("baseline 1", "baseline 3"),
    "not a baseline": "version https://git-lfs.github.com/spec/v1\n",
    "does not match its checksum": TEXT.replace("ulp 9", "ulp 99"),
    "the second for its kernel": TEXT.replace(FIRST_ENTRY, f"{FIRST_ENTRY}\n{FIRST_ENTRY}"),
    "cannot be understood": sealed("kernel k f99"),
}


@pytest.mark.parametrize("said", DAMAGED)
def test_a_damaged_file_is_refused_by_name_and_never_overwritten(project, said):
    project.write()
    project.baseline.write_text(DAMAGED[said], encoding="utf-8")
    for words in ((), ("--update",)):
        done = project.check(*words)
        assert done.code == 2
        assert said in done.output
        assert "ulpcheck.baseline" in done.output
    assert project.baseline.read_text(encoding="utf-8") == DAMAGED[said]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (path := tmp_path / "b").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert read_baseline(path) == parse_baseline(TEXT, "clean")
    assert not update_baseline(path, lambda old: old)


def test_paths_that_cannot_hold_a_baseline_are_refused(project):
    project.write()
    Path("folder").mkdir()
    project.baseline.symlink_to("nowhere")
    for words in (
        (),
        ("--baseline", "folder"),
        ("--baseline", ""),
        ("--baseline", "no/such", "--update"),
        ("--baseline", "same", "--update", "--html", "./same"),
    ):
        assert project.check(*words).code == 2


@posix
def test_an_update_keeps_a_link_and_the_files_mode(tmp_path):
    (real := tmp_path / "real").write_text(TEXT, encoding="utf-8")
    real.chmod(0o640)
    (link := tmp_path / "link").symlink_to(real)
    assert update_baseline(link, lambda old: {})
    assert link.is_symlink()
    assert (read_baseline(real), real.stat().st_mode & 0o777) == ({}, 0o640)


# Kills a child before each line that an update runs in the store, one line after another.
KILLER = """
import itertools, os, signal, sys
from pathlib import Path
from ulpcheck.gate.baseline import store
from ulpcheck.model import writing

path = Path(sys.argv[1])
old = path.read_bytes()
for moment in itertools.count():
    path.write_bytes(old)
    if not (child := os.fork()):
        lines = itertools.count()
        def trace(frame, event, arg):
            if frame.f_code.co_filename in (store.__file__, writing.__file__):
                if next(lines) == moment:
                    os.kill(os.getpid(), signal.SIGKILL)
                return trace
        sys.settrace(trace)
        store.update_baseline(path, lambda entries: dict([min(entries.items())]))
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    print(len(store.read_baseline(path)), end="", flush=True)
    if status != signal.SIGKILL:
        sys.exit(status)
"""


@posix
def test_an_update_killed_at_any_line_leaves_the_old_file_or_the_new(tmp_path):
    (path := tmp_path / "b").write_text(TEXT, encoding="utf-8")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    words = [sys.executable, "-c", KILLER, path]
    entries = subprocess.run(words, capture_output=True, text=True, check=True, env=environment)
    assert entries.stdout.startswith("2" * 20)
    assert set(entries.stdout.lstrip("2")) == {"1"}
    assert list(tmp_path.iterdir()) == [path]


@posix
def test_a_full_disk_loses_nothing_and_changes_no_verdict(project, monkeypatch):
    import resource

    project.write(KNOWN)
    project.update()
    recorded = project.baseline.read_bytes()
    project.write(BESIDE)
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", "cache")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        update, check = project.command("check", "--update"), project.command("check")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (update.code, check.code) == (2, 1)
    assert os.strerror(errno.EFBIG) in update.output
    assert project.baseline.read_bytes() == recorded
    assert not list(Path().rglob("*.part"))


def test_runs_that_share_a_cache_and_a_baseline_lose_nothing(project, monkeypatch):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", "cache")
    project.write(KNOWN, "[modes.same]", mode=["precise", "same"])
    runs = [
        subprocess.Popen([*COMMAND, "--update", "--mode", mode], stdout=subprocess.DEVNULL)
        for mode in ("precise", "same")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(read_baseline(project.baseline)) == 2

    entries = sorted(path for path in Path("cache").rglob("*") if path.is_file())
    contents = [path.read_bytes() for path in entries]
    assert len(entries) >= 3
    damaged = [contents[1], contents[1][:-1], *(data[:-9] + b"?" * 9 for data in contents[2:])]
    for path, data in zip(entries, damaged, strict=True):
        path.write_bytes(data)
    assert subprocess.run(COMMAND, stdout=subprocess.DEVNULL).returncode == 0
