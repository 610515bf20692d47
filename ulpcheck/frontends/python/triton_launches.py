"""Steers the Triton kernels that a callable launches: where they run, fusion, and autotuning."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ulpcheck.frontends.python.noticed import Noticed
from ulpcheck.frontends.python.patching import replaced
from ulpcheck.frontends.python.torch_modes import cpu_as_cuda, marking_empty_tensors
from ulpcheck.frontends.python.triton_emulator import TritonEmulator, is_in_host_memory, tensor_of

_INTERPRETER = (
    "TRITON_INTERPRET is set, so Triton's interpreter computes with NumPy, and this says nothing "
    "about the compiled kernels. Unset it."
)
_NO_LAUNCH = (
    "Some calls launched no Triton kernel, so their results are those of a fallback. Audit a "
    "wrapper that launches it for tensors of every size."
)


@dataclass(frozen=True)
class TritonSettings:
    arch: str  # What the emulator compiles for.
    fusion: bool | None = None  # None leaves it to the callable and to Triton.
    config: int = 0  # The index of the config that each autotuned kernel takes.
    has_rows: bool = False  # Then the emulator looks for races in every launch.


@dataclass(frozen=True)
class TritonUse:
    """What trial calls showed of a callable that launches Triton kernels."""

    version: str
    emulated: bool
    configs: int  # The most that one of its kernels has.
    chosen: tuple[str, ...]  # Each autotuned kernel, with the config that it took.


def is_imported() -> bool:
    return "triton" in sys.modules


def load() -> bool:
    """Import Triton, and return whether it is installed."""
    with contextlib.suppress(ImportError):
        importlib.import_module("triton")
    return is_imported()


def is_kernel(value: object) -> bool:
    """Whether this is what @triton.jit or @triton.autotune makes of a function."""
    return isinstance(value, getattr(sys.modules.get("triton.runtime"), "KernelInterface", ()))


def compile_log(error: BaseException) -> str | None:
    """The code and the cause, if Triton's compiler raised this error. Else None."""
    kind = getattr(sys.modules.get("triton.compiler.errors"), "CompilationError", ())
    if not isinstance(error, kind):
        return None
    # An error in a function that the kernel calls is the cause of one at that call.
    while isinstance(error.__cause__, kind):
        error = error.__cause__
    cause = "" if getattr(error, "error_message", None) else f"\n{error.__cause__ or ''}"
    return f"{error}{cause}".rstrip()


def _tensors(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple):
            yield from _tensors(value)
        elif (tensor := tensor_of(value)) is not None:
            yield tensor


class TritonLaunches:
    """One callable's launches. Those on tensors in host memory go to the emulator."""

    def __init__(self, settings: TritonSettings, pretends: bool = False) -> None:
        self._settings = settings
        self._pretends = pretends  # The callable is told that the CPU is a GPU.
        self._emulator = TritonEmulator(settings.arch, settings.has_rows)
        self._has_launched = False
        self._configs: dict[str, int] = {}  # How many each autotuned kernel has, by its name.
        self._chosen: dict[str, str] = {}
        self._expected_configs = sys.maxsize
        self._warnings: set[str] = set()

    @property
    def has_launched(self) -> bool:
        return self._has_launched or self._emulator.launches > 0

    def after_trials(self) -> TritonUse | None:
        """What was launched so far. A later kernel with more configs than these is warned of."""
        self._expected_configs = max(self._configs.values(), default=1)
        if not self.has_launched:
            return None
        return TritonUse(
            f"Triton {sys.modules['triton'].__version__}",
            self._emulator.launches > 0,
            self._expected_configs,
            tuple(f"{name} with {config}" for name, config in self._chosen.items()),
        )

    @property
    def noticed(self) -> Noticed:
        untried = {
            f"Only {self._expected_configs} of the {count} configs of {name} were audited, since "
            "the trial calls did not launch it. Audit it through a wrapper that always does."
            for name, count in self._configs.items()
            if count > self._expected_configs
        }
        return Noticed(frozenset(self._warnings | untried)) | self._emulator.noticed

    def _run(self, run: Callable[..., Any], kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        """What `kernel[grid](...)` does. `run` is Triton's own method."""
        self._has_launched = True
        if self._settings.fusion is not None:
            kwargs["enable_fp_fusion"] = self._settings.fusion
        on_host = set(map(is_in_host_memory, _tensors((*args, *kwargs.values()))))
        with self._emulator.as_driver() if on_host == {True} else contextlib.nullcontext():
            return run(kernel, *args, **kwargs)

    def _run_tuned(self, run: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Launch an autotuned kernel in this mode's config, and not in the fastest."""
        name, every = tuner.base_fn.__name__, list(tuner.configs)
        if len(every) == 1:
            return run(tuner, *args, **kwargs)
        self._configs[name] = max(len(every), self._configs.get(name, 0))
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        with replaced(tuner, perf_model=None):  # What is quick differs between GPUs.
            allowed = list(tuner.prune_configs(kwargs))
        index = self._settings.config
        wanted = every[index % len(every)]
        first = allowed.index(wanted) if wanted in allowed else index % len(allowed)
        *candidates, last = allowed[first:] + allowed[:first]

        def launch(config: Any) -> Any:
            with replaced(tuner, configs=[config]):
                result = run(tuner, *args, **kwargs)
            if config == wanted or name not in self._chosen:
                self._chosen[name] = _described(config, every)
            return result

        # As Triton's autotuner does, pass over a config that cannot be built or launched.
        errors = importlib.import_module("triton.runtime.errors")
        assertion = importlib.import_module("triton.compiler.errors").CompileTimeAssertionFailure
        for config in candidates:
            try:
                return launch(config)
            except (errors.OutOfResources, errors.PTXASError, assertion) as error:
                self._warnings.add(
                    f"{name} cannot run with {_described(config, every)} "
                    f"({type(error).__name__}), so the next config took its place."
                )
        return launch(last)

    @contextlib.contextmanager
    def steering(self) -> Iterator[None]:
        """Steer the launches in this block. It does nothing until Triton has been imported."""
        with contextlib.ExitStack() as stack:
            if is_imported():
                runtime = importlib.import_module("triton.runtime")
                if sys.modules["triton"].knobs.runtime.interpret:
                    self._warnings.add(_INTERPRETER)
                steps = {runtime.JITFunction: self._run, runtime.Autotuner: self._run_tuned}
                for owner, step in steps.items():
                    stack.enter_context(replaced(owner, run=_method(step, owner.run)))
            if self._pretends:
                stack.enter_context(self._emulator.as_driver())
                stack.enter_context(cpu_as_cuda(self._emulator.capability))
            if self.has_launched and "torch" in sys.modules:
                stack.enter_context(marking_empty_tensors())
            before = self._emulator.launches  # On a GPU, not every launch is seen.
            yield
            if before and self._emulator.launches == before:
                self._warnings.add(_NO_LAUNCH)


def _method(step: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return step(original, *args, **kwargs)

    return method


def _described(config: Any, every: list[Any]) -> str:
    """The settings of a config in which the kernel's configs differ."""
    others = [other.all_kwargs() for other in every]
    own = config.all_kwargs().items()
    differing = [f"{k}={value}" for k, value in own if any(o.get(k) != value for o in others)]
    return ", ".join(differing) or "the same settings"
