"""Loading and running from many threads at once."""

import gc
import mmap
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ulpcheck.backends.device import Launch
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.backends.emulator.native import this_host

ADD = "ld.global.u32 r2, [p]; add.u32 r2, r2, {}; st.global.u32 [p], r2;"
THREADS = 16


@pytest.fixture
def restless(monkeypatch, tmp_path):
    """A cold cache, and threads that take turns as often as they can."""
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("step", [1, 2])
def test_threads_can_load_and_first_run_a_kernel_at_once(restless, ptx, step):
    module, together = ptx(ADD.format(step)), threading.Barrier(THREADS, timeout=60)

    def work(shared):
        device = Emulator()
        out = device.zeros(1, np.uint32)
        together.wait()
        # A block of one thread needs the form of the code that is built on first use.
        device.run([Launch(shared or device.load(module, "k"), 1, 1, (out,))], 2000)
        gc.collect(1)
        return out[0]

    with ThreadPoolExecutor(THREADS) as pool:
        totals = pool.map(work, [None, Emulator().load(module, "k")] * (THREADS // 2))
        assert list(totals) == [2000 * step] * THREADS


def executable_bytes():
    """The size of the code in this process that comes from no file."""
    rows = (line.split() for line in Path("/proc/self/maps").read_text().splitlines())
    spans = (row[0].split("-") for row in rows if "x" in row[1] and len(row) == 5)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize("mcjit", [False, True])
def test_code_is_unloaded_only_once_nothing_holds_it(ptx, mcjit):
    emulator = Emulator(host=replace(this_host(), mcjit=mcjit))
    kept, *others = (emulator.load(ptx(ADD.format(step)), "k") for step in range(100, 109))
    before = executable_bytes()
    del others
    gc.collect()
    newest = emulator.load(ptx(ADD.format(1000)), "k")
    assert executable_bytes() <= before - 7 * mmap.PAGESIZE
    out = emulator.zeros(1, np.uint32)
    emulator.run([Launch(function, 1, 1, (out,)) for function in (kept, newest)])
    assert out[0] == 1100
