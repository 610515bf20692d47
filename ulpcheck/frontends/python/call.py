"""Calls a user's function on arrays of bits, and checks what it returns."""

import contextlib
import importlib
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ulpcheck.backends.choose import MEASURED_ARCH
from ulpcheck.backends.device import DeviceArray
from ulpcheck.errors import BackendError, UlpcheckError, UsageError
from ulpcheck.floats.dtypes import Dtype, find_dtype
from ulpcheck.frontends.python import numba_compiling, triton_launches
from ulpcheck.frontends.python.arrays import (
    CPU,
    LIBRARIES,
    Library,
    is_on_cpu,
    library_of,
    settings,
    store,
)
from ulpcheck.frontends.python.guess import likely_libraries, loaded_libraries
from ulpcheck.frontends.python.triton_launches import TritonLaunches, TritonSettings, TritonUse
from ulpcheck.model.kernel import ARGUMENTS
from ulpcheck.reference.importing import Imported, import_callable

Shapes = tuple[tuple[int, ...], ...]  # Each argument's, and then the result's.

_LONGEST_REASON = 400
# Longer arrays are not watched for changes, to keep a sweep quick. Every audit has shorter ones.
_LONGEST_WATCHED = 1 << 18


@dataclass(frozen=True)
class FunctionObject:
    """A `python` that was given as the callable itself, and not by its name."""

    function: Callable[..., Any] = field(hash=False)  # It need not be hashable.

    def __str__(self) -> str:
        kind = type(self.function)
        module = getattr(self.function, "__module__", kind.__module__)
        return f"{module}:{getattr(self.function, '__name__', kind.__name__)}"


@dataclass(frozen=True)
class CallSetup:
    """All that is needed to find a callable and to call it, in this process or in another."""

    python: FunctionObject | str
    directory: Path
    arrays: str  # Empty to detect the library.
    arguments: tuple[Dtype, ...]
    result: Dtype
    trial: tuple[int, ...]  # The bits of one input in its range.
    may_use_gpu: bool
    trial_shapes: tuple[Shapes, ...]  # For each trial call. Only Triton needs more than the first.
    triton: TritonSettings


@dataclass(frozen=True)
class Site:
    """What runs a callable."""

    library: str  # With its version.
    gpu: str | None
    note: str = ""
    triton: TritonUse | None = None

    def __str__(self) -> str:
        return f"{self.library} arrays on {self.gpu or CPU}"


class _Raised(UsageError):
    """The callable raised an error, so it may take another library's arrays."""


@dataclass(frozen=True)
class Caller:
    """A callable, and the kind of array that it is given."""

    setup: CallSetup
    imported: Imported
    library: Library
    gpu: str | None
    launches: TritonLaunches
    warnings: set[str] = field(default_factory=set)  # On outputs that are not judged.

    def __call__(self, args: Sequence[DeviceArray], out: DeviceArray) -> frozenset[str]:
        """Fill `out`, and return the warnings so far. The callable may change `args` themselves."""
        with self.result(args, out.shape) as (_, integers):
            store(integers, out)
        return frozenset(self.warnings | self.launches.warnings)

    @contextlib.contextmanager
    def result(
        self, args: Sequence[DeviceArray], shape: tuple[int, ...]
    ) -> Iterator[tuple[Library, DeviceArray]]:
        setup, library = self.setup, self.library
        try:
            with settings(library, (*setup.arguments, setup.result)):
                pairs = zip(args, setup.arguments, strict=True)
                arrays = [library.wrap(bits, dtype, bool(self.gpu)) for bits, dtype in pairs]
                # JAX's arrays cannot be changed.
                watched = args[0].size <= _LONGEST_WATCHED and library.module != "jax"
                before = [bits.copy() for bits in args] if watched else []
                with self.launches.steering():
                    result = self._first(self.imported(*arrays))
                owner = _check(setup, result, args[0].shape, shape)
                # A GPU reports a fault only when it is waited for.
                integers = owner.unwrap(result).reshape(shape)
                for name, bits, array in zip(ARGUMENTS, before, arrays, strict=False):
                    self._watch(name, bits, array, integers)
                yield owner, integers
        except UlpcheckError:
            raise
        except (Exception, SystemExit) as error:  # The user's code can raise anything.
            given = f"{library.title} arrays on {self.gpu or CPU}"
            reason = _reason(error, self.imported.function)
            raise _Raised(f"{setup.python}, given {given}, raised {reason}") from error

    def _first(self, returned: Any) -> Any:
        """The result to judge. Of several, it is the first."""
        if not (isinstance(returned, tuple | list) and returned and library_of(returned[0])):
            return returned
        if len(returned) > 1:
            self.warnings.add(
                f"{self.setup.python} returns {len(returned)} results, and those after the "
                "first were not judged. Declare a kernel for each, with a callable that returns it."
            )
        return returned[0]

    def _watch(self, name: str, before: DeviceArray, array: Any, result: DeviceArray) -> None:
        """Warn if the call has left in an argument anything but its old values or the result."""
        if tuple(array.shape) == before.shape:
            after = _like(before, self.library.unwrap(array))
            if (after == before).all():
                return
            same_width = before.itemsize * 8 == self.setup.result.bits
            same_shape = tuple(result.shape) == before.shape
            if same_width and same_shape and (after == _like(before, result)).all():
                return
        self.warnings.add(
            f"{self.setup.python} also writes to its argument {name}, which was not judged. "
            "If that is an output, declare a kernel for it, with a callable that returns it."
        )


def _like(bits: DeviceArray, integers: DeviceArray) -> DeviceArray:
    """Unwrapped `integers`, copied to an array of the same kind as `bits`."""
    copy = bits.copy()
    store(integers, copy)
    return copy


def _reason(error: BaseException, function: object) -> str:
    """The error on one line, with the line of the function's own file that raised it."""
    text = " ".join(str(error).split())
    if len(text) > _LONGEST_REASON:
        text = text[:_LONGEST_REASON] + "..."
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    raised = f"{type(error).__name__}{place}"
    return f"{raised}: {text}" if text else raised


def _check(
    setup: CallSetup, result: Any, given: tuple[int, ...], shape: tuple[int, ...]
) -> Library:
    """The library whose array the result is. A wrong shape or dtype is refused."""
    name, wanted = setup.python, setup.result
    library = library_of(result)
    if library is None:
        what = "None" if result is None else f"a {type(result).__name__}"
        raise UsageError(f"{name} returned {what}. It must return its one result as an array.")
    has_rows = len(given) > 1
    # One result for each row may keep its last axis.
    if has_rows and tuple(result.shape) not in (shape, (*shape, 1)):
        raise UsageError(
            f"{name} returned the shape {tuple(result.shape)} for rows of the shape {given}, where "
            f"{shape} is due. Check the reference, and `shape`."
        )
    if not has_rows and tuple(result.shape) != shape:
        raise UsageError(
            f"{name} returned the shape {tuple(result.shape)} for arguments of the shape "
            f"{given}. It must give one result for each element."
        )
    spelling = str(result.dtype).removeprefix("torch.")
    if spelling != wanted.numpy_name:
        fix = "Cast it in the callable"
        if (found := find_dtype(spelling)) and found.is_float:
            own = (f"{n}={d.name}" for n, d in zip(ARGUMENTS, setup.arguments, strict=False))
            fix += f", or audit it as it is with --dtype {','.join([found.name, *own])}"
        raise UsageError(f"{name} returned {spelling}, not {wanted.numpy_name}. {fix}.")
    return library


def _places(library: Library, setup: CallSetup) -> list[str | None]:
    """Where to try it, in order: a GPU's name, and None for the CPU."""
    try:
        importlib.import_module(library.module)
        gpu = library.gpu() if setup.may_use_gpu else None
    except Exception as error:  # A broken installation fails in many ways.
        raise BackendError(
            f"{setup.python} takes {library.title} arrays, but {library.title} cannot be "
            f"loaded ({_reason(error, None)}). Install it, or name another library with --arrays."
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
        yield LIBRARIES[setup.arrays]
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
    caller = Caller(setup, imported, library, gpu, TritonLaunches(setup.triton))
    steered = triton_launches.is_imported()
    try:
        site = _try_out(caller)
        if steered == triton_launches.is_imported():
            return caller, site
    except _Raised as refusal:
        if steered == triton_launches.is_imported():
            if gpu or library.module != "torch" or not _may_pretend():
                raise
            caller = replace(caller, launches=TritonLaunches(setup.triton, pretends=True))
            site = _try_out(caller)
            if not site.triton:  # It would be Torch's CPU code under the name of its GPU code.
                raise refusal
            return caller, site
    return _open_on(setup, imported, library, gpu)  # The call itself imported Triton.


def open_caller(setup: CallSetup) -> tuple[Caller, Site]:
    """Import the callable, and find by trial which arrays it takes."""
    imported = import_python(setup.python, setup.directory, setup.triton.arch)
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
                return caller, replace(site, note=note)
            except _Raised as error:
                failures.append(error)
                note = f"It ran on the CPU because {error}"
    if isinstance(failures[0], BackendError):
        raise failures[0]
    takes = ", ".join(ARGUMENTS[: len(setup.arguments)])
    raise UsageError(
        f"{failures[0]}\nIt must take an array for {takes} and return an array. "
        "If it takes another library's, name that with --arrays."
    ) from failures[0].__cause__
