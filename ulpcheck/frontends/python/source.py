"""The front end of a Python callable that takes arrays and returns one."""

import ast
import dataclasses
import importlib.util
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ulpcheck.backends.choose import Backend, host_device, open_backend
from ulpcheck.backends.runner import TILE
from ulpcheck.config import values
from ulpcheck.errors import UsageError
from ulpcheck.frontends.compiled import device_placement
from ulpcheck.frontends.protocol import Built, FrontEnd, Placement
from ulpcheck.frontends.python.arrays import LIBRARIES
from ulpcheck.frontends.python.call import CallSetup, FunctionObject, Shapes, Site
from ulpcheck.frontends.python.named import PYTHON_KEY, module_file, python_hash
from ulpcheck.frontends.python.numba_compiling import is_dispatcher
from ulpcheck.frontends.python.numba_kernel import NumbaKernel
from ulpcheck.frontends.python.opening import FOR_TRITON, import_python
from ulpcheck.frontends.python.runner import PythonRunner, on_its_thread, open_callable
from ulpcheck.frontends.python.triton_launches import TritonSettings
from ulpcheck.model.flags import math_switches, parse_flags
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.rows import OUT
from ulpcheck.model.source import Mode, Source
from ulpcheck.reference.stale_modules import contents

_TRIAL_ROWS = 2
_FUSION = "fmad"


def _trial_shapes(kernel: Kernel) -> tuple[Shapes, ...]:
    """For each trial call, the shape of each argument and then the result's."""
    names, rows = (*kernel.arguments, OUT), kernel.rows
    if not rows:
        return (((TILE,),) * len(names),)
    return tuple(tuple(rows.dimensions(n, _TRIAL_ROWS, cols) for n in names) for cols in rows.cols)


def _fusion(mode: Mode) -> bool | None:
    """Whether the mode turns fusion on or off. None if it does neither."""
    is_set = any(flag.name == _FUSION for flag in parse_flags(mode.flags))
    return math_switches(mode.flags)[_FUSION] if is_set else None


def _is_plain_function(python: str, directory: Path) -> bool:
    """Whether its file defines it with no decorator, which can be seen without importing that."""
    file, name = module_file(python), python.rpartition(":")[2].strip()
    paths = (folder / file for folder in (directory, Path()) if file)
    try:
        tree = ast.parse(next(filter(None, map(contents, paths)), b""))
    except (SyntaxError, ValueError):
        return False
    functions = (node for node in tree.body if isinstance(node, ast.FunctionDef))
    is_plain = any(node.name == name and not node.decorator_list for node in functions)
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return is_plain and not any(n.id == name and isinstance(n.ctx, ast.Store) for n in names)


def _placement(site: Site, mode: Mode, backend: Backend) -> Placement:
    has_gpu, triton = backend.device.backend == "cuda", site.triton
    notes = [site.note] if site.note else []
    if triton and triton.emulated:
        notes.append(f"Any arithmetic outside its Triton kernels is that of {site}.")
    elif site.gpu and not has_gpu:
        notes.append("Its results were copied to the CPU and judged there.")
    if triton and triton.chosen:
        notes.append(f"Mode {mode.name} runs {' and '.join(triton.chosen)}.")
    if triton and triton.emulated:
        emulator = open_backend("emulator", backend.device.arch)
        own = device_placement(emulator, triton.version)
        return dataclasses.replace(own, notes=(*own.notes, *notes))
    arch = backend.device.arch if site.gpu and has_gpu else ""
    return Placement("python", str(site), "Python callables", arch, notes=tuple(notes))


@dataclass(frozen=True, kw_only=True)
class PythonCallable(FrontEnd):
    TITLE = "a Python callable"
    KEYS: ClassVar[Mapping[str, Key]] = {
        "python": PYTHON_KEY,
        "arrays": Key(
            values.choice(*LIBRARIES, FOR_TRITON),
            "LIBRARY",
            "What it takes: numpy, torch, triton, cupy or jax.",
        ),
    }
    CHOSEN_BY = "python"
    takes_env = True
    takes_rows = True

    python: FunctionObject | str  # The text is MODULE:NAME or FILE.py:NAME.
    arrays: str = ""  # Empty to detect the library.

    @classmethod
    def narrowed(cls, code: object, directory: Path) -> type[Source]:
        assert isinstance(code, FunctionObject | str)
        if isinstance(code, str) and (
            not importlib.util.find_spec("numba") or _is_plain_function(code, directory)
        ):
            return cls
        try:
            found = on_its_thread(import_python, code, directory).function
        except UsageError:  # Building reports it.
            return cls
        return NumbaKernel if is_dispatcher(found) else cls

    def fingerprint(self) -> str:
        return python_hash(self)

    def _setup(self, kernel: Kernel, mode: Mode, backend: Backend) -> CallSetup:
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
            may_use_gpu=backend.may_use_gpu,
            trial_shapes=_trial_shapes(kernel),
            triton=TritonSettings(
                backend.device.arch, _fusion(mode), max(mode.tuning - 1, 0), bool(kernel.rows)
            ),
        )

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        setup = self._setup(kernel, build.mode, backend)
        call, site, takes_gpu_arrays = open_callable(setup, dict(build.mode.env))
        # The judge runs where the arrays are, if there is a compiler for it.
        judge_device = None if kernel.rows else host_device()
        if judge_device and takes_gpu_arrays and backend.device.backend == "cuda":
            judge_device = backend.device
        warnings = self._unheeded(kernel, build, site)
        runner = PythonRunner(kernel, call, judge_device, warnings)
        return Built(
            runner,
            _placement(site, build.mode, backend),
            owns_process=bool(build.mode.env),
            tunings=site.triton.configs if site.triton else 1,
        )

    def _unheeded(self, kernel: Kernel, build: Build, site: Site) -> tuple[str, ...]:
        """A warning if the mode's name promises a difference that cannot reach a callable."""
        mode = build.mode
        ignored = [*mode.flags, *(f"-D{define}" for define in mode.defines)]
        others = [other.source for other in kernel.builds if other is not build]
        if site.triton and _fusion(mode) is not None:
            return ()
        if not ignored or mode.env or (others and self not in others):
            return ()
        return (
            f'Mode "{mode.name}" changed nothing: {" ".join(ignored)} cannot reach a Python '
            f"callable, so {self.python} ran as it stands. Give the mode an `env`, or a callable "
            "of its own.",
        )
