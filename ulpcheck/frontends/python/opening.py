"""Imports a user's callable, and finds by trial which arrays it takes and what runs it."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ulpcheck.backends.choose import MEASURED_ARCH
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.frontends.python import numba_compiling, triton_launches
from ulpcheck.frontends.python.arrays import (
    LIBRARIES,
    Library,
    is_on_cpu,
)
from ulpcheck.frontends.python.call import (
    Caller,
    CallSetup,
    FunctionObject,
    Raised,
    Site,
    reason_for,
)
from ulpcheck.frontends.python.guess import likely_libraries, loaded_libraries, mentions
from ulpcheck.frontends.python.triton_launches import TritonLaunches, TritonSettings
from ulpcheck.model.kernel import ARGUMENTS
from ulpcheck.reference.importing import Imported, import_callable

FOR_TRITON = "triton"  # As `arrays`: Torch's tensors, which pass for a GPU's where there is none.


def _places(library: Library, setup: CallSetup) -> list[str | None]:
    """Where to try it, in order: a GPU's name, and None for the CPU."""
    try:
        importlib.import_module(library.module)
        gpu = library.gpu() if setup.may_use_gpu else None
    except Exception as error:  # A broken installation fails in many ways.
        raise BackendError(
            f"{setup.python} takes {library.title} arrays, but {library.title} cannot be "
            f"loaded ({reason_for(error, None)}). Install it, or name another with --arrays."
        ) from error
    if not (gpu or library.has_cpu):
        raise BackendError(
            f"{setup.python} takes {library.title} arrays, which need a GPU. Run it where "
            "there is one, without --backend emulator."
        )
    places: list[str | None] = [gpu] if gpu else []
    if library.has_cpu:
        places.append(None)
    return places


def _libraries(setup: CallSetup, function: object) -> Iterator[Library]:
    """The libraries whose arrays to try, in order."""
    if setup.arrays:
        yield LIBRARIES["torch" if setup.arrays == FOR_TRITON else setup.arrays]
        return
    likely = likely_libraries(function)
    yield from (LIBRARIES[name] for name in likely)
    # Looked up only now, since a failed call may itself have imported its library.
    yield from (LIBRARIES[name] for name in loaded_libraries() if name not in likely)


def import_python(
    python: FunctionObject | str, directory: Path, arch: str = MEASURED_ARCH
) -> Imported:
    """Import what `python` names, even if its module asks Triton or Numba for a GPU."""
    if isinstance(python, FunctionObject):
        return Imported(python.function)
    try:
        return import_callable(python, directory)
    except UsageError:
        if not (_may_pretend() or numba_compiling.is_imported()):
            raise
    with contextlib.ExitStack() as stack:
        if _may_pretend():
            stack.enter_context(TritonLaunches(TritonSettings(arch), pretends=True).steering())
        if numba_compiling.is_imported():  # A signature in @cuda.jit is compiled at once.
            stack.enter_context(numba_compiling.without_gpu(arch))
        return import_callable(python, directory)


def _may_pretend() -> bool:
    return triton_launches.is_imported() and "torch" in sys.modules


def _try_out(caller: Caller) -> Site:
    """Make the trial calls, and return what ran them."""
    setup, ran_on, version = caller.setup, caller.gpu, ""
    for *shapes, result_shape in setup.trial_shapes:
        unsigned = (dtype.unsigned for dtype in setup.arguments)
        args = [np.full(*each) for each in zip(shapes, setup.trial, unsigned, strict=True)]
        with caller.result(args, result_shape) as (owner, integers):
            # A callable may move its arguments to another library, or to the GPU.
            ran_on, version = caller.gpu if is_on_cpu(integers) else owner.gpu(), owner.version
        if not caller.launches.has_launched:
            break
    if not isinstance(setup.python, FunctionObject):
        import_callable(setup.python, setup.directory)  # To check the modules that a call imported.
    return Site(version, ran_on, triton=caller.launches.after_trials())


def _open_on(
    setup: CallSetup, imported: Imported, library: Library, gpu: str | None
) -> tuple[Caller, Site]:
    """Try the callable on one kind of array. One that needs a GPU for Triton gets the emulator."""
    pretends = setup.arrays == FOR_TRITON and not gpu
    if pretends and not triton_launches.load():
        raise BackendError("Triton is not installed. Install ulpcheck's extra `compilers`.")
    caller = Caller(setup, imported, library, gpu, TritonLaunches(setup.triton, pretends))
    steered = triton_launches.is_imported()
    try:
        site = _try_out(caller)
        if steered == triton_launches.is_imported():
            return caller, site
    except Raised as refusal:
        if steered == triton_launches.is_imported():
            if gpu or pretends or library.module != "torch" or not _may_pretend():
                raise
            caller = replace(caller, launches=TritonLaunches(setup.triton, pretends=True))
            site = _try_out(caller)
            if not site.triton:  # It would be Torch's CPU code under the name of its GPU code.
                raise refusal
            return caller, site
    return _open_on(setup, imported, library, gpu)  # The call itself imported Triton.


def _check_launched(caller: Caller, site: Site) -> None:
    """A wrapper may fall back to Torch on the CPU, and that verdict must not pass for Triton's."""
    setup = caller.setup
    if not site.triton and setup.arrays == FOR_TRITON:
        raise UsageError(f"{setup.python} launched no Triton kernel. Use --arrays torch.")
    if not (site.triton or site.gpu or setup.arrays) and mentions(
        caller.imported.function, "triton"
    ):
        caller.warnings.add(
            f"{setup.python} names Triton code, but a trial on the CPU launched no kernel, so this "
            "may be the verdict of a fallback. With --arrays triton, its tensors pass for a GPU's."
        )


def open_caller(setup: CallSetup) -> tuple[Caller, Site]:
    """Import the callable, and find by trial which arrays it takes."""
    imported = import_python(setup.python, setup.directory, setup.triton.arch)
    if triton_launches.is_kernel(imported.function):
        raise UsageError(
            f"{setup.python} is a Triton kernel, and only a launch says what its arguments and "
            "grid are. Name a function that takes tensors, launches it, and returns the result."
        )
    failures: list[UsageError | BackendError] = []
    for library in _libraries(setup, imported.function):
        try:
            places = _places(library, setup)
        except BackendError as error:
            failures.append(error)
            continue
        note = ""
        for gpu in places:
            try:
                caller, site = _open_on(setup, imported, library, gpu)
                _check_launched(caller, site)
                return caller, replace(site, note=note)
            except Raised as error:
                failures.append(error)
                note = f"It ran on the CPU because {error}"
    if isinstance(failures[0], BackendError):
        if mentions(imported.function, "numba.cuda") or mentions(imported.function, "numba_cuda"):
            raise BackendError(
                f"{failures[0]}\nWith no GPU, name a @cuda.jit kernel or device function itself, "
                "and not a ufunc or a function that launches one."
            )
        raise failures[0]
    takes = ", ".join(ARGUMENTS[: len(setup.arguments)])
    raise UsageError(
        f"{failures[0]}\nIt must take an array for {takes} and return an array. "
        "If it takes another library's, name that with --arrays."
    ) from failures[0].__cause__
