"""What an expression and an entry share: the user's CUDA, and how it is compiled."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from ulpcheck.backends.device import Device
from ulpcheck.config import values
from ulpcheck.frontends.fingerprint import source_hash
from ulpcheck.frontends.protocol import HasPtx
from ulpcheck.model.kernel import BUILT_IN_MODES, Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.source import Mode
from ulpcheck.toolchain import nvcc
from ulpcheck.toolchain.batch import Batch
from ulpcheck.toolchain.compiler import Tail, UserCode, compile_code, included_files
from ulpcheck.toolchain.link import with_cubin
from ulpcheck.toolchain.nvrtc import CompileError, Module


@dataclass(frozen=True, kw_only=True)
class CudaSource(HasPtx, UserCode):
    TITLE = "CUDA code"
    LANGUAGE = "cuda"
    SUFFIXES = (".cu", ".cuh")
    KEYS: ClassVar[Mapping[str, Key]] = {
        "code": Key(values.text, "CODE", "Source to put before --expr."),
        "include": Key(values.paths, "FILE", "A source file of yours.", shared=True, repeats=True),
        "include_dirs": Key(
            values.paths, "DIR", "A folder of headers.", "-I", shared=True, repeats=True
        ),
        "defines": Key(
            values.defines, "NAME=VALUE", "A macro or constant.", "-D", shared=True, repeats=True
        ),
        "compiler": Key(
            values.choice("auto", "nvrtc", "nvcc"), "NAME", "auto, nvrtc or nvcc.", shared=True
        ),
    }
    takes_flags = True

    # Other kernels with the same files, which are compiled together with this one.
    batch: Batch | None = field(default=None, compare=False, repr=False)

    @classmethod
    def default_modes(cls, cases: Sequence[str]) -> Sequence[str]:
        return list(BUILT_IN_MODES)

    def fingerprint(self) -> str:
        return source_hash(self)

    def for_variants(self) -> "CudaSource":
        return replace(self, pruned=True)

    def included_files(self, mode: Mode) -> Sequence[Path]:
        return included_files(self, mode)

    @abstractmethod
    def tail(self, kernel: Kernel) -> Tail:
        """What follows the user's code to make the kernel that is launched."""

    def loadable(self, kernel: Kernel, build: Build, device: Device) -> Module:
        """The code to load. A batch leaves it as PTX, which is all that the emulator needs."""
        module = self.compile(kernel, build, device.arch)
        return with_cubin(module) if self.batch and device.backend == "cuda" else module

    def compile_with(
        self, tail: Tail, kernel: Kernel, mode: Mode, arch: str, flags: Sequence[str]
    ) -> Module:
        """Compile the user's code, followed by `tail`."""
        try:
            if self.batch and self.batch.holds(self, mode, tail):
                return self.batch.compile(self, mode, tail, arch, flags)
            return compile_code(self, mode, tail, arch, flags)
        except CompileError as error:
            raise CompileError(f'Kernel "{kernel.name}" does not compile:\n{error}') from None


def compiler_notes(module: Module) -> list[str]:
    """Warnings on what the build went without, or that nvcc made it and added to the flags."""
    if not module.nvcc:
        return list(module.warnings)
    added = (f"{name} adds: {flags}" for name, flags in nvcc.added_flags().items())
    return [f"It was compiled with {module.nvcc}, not NVRTC.", *added]
