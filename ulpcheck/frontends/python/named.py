"""The key `python`, which names a callable or a Numba kernel."""

from pathlib import Path

from ulpcheck.config import values
from ulpcheck.frontends.fingerprint import source_hash
from ulpcheck.frontends.python.call import FunctionObject
from ulpcheck.model.key import Key
from ulpcheck.model.source import Source


def _callable(value: object) -> FunctionObject | str:
    return FunctionObject(value) if callable(value) else values.text(value)


PYTHON_KEY = Key(
    _callable, "MODULE:CALLABLE", "Torch, Triton, CuPy, Numba, JAX, NumPy.", by_case=True
)


def module_file(python: object) -> Path | None:
    """The file that `python` names, relative to the config, if its module is not installed."""
    module = str(python).rpartition(":")[0].strip()
    if not module:
        return None
    return Path(module if module.endswith(".py") else f"{module.replace('.', '/')}.py")


def python_hash(source: Source) -> str:
    file = module_file(source.given("python"))
    return source_hash(source, source.directory / file) if file else source_hash(source)
