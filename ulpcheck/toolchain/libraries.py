"""Finds CUDA's libraries and headers in NVIDIA's wheels, for the release that the driver runs."""

import contextlib
import ctypes
import functools
import sys
from pathlib import Path

# Within the package `nvidia`, as the wheels for CUDA 12 lay them out.
_CUDA_12 = (
    ("cuda_nvrtc/bin/nvrtc64_120_0.dll", "nvjitlink/bin/nvJitLink_120_0.dll")
    if sys.platform == "win32"
    else ("cuda_nvrtc/lib/libnvrtc.so.12", "nvjitlink/lib/libnvJitLink.so.12")
)


def in_wheels(name: str) -> Path | None:
    """A file of NVIDIA's wheels, by its path within their package."""
    places = (Path(root) / "nvidia" / name for root in sys.path)
    return next((path for path in places if path.is_file()), None)


def driver_release() -> int | None:
    """The newest major release of CUDA whose code the driver runs. None with no driver."""
    from cuda.bindings import driver

    with contextlib.suppress(RuntimeError):  # The driver's library cannot be loaded.
        status, version = driver.cuDriverGetVersion()
        if status == driver.CUresult.CUDA_SUCCESS:
            return int(version) // 1000
    return None


@functools.cache
def match_driver() -> None:
    """On a driver for CUDA 12, load that release's NVRTC and nvJitLink, if they are installed.

    The extra `cuda12` installs them beside CUDA 13's. cuda.pathfinder, which loads libraries for
    cuda.bindings and CuPy, does not ask the driver, but it keeps to one that is already loaded.
    """
    paths = [path for name in _CUDA_12 if (path := in_wheels(name))]
    if paths and driver_release() == 12:
        for path in paths:
            ctypes.CDLL(str(path))
