"""Short ways to declare, compile and run a kernel in a test."""

import functools
import json

import numpy as np
import pytest
from click.testing import CliRunner

from tests.kernels import declare
from ulpcheck.backends.runner import outputs
from ulpcheck.cli.main import cli
from ulpcheck.frontends.builder import open_builder
from ulpcheck.frontends.protocol import compile_kernel
from ulpcheck.toolchain import nvcc

needs_nvcc = pytest.mark.skipif(not nvcc.find(), reason="nvcc is not installed.")
BOTH = ["nvrtc", pytest.param("nvcc", marks=needs_nvcc)]


declare_precise = functools.partial(declare, mode="precise")


def compiled(arch="sm_90", **keys):
    kernel = declare_precise(**keys)
    return compile_kernel(kernel, kernel.builds[0], arch)


def runner(backend="emulator", **keys):
    kernel = declare_precise(**keys)
    return open_builder(backend).runner(kernel, kernel.builds[0])


def results(*args, backend="emulator", **keys):
    """The kernel's results for these arguments, as float64."""
    kernel = declare_precise(**keys)
    dtypes = kernel.arguments.values()
    bits = [dtype.round(np.atleast_1d(a)) for dtype, a in zip(dtypes, args, strict=True)]
    return kernel.dtype.widen(outputs(runner(backend, **keys), bits, kernel.dtype))


def invoke(*words):
    return CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False)


def document(*words, exit_code=0):
    done = invoke(*words, "--json", "-")
    assert done.exit_code == exit_code, done.output
    return json.loads(done.stdout)
