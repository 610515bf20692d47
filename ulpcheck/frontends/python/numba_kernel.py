"""The front end of a Numba kernel or device function, which is compiled and never called."""

import dataclasses
import dis
import importlib
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

from ulpcheck.backends.choose import Backend
from ulpcheck.errors import UlpcheckError, UsageError, counted, within
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.frontends.compiled import as_built
from ulpcheck.frontends.protocol import Built
from ulpcheck.frontends.python import numba_compiling
from ulpcheck.frontends.python.call import FunctionObject
from ulpcheck.frontends.python.named import PYTHON_KEY, python_hash
from ulpcheck.frontends.python.opening import import_python
from ulpcheck.frontends.python.runner import on_its_thread
from ulpcheck.frontends.whole_kernel import WholeKernel
from ulpcheck.model.flags import FAST_MATH, parse_flags
from ulpcheck.model.kernel import ARGUMENTS, BUILT_IN_MODES, Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location
from ulpcheck.model.rows import OUT, PER_ROW, SHARED
from ulpcheck.toolchain.includes import shown
from ulpcheck.toolchain.link import assembled
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.prebuilt import finished_module
from ulpcheck.toolchain.ptx_validity import read_ptx

_ENTRY = "numba_kernel"  # Numba's own name holds a count of all that the process has compiled.
_TYPES = {"f16": "float16", "f32": "float32", "f64": "float64", "i8": "int8", "i32": "int32"}
_ARRAY = re.compile(r"([xyzw]|out)(=[xyzw0])?")
_COUNT = re.compile(r"[+-]?\d+|.*\b(n|rows|cols)\b.*")
_CAST = re.compile(r"(f16|f32|f64|i8|i32)\((.*)\)")
_COUNT_NAMES = ("n", "size", "count", "length", "numel", "n_elements", "num_elements")
# What to do about an error of Numba's, by words in it.
_ADVICE = {
    r"cannot index array\(\w+, 1d": (
        "An elementwise kernel gets flat arrays. For [rows, cols], give `cols`, with the `grid` "
        "and `block` of its launch."
    ),
    r"setitem\(array\(\w+, 1d, C\), int64, \w*Tuple": (
        "If it returns several results, name a device function that returns one of them."
    ),
}


def _is_device_function(jitted: Any) -> bool:
    """Whether it is declared as one, or returns a value, which a kernel cannot."""
    steps = list(dis.get_instructions(jitted.py_func))
    returned = [a for a, b in pairwise(steps) if b.opname == "RETURN_VALUE"]
    returns = any((each.opname, each.argval) != ("LOAD_CONST", None) for each in returned)
    return returns or bool(jitted.targetoptions.get("device"))


def _types() -> Any:
    return importlib.import_module("numba.cuda").types


def _scalar_type(dtype: str) -> Any:
    if dtype not in _TYPES:
        raise UsageError(f"a Numba kernel takes the dtypes {', '.join(_TYPES)}, and not {dtype}.")
    return getattr(_types(), _TYPES[dtype])


def _dtype(kernel: Kernel, name: str) -> Dtype:
    if name != OUT and name not in kernel.arguments:
        raise UsageError(f"`args` has {name}, which is none of its arguments.")
    return kernel.arguments.get(name, kernel.dtype)


def _shape(kernel: Kernel, name: str) -> tuple[str, ...]:
    """An array's sizes, as expressions."""
    rows = kernel.rows
    if not rows:
        return ("n",)
    if rows.shapes[name] in (SHARED, PER_ROW):
        return (rows.shapes[name],)
    if any(rows.width(name, cols) != cols for cols in rows.cols):
        raise UsageError("a Numba kernel's result needs the shape rows,cols or rows.")
    return ("rows", "cols")


def _type_of(word: str, kernel: Kernel) -> Any:
    """The type that Numba gives a launch's argument. Python's numbers have 64 bits."""
    if array := _ARRAY.fullmatch(word):
        element = _scalar_type(_dtype(kernel, array[1]).name)
        return _types().Array(element, len(_shape(kernel, array[1])), "C")
    if cast := _CAST.fullmatch(word):
        return _scalar_type(cast[1])
    return _types().int64 if _COUNT.fullmatch(word) else _types().float64


def _parameter_words(word: str, kind: Any, kernel: Kernel) -> list[str]:
    """The words for the parameters that Numba makes of one argument."""
    array = _ARRAY.fullmatch(word)
    if not array:
        cast = _CAST.fullmatch(word)
        value = cast[2] if cast else word
        # PTX may not show that a parameter is a float, and then 2 would pass an integer's bits.
        is_float = str(kind).startswith("float")
        return [f"{value}.0" if is_float and value.lstrip("+-").isdigit() else value]
    shape, size = _shape(kernel, array[1]), str(_dtype(kernel, array[1]).bits // 8)
    count = "*".join(shape)
    shape = shape if kind.ndim == len(shape) else (count,)
    strides = ["*".join([size, *shape[axis + 1 :]]) for axis in range(len(shape))]
    return ["null", "null", count, size, word, *shape, *strides]  # First its owner and its parent.


def _fits(declared: Any, given: Any) -> bool:
    """Whether a declared type takes an argument. Numbers are converted, and rows may be flat."""
    if not hasattr(given, "ndim"):
        return not hasattr(declared, "ndim")
    return getattr(declared, "ndim", 0) in (1, given.ndim) and declared.dtype == given.dtype


def _element_type(word: str, kernel: Kernel) -> Any:
    """The type of what a device function is called with. None for a number."""
    return _scalar_type(_dtype(kernel, word).name) if word in ARGUMENTS else None


def _takes(declared: Any, given: Any) -> bool:
    """Whether a device function's declared type takes an argument without converting it."""
    return given is None or bool(declared == given)


def _fitting(jitted: Any, types: Sequence[Any], fits: Callable[[Any, Any], bool]) -> Sequence[Any]:
    """The first declared signature that fits these types, or they themselves if there is none."""
    declared = numba_compiling.declared_signatures(jitted)
    fitting = [own for own in declared if all(map(fits, own, types))]
    if declared and not fitting:
        listed = " or ".join(f"({', '.join(map(str, own))})" for own in declared)
        raise UsageError(f"its signature is {listed}. Set `dtype` and `args` to match.")
    return fitting[0] if fitting else types


@dataclass(frozen=True, kw_only=True)
class NumbaKernel(WholeKernel):
    TITLE = "a Numba kernel"
    KEYS: ClassVar[Mapping[str, Key]] = {
        "python": PYTHON_KEY,
        **{name: key for name, key in WholeKernel.KEYS.items() if name != "entry"},
    }
    CHOSEN_BY = "python"

    python: FunctionObject | str

    @classmethod
    def default_modes(cls, cases: Sequence[str]) -> Sequence[str]:
        return cases or list(BUILT_IN_MODES)

    @property
    def _jitted(self) -> Any:
        return on_its_thread(import_python, self.python, self.directory).function

    def fingerprint(self) -> str:
        return python_hash(self)

    def definition(self) -> Location | None:
        code = self._jitted.py_func.__code__
        return Location(shown(Path(code.co_filename), Path()), code.co_firstlineno)

    def _arguments(self, kernel: Kernel, jitted: Any) -> list[str]:
        """One word for each parameter of a kernel: `args`, or what their names or number imply."""
        names, inputs = list(inspect.signature(jitted.py_func).parameters), list(kernel.arguments)
        if self.args:
            words = [re.sub(r"\s", "", word).lower() for word in self.args]
        elif set(names) - {"n", "rows", "cols"} == {*inputs, OUT}:
            words = names
        else:
            arrays = [name for name in names if name.lower() not in _COUNT_NAMES]
            is_first = arrays[:1] and arrays[0] in (OUT, "r", "result", "output", "dst")
            words = [OUT, *inputs] if is_first else [*inputs, OUT]
            if len(arrays) == len(words) == len(names) - 1 and not kernel.rows:
                words.insert(next(at for at, n in enumerate(names) if n not in arrays), "n")
        if len(words) != len(names):
            raise UsageError(
                f"it takes ({', '.join(names)}), and would be given ({', '.join(words)}). List one "
                "word for each in `args`, such as x,out,n,0.5, or out=x if it works in place."
            )
        return words

    def _compiled(
        self, jitted: Any, kernel: Kernel, build: Build, arch: str, lines: bool
    ) -> tuple[Module, list[str]]:
        """Its PTX, and a word of `args` for each parameter of that."""
        fastmath = any(flag.name == FAST_MATH for flag in parse_flags(build.mode.flags))
        if _is_device_function(jitted):
            words = [*kernel.arguments, OUT]
            inputs = self._call_arguments(kernel, jitted)
            _fitting(jitted, [_element_type(word, kernel) for word in inputs], _takes)
            jitted = numba_compiling.as_kernel(jitted, words[:-1], inputs, fastmath, arch, lines)
        else:
            words = self._arguments(kernel, jitted)
        types = _fitting(jitted, [_type_of(word, kernel) for word in words], _fits)
        ptx = numba_compiling.compile_ptx(jitted, types, fastmath, arch, lines)
        (entry,) = read_ptx(ptx).entries
        module = finished_module(ptx.replace(entry, _ENTRY), _ENTRY, arch, lines=lines)
        pairs = zip(words, types, strict=True)
        return module, [
            part for word, kind in pairs for part in _parameter_words(word, kind, kernel)
        ]

    def _call_arguments(self, kernel: Kernel, jitted: Any) -> list[str]:
        """What a device function is called with: `args`, or else each argument."""
        words = [word.strip().lower() for word in self.args] or list(kernel.arguments)
        if kernel.rows:
            raise UsageError("a device function cannot be a row kernel. Name a kernel.")
        try:
            inspect.signature(jitted.py_func).bind(*words)
            return [word if word in ARGUMENTS else repr(float(word)) for word in words]
        except (TypeError, ValueError):
            count = counted(jitted.py_func.__code__.co_argcount, "argument")
            raise UsageError(
                f"it takes {count}, and would be given ({', '.join(words)}). List them in `args`, "
                "each as x, y, z, w or a number."
            ) from None

    def _translated(
        self, kernel: Kernel, build: Build, arch: str, lines: bool
    ) -> tuple[Module, list[str]]:
        with within(f'Kernel "{kernel.name}"'):
            try:
                # Numba replaces sys.stdout as it compiles. On any other thread it could put back
                # the wrong one, and the JSON would go to standard error.
                return on_its_thread(self._compiled, self._jitted, kernel, build, arch, lines)
            except UlpcheckError:
                raise
            except Exception as error:  # Numba's errors have no common base.
                log = re.sub(r"\x1b\[[\d;]*m", "", str(error)).strip()
                advice = (f"\n{text}" for sign, text in _ADVICE.items() if re.search(sign, log))
                raise UsageError(f"Numba cannot compile it:\n{log}{''.join(advice)}") from error

    def compile(self, kernel: Kernel, build: Build, arch: str, *, lines: bool = False) -> Module:
        if lines:
            try:
                return self._translated(kernel, build, arch, lines=True)[0]
            except UsageError:
                pass  # Numba cannot link its C++ for half precision to code that has lines.
        return self._translated(kernel, build, arch, lines=False)[0]

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        device, mode = backend.device, build.mode
        module, words = self._translated(kernel, build, device.arch, lines=False)
        ignored = [own for own in parse_flags(mode.flags) if own.name != FAST_MATH]
        notes = []
        if ignored or mode.defines:
            notes.append(f'Of mode "{mode.name}", only --use_fast_math can reach a Numba kernel.')
        launched = dataclasses.replace(self, args=tuple(words))
        module = assembled(module) if device.backend == "cuda" else module
        try:
            runner = launched.runner(kernel, module, device, notes, declared=self)
        except UsageError as error:  # It counts the parameters of the PTX, seven for each array.
            if _is_device_function(jitted := self._jitted):
                raise
            names = ", ".join(inspect.signature(jitted.py_func).parameters)
            given = ", ".join(self._arguments(kernel, jitted))
            raise UsageError(
                f"{error}\nIt takes ({names}), and was given ({given}). `args` sets that."
            ) from error
        built = as_built(runner, backend, *launched.launch_keys)
        compiler = f"numba-cuda {importlib.import_module('numba_cuda').__version__}"
        placement = dataclasses.replace(built.placement, compiler=compiler)
        return dataclasses.replace(built, placement=placement)
