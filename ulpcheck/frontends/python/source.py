"""The front end of a Python callable that takes arrays and returns one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from ulpcheck.backends.choose import Backend, host_device
from ulpcheck.backends.runner import TILE
from ulpcheck.config import values
from ulpcheck.frontends.fingerprint import source_hash
from ulpcheck.frontends.protocol import Built, FrontEnd, Placement
from ulpcheck.frontends.python.arrays import LIBRARIES
from ulpcheck.frontends.python.call import CallSetup, FunctionObject
from ulpcheck.frontends.python.runner import PythonRunner, open_callable
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.rows import OUT

_TRIAL_ROWS = 2


def _callable(value: object) -> FunctionObject | str:
    return FunctionObject(value) if callable(value) else values.text(value)


def _trial_shapes(kernel: Kernel) -> tuple[tuple[int, ...], ...]:
    """The shape of each argument in a trial call, and then the result's."""
    names = (*kernel.arguments, OUT)
    if not kernel.rows:
        return ((TILE,),) * len(names)
    return tuple(kernel.rows.dimensions(name, _TRIAL_ROWS, kernel.rows.cols[0]) for name in names)


@dataclass(frozen=True, kw_only=True)
class PythonCallable(FrontEnd):
    TITLE = "a Python callable"
    KEYS: ClassVar[Mapping[str, Key]] = {
        "python": Key(
            _callable, "MODULE:CALLABLE", "Torch, Triton, CuPy, Numba, JAX, NumPy.", by_case=True
        ),
        "arrays": Key(
            values.choice(*LIBRARIES), "LIBRARY", "What it takes: numpy, torch, cupy or jax."
        ),
    }
    CHOSEN_BY = "python"
    takes_env = True
    takes_rows = True

    python: FunctionObject | str  # The text is MODULE:NAME or FILE.py:NAME.
    arrays: str = ""  # Empty to detect the library.

    def fingerprint(self) -> str:
        module = str(self.python).rpartition(":")[0].strip()
        if not module:
            return source_hash(self)
        name = module if module.endswith(".py") else f"{module.replace('.', '/')}.py"
        return source_hash(self, self.directory / name)

    def _setup(self, kernel: Kernel, may_use_gpu: bool) -> CallSetup:
        trial = []
        for name, dtype in kernel.arguments.items():
            low, high = kernel.domain.get(name, (-math.inf, math.inf))
            trial.append(int(dtype.round(min(max(1.0, low), high))))
        return CallSetup(
            self.python,
            self.directory,
            self.arrays,
            arguments=tuple(kernel.arguments.values()),
            result=kernel.dtype,
            trial=tuple(trial),
            may_use_gpu=may_use_gpu,
            trial_shapes=_trial_shapes(kernel),
        )

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        setup = self._setup(kernel, backend.may_use_gpu)
        call, site, takes_gpu_arrays = open_callable(setup, dict(build.mode.env))
        has_gpu = backend.device.backend == "cuda"
        notes = [site.note] if site.note else []
        if site.gpu and not has_gpu:
            notes.append("Its results were copied to the CPU and judged there.")
        arch = backend.device.arch if site.gpu and has_gpu else ""
        placement = Placement("python", str(site), "Python callables", arch, notes=tuple(notes))
        # The judge runs where the arrays are, if there is a compiler for it.
        judge_device = None if kernel.rows else host_device()
        if judge_device and takes_gpu_arrays and has_gpu:
            judge_device = backend.device
        warnings = self._unheeded(kernel, build)
        runner = PythonRunner(kernel, call, judge_device, warnings)
        return Built(runner, placement, owns_process=bool(build.mode.env))

    def _unheeded(self, kernel: Kernel, build: Build) -> tuple[str, ...]:
        """A warning if the mode's name promises a difference that cannot reach a callable."""
        mode = build.mode
        ignored = [*mode.flags, *(f"-D{define}" for define in mode.defines)]
        others = [other.source for other in kernel.builds if other is not build]
        if not ignored or mode.env or (others and self not in others):
            return ()
        return (
            f'Mode "{mode.name}" changed nothing: {" ".join(ignored)} cannot reach a Python '
            f"callable, so {self.python} ran as it stands. Give the mode an `env`, or a callable "
            "of its own.",
        )
