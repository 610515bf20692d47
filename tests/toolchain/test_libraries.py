"""Which release of CUDA is loaded."""

import subprocess
import sys

import pytest

from ulpcheck.toolchain import libraries

SCRIPT = """
import sys
from ulpcheck.toolchain import assembler, libraries, nvrtc
libraries.driver_release = lambda: int(sys.argv[1])
module = nvrtc.compile_source("#include <cuda_fp16.h>", ["-rdc=true"], "sm_90")
assembler._assemble(module.ptx, "sm_90", True)
from cuda.bindings import nvjitlink
print(nvrtc.version(), nvjitlink.version()[0], nvrtc.cuda_headers().parent.name)
"""


@pytest.mark.skipif(
    not libraries.in_wheels("cuda_nvrtc/include/nvrtc.h"), reason="Needs the extra cuda12."
)
@pytest.mark.parametrize(("driver", "headers"), [("12", "cuda_runtime"), ("13", "cu13")])
def test_the_compiler_linker_and_headers_are_of_the_drivers_release(driver, headers):
    done = subprocess.run([sys.executable, "-c", SCRIPT, driver], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    _, compiler, linker, folder = done.stdout.split()
    assert (compiler.partition(".")[0], linker, folder) == (driver, driver, headers)


@pytest.mark.parametrize(("driver", "count"), [(12, 2), (13, 0), (None, 0)])
def test_cuda_12s_libraries_are_loaded_only_for_its_driver(driver, count, monkeypatch):
    loaded = []
    monkeypatch.setattr(libraries, "in_wheels", lambda name: name)
    monkeypatch.setattr(libraries, "driver_release", lambda: driver)
    monkeypatch.setattr(libraries.ctypes, "CDLL", loaded.append)
    libraries.match_driver.__wrapped__()
    assert len(loaded) == count


@pytest.mark.gpu
def test_the_drivers_release_runs_what_is_compiled():
    from ulpcheck.toolchain import nvrtc

    assert libraries.driver_release() >= int(nvrtc.version().split()[1].partition(".")[0])
