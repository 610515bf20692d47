import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import ulpcheck
from tests.kernels import declare
from ulpcheck.frontends.builder import open_builder
from ulpcheck.frontends.python.source import PythonCallable
from ulpcheck.model.kernel import Coverage


def test_a_kernel_is_built_once_for_each_mode():
    builder, kernel = open_builder("emulator"), declare(expr="expf(x)")
    precise, fast = (builder.built(kernel, build) for build in kernel.builds)
    assert precise.code_hash != fast.code_hash
    resampled = dataclasses.replace(kernel, coverage=Coverage(samples=7))
    assert builder.built(resampled, kernel.builds[0]) is precise


def test_callables_of_one_name_are_built_apart():
    builder = open_builder("emulator")
    kernels = [declare(python=f, ref="x") for f in (lambda x: x, lambda x: -x)]
    assert kernels[0].name == kernels[1].name
    first, second = (builder.built(kernel, kernel.builds[0]) for kernel in kernels)
    assert first is not second


def test_a_callable_need_not_be_hashable():
    @dataclasses.dataclass
    class Scale:
        factor: int

        def __call__(self, x):
            return x * self.factor

    assert ulpcheck.evaluate(ulpcheck.Kernel(python=Scale(2)), np.float32(3)) == 6


def test_the_environment_needs_no_earlier_build():
    environment = open_builder("emulator").environment([declare(python=np.negative, ref="-x")])
    assert (environment.backend, environment.compiler) == ("python", "")
    assert environment.device == f"NumPy {np.__version__} arrays on the CPU"


def test_a_check_builds_its_kernel_once(command, monkeypatch):
    config = 'samples = 2000\nsearch = 0\n[kernels.k]\npython = "numpy:negative"\nref = "-x"'
    Path("ulpcheck.toml").write_text(config)
    assert command("check", "--update").exit_code == 0
    built, build = [], PythonCallable.build
    monkeypatch.setattr(PythonCallable, "build", lambda *args: built.append(1) or build(*args))
    assert command("check").exit_code == 0
    assert len(built) == 1


@pytest.mark.parametrize("folder", ["auditor", "explain", "gate", "report", "cli", "toolchain"])
def test_no_other_folder_asks_which_kind_a_source_is(folder):
    asking = re.compile(
        r"source\.(expr|entry|ptx|python|CHOSEN_BY)\b"
        r"|isinstance\(.*\b(Cuda[A-Z]\w+|PtxFile|PythonCallable|Recorded)\b"
    )
    files = list((Path(ulpcheck.__file__).parent / folder).rglob("*.py"))
    assert files
    assert [path.name for path in files if asking.search(path.read_text(encoding="utf-8"))] == []
