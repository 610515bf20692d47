"""Calls a user's function on arrays of bits, and checks what it returns."""

import contextlib
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ulpcheck.backends.device import DeviceArray
from ulpcheck.errors import UlpcheckError, UsageError
from ulpcheck.floats.dtypes import Dtype, find_dtype
from ulpcheck.frontends.python.arrays import (
    CPU,
    Library,
    library_of,
    settings,
    store,
)
from ulpcheck.frontends.python.noticed import Noticed
from ulpcheck.frontends.python.triton_launches import (
    TritonLaunches,
    TritonSettings,
    TritonUse,
    compile_log,
)
from ulpcheck.model.kernel import ARGUMENTS
from ulpcheck.reference.importing import Imported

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


class Raised(UsageError):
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

    def __call__(self, args: Sequence[DeviceArray], out: DeviceArray) -> Noticed:
        """Fill `out`, and return what has been noticed so far. The callable may change `args`."""
        with self.result(args, out.shape) as (_, integers):
            store(integers, out)
        return Noticed(frozenset(self.warnings)) | self.launches.noticed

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
            if log := compile_log(error):
                raise UsageError(
                    f"Triton cannot compile a kernel of {setup.python}, {log}"
                ) from error
            given = f"{library.title} arrays on {self.gpu or CPU}"
            reason = reason_for(error, self.imported.function)
            raise Raised(f"{setup.python}, given {given}, raised {reason}") from error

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


def reason_for(error: BaseException, function: object) -> str:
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
