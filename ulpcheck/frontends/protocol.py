"""What a front end does: it builds its kind of source into something that runs."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ulpcheck.backends.choose import Backend
from ulpcheck.backends.runner import Runner
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.source import Mode, Source
from ulpcheck.toolchain.nvrtc import Module


@dataclass(frozen=True)
class Placement:
    """Where a kernel runs and what compiled it. The judge runs on the runner's `judge_device`."""

    backend: str
    device: str
    kernels: str  # What a note calls kernels that run here, such as "Python callables".
    arch: str = ""
    compiler: str = ""
    notes: tuple[str, ...] = ()
    family: str = ""  # As in an Environment.


@dataclass(frozen=True)
class Model:
    """What a kernel's results owe to the model of a device that it runs on."""

    built_ins: tuple[str, ...]  # Those that differ between devices, such as "tanh at gelu.metal:7".
    with_exact_built_ins: Callable[[], Runner]  # Builds it with each of them correctly rounded.
    assumes_finite: bool  # The device's compiler may assume that no value is infinite or NaN.


@dataclass(frozen=True)
class Built:
    """A kernel in one mode, ready to run."""

    runner: Runner
    placement: Placement
    # Of all that decides its bits, so that the gate may skip a search that it has on record.
    # It is empty where that cannot be known, as for a Python callable.
    code_hash: str = ""
    # Then it is not kept, or a run of many kernels would hold a process for each.
    owns_process: bool = False
    model: Model | None = None
    tunings: int = 1  # How many configs it has, if it is autotuned.


class FrontEnd(Source):
    """A kind of source. frontends/table.py lists them all."""

    @abstractmethod
    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        """Compile or load the code. `build` is the kernel in the mode that has this source."""


class HasPtx(FrontEnd):
    """A source whose instructions `explain` can list and time."""

    @abstractmethod
    def compile(self, kernel: Kernel, build: Build, arch: str, *, lines: bool = False) -> Module:
        """Its PTX. With `lines`, that gives each instruction's line, and is not for running."""


class HasSettings(FrontEnd):
    """A source whose compiler has math settings of its own, which `explain` tries one by one."""

    # The flags of each setting, the most relaxed first. Of two in a mode, the later holds.
    SETTINGS: ClassVar[Sequence[Sequence[str]]]

    @abstractmethod
    def settings_of(self, mode: Mode) -> Sequence[str]:
        """The flag that holds for each setting in a mode."""

    @abstractmethod
    def sets_apart(self, backend: Backend) -> bool:
        """Whether the compiler on this machine takes each setting by itself."""


class Inlinable(HasPtx):
    """A source that is a device function of one input, which other device code can call."""

    @abstractmethod
    def compile_function(self, kernel: Kernel, build: Build, arch: str, name: str) -> Module:
        """The device function `name` of four float32 values of x, to link into the sweep."""

    @abstractmethod
    def repeated(self, kernel: Kernel, times: int) -> Source:
        """A source that evaluates this one `times` times in registers, for timing."""


def compile_kernel(kernel: Kernel, build: Build, arch: str, *, lines: bool = False) -> Module:
    """The PTX of a build whose source has some."""
    assert isinstance(build.source, HasPtx)
    return build.source.compile(kernel, build, arch, lines=lines)
