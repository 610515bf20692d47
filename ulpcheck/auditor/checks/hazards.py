"""What the emulator noticed while it ran a compiled kernel: races, and other unsteady bits."""

from ulpcheck.backends.device import Function
from ulpcheck.backends.runner import Runner
from ulpcheck.frontends.compiled import CompiledRunner
from ulpcheck.frontends.compiled_rows import CompiledRowRunner
from ulpcheck.frontends.python.noticed import Noticed
from ulpcheck.frontends.python.runner import PythonRunner

_UNDEFINED = "Its behaviour on a GPU is undefined, so it fails whatever its results were here."


def _findings(runner: Runner) -> Function | Noticed | None:
    if isinstance(runner, PythonRunner):
        return runner.noticed
    return runner.function if isinstance(runner, CompiledRunner | CompiledRowRunner) else None


def undefined_behaviour(runner: Runner) -> tuple[str, ...]:
    """A sentence that fails the audit, if a launch showed any. The warnings say what and where."""
    found = _findings(runner)
    return (_UNDEFINED,) if found and found.faults else ()


def is_unsteady(runner: Runner) -> bool:
    """Whether a launch showed that the kernel's bits may change from run to run."""
    found = _findings(runner)
    return bool(found and (found.faults or found.unsteady))
