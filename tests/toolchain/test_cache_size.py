import os

import pytest

from ulpcheck.toolchain import cache

ENTRY = bytes(10_000)


@pytest.fixture(autouse=True)
def small_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 200_000)


def test_the_cache_keeps_to_its_size_and_drops_the_least_recently_used(tmp_path):
    for number in range(60):
        cache.write(cache.key(number), ENTRY)
        os.utime(tmp_path / cache.key(number), (number, number))
        assert cache.read(cache.key(0)) == ENTRY
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 200_000
    assert [cache.read(cache.key(number)) for number in (1, 50)] == [None, ENTRY]


def test_eviction_spares_other_files_and_drafts_in_use(tmp_path):
    for name in ("notes.txt", ".ulpcheck-0a.part", ".ulpcheck-0b.part"):
        (tmp_path / name).write_bytes(ENTRY * 30)
    for name in ("notes.txt", ".ulpcheck-0a.part"):
        os.utime(tmp_path / name, (0, 0))
    cache.write(cache.key(0), ENTRY)
    assert set(os.listdir(tmp_path)) == {"notes.txt", ".ulpcheck-0b.part", cache.key(0)}


def test_a_warm_run_never_lists_the_folder(monkeypatch):
    cache.write(cache.key(0), ENTRY)
    with monkeypatch.context() as patch:
        patch.delattr(os, "listdir")
        for _ in range(10):
            cache.write(cache.key(0), cache.cached(cache.key(0), pytest.fail))
