"""Guesses from a callable's code which library's arrays it takes.

A trial call cannot tell: `x / 3` takes any library's array, and each has its own arithmetic.
"""

import functools
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType

from ulpcheck.frontends.python.arrays import LIBRARIES

# The arrays that code from each package takes. Of several, the earliest is tried first: a Torch
# function may use NumPy's constants, but a NumPy function has no use for Torch.
_TAKES = {
    "torch": "torch",
    "jax": "jax",
    "jaxlib": "jax",
    "cupy": "cupy",
    "cupyx": "cupy",
    "triton": "torch",
    "numba.cuda": "cupy",
    "numba_cuda": "cupy",
    "numpy": "numpy",
    "scipy": "numpy",
    "numba": "numpy",
}
_DEPTH = 4


def _is_in(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _modules(value: object, depth: int = _DEPTH) -> Iterator[str]:
    """The modules that `value` comes from, and those that its code mentions."""
    if isinstance(value, ModuleType):
        yield value.__name__
        return
    own = [base.__module__ for base in type(value).__mro__]
    if callable(value):
        own.append(str(getattr(value, "__module__", "")))
    yield from own
    if not depth or any(_is_in(module, package) for module in own for package in _TAKES):
        return
    parts: list[object] = []
    if isinstance(value, FunctionType):
        names = set(_names(value.__code__))
        yield from names & _TAKES.keys() - value.__globals__.keys()  # Imported inside it.
        parts += [value.__globals__[name] for name in names & value.__globals__.keys()]
        parts += value.__annotations__.values()
        parts += inspect.getclosurevars(value).nonlocals.values()
    elif isinstance(value, functools.partial):
        parts.append(value.func)
    elif isinstance(value, MethodType):
        parts += [value.__func__, value.__self__]
    elif callable(value):
        parts.append(type(value).__call__)
    for part in parts:
        yield from _modules(part, depth - 1)


def _taken(modules: set[str]) -> list[str]:
    return [_TAKES[package] for package in _TAKES if any(_is_in(m, package) for m in modules)]


def likely_libraries(function: object) -> list[str]:
    """Names in LIBRARIES, the likeliest first."""
    mentioned = _taken(set(_modules(function)))
    # Plain arithmetic suits any array, so the imports of its file decide.
    neighbours = getattr(function, "__globals__", {}).values()
    imported = _taken({each.__name__ for each in neighbours if isinstance(each, ModuleType)})
    return list(dict.fromkeys([*(mentioned or imported), "numpy"]))


def mentions(function: object, package: str) -> bool:
    """Whether its code, or code that it calls, names something from the package."""
    return any(_is_in(module, package) for module in _modules(function))


def loaded_libraries() -> list[str]:
    return [name for name in LIBRARIES if name in sys.modules]
