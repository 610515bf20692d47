import functools
import importlib.util

import pytest
from hypothesis import settings

from ulpcheck.backends.cuda import find_gpu
from ulpcheck.backends.metal import open_metal
from ulpcheck.backends.webgpu import open_adapter
from ulpcheck.errors import BackendError

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@functools.cache
def why_no_gpu():
    try:
        find_gpu()
    except BackendError as error:
        return str(error)
    return None if importlib.util.find_spec("cupy") else "CuPy is not installed."


@functools.cache
def why_not(opener):
    try:
        opener()
    except BackendError as error:
        return str(error)
    return None


def pytest_runtest_setup(item):
    for marker, opener in (("wgpu", open_adapter), ("metal", open_metal)):
        if item.get_closest_marker(marker) and why_not(opener):
            pytest.skip(why_not(opener))
    if item.get_closest_marker("gpu") and why_no_gpu():
        pytest.skip(f"Needs a GPU. {why_no_gpu()}")


@pytest.fixture(params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    """The name of each backend that runs compiled kernels."""
    return request.param


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """The caller's own settings must not reach a test."""
    for name in ("MODE", "BACKEND", "ARCH"):
        monkeypatch.delenv(f"ULPCHECK_{name}", raising=False)
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "FORCE_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    for name in ("PREPEND", "APPEND"):
        monkeypatch.delenv(f"NVCC_{name}_FLAGS", raising=False)
