"""What an expression and an entry share: the user's Metal, and how the model runs it."""

import dataclasses
import functools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ulpcheck.backends.choose import Backend, host_device
from ulpcheck.backends.metal import open_metal
from ulpcheck.errors import UsageError, within
from ulpcheck.frontends.compiled import as_built
from ulpcheck.frontends.cuda.entry import probe
from ulpcheck.frontends.cuda.source import CudaSource
from ulpcheck.frontends.fingerprint import source_hash
from ulpcheck.frontends.lifting import DebugBuild, HasFormula
from ulpcheck.frontends.metal.batch import MetalBatch, Settings
from ulpcheck.frontends.metal.caveats import Caveats
from ulpcheck.frontends.metal.limits import check_limits
from ulpcheck.frontends.metal.model import compile_model
from ulpcheck.frontends.metal.native import build_native
from ulpcheck.frontends.metal.options import SETTINGS, read_options
from ulpcheck.frontends.metal.program import Program, read_program
from ulpcheck.frontends.metal.unit import Unit
from ulpcheck.frontends.metal.wrapper import ENTRY, wrapper
from ulpcheck.frontends.protocol import Built, HasSettings, Model, Placement
from ulpcheck.frontends.whole_kernel import WholeKernel
from ulpcheck.model.formula import NoFormula
from ulpcheck.model.kernel import BUILT_IN_MODES, Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.source import Mode
from ulpcheck.ptx.edit import with_only_entry, without_line_info
from ulpcheck.toolchain import nvrtc
from ulpcheck.toolchain.link import assembled
from ulpcheck.toolchain.nvrtc import CompileError, Module
from ulpcheck.toolchain.signature import PROBE, read_probe
from ulpcheck.toolchain.user_code import find_include

BACKEND = "metal-model"
_NOTE = (
    "This is a model of Metal, not an Apple GPU. It has Metal's flushing and fast formulas, and a "
    "device's built-in functions may differ from its own."
)


@dataclass(frozen=True, kw_only=True)
class MetalSource(WholeKernel, HasFormula, HasSettings):
    TITLE = "Metal code"
    LANGUAGE = "metal"
    SUFFIXES = (".metal",)
    KEYS: ClassVar[Mapping[str, Key]] = {
        name: CudaSource.KEYS[name] for name in ("code", "include", "include_dirs", "defines")
    }
    SETTINGS = SETTINGS
    flushed_dtypes = ("f32", "bf16")

    code: str = ""
    include: tuple[Path, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    exact_built_ins: bool = False  # Each is correctly rounded, in place of the model's.
    # Other kernels with the same files, which are compiled together with this one.
    batch: MetalBatch | None = dataclasses.field(default=None, compare=False, repr=False)

    @classmethod
    def default_modes(cls, cases: Sequence[str]) -> Sequence[str]:
        return list(BUILT_IN_MODES)

    def fingerprint(self) -> str:
        return source_hash(self)

    def settings_of(self, mode: Mode) -> Sequence[str]:
        return read_options(mode).settings

    def sets_apart(self, backend: Backend) -> bool:
        return not backend.metal_is_native or open_metal().has_two_settings

    def program(self, mode: Mode) -> Program:
        options = read_options(mode)
        folders = [*self.include_dirs, *(self.directory / name for name in options.folders)]
        for folder in folders:
            if not folder.is_dir():
                raise UsageError(f"The include folder {folder} does not exist.")
        return read_program(
            [find_include(path, self.directory, folders).absolute() for path in self.include],
            self.code,
            [folder.absolute() for folder in folders],
            self.directory.absolute(),
            (*self.defines, *options.defines),
            options,
        )

    def included_files(self, mode: Mode) -> Sequence[Path]:
        try:
            files = self.program(mode).preprocessor.files
        except UsageError:  # Building reports it, with the kernel's name.
            return ()
        return [path for path, text in files.items() if text is not None]

    @abstractmethod
    def unit(self, kernel: Kernel, mode: Mode) -> Unit:
        """The kernel function to dispatch, and what fills its buffers."""

    def _module(self, unit: Unit, arch: str, is_debug: bool) -> Module:
        settings = Settings(arch, is_debug, self.exact_built_ins)
        if self.batch and (shared := self.batch.module(unit, settings)):
            return shared
        given = {"code": self.code, "expr": self.expression, "entry": self.entry}
        module = compile_model(
            unit.tokens,
            wrapper(ENTRY, unit.function, unit.fillings),
            "" if is_debug else probe(f"ulpcheck_metal::{ENTRY}").text,
            unit.options,
            arch,
            unit.program.texts | given,
            is_debug=is_debug,
            exact_built_ins=self.exact_built_ins,
        )
        codes = () if is_debug else read_probe(module.ptx, PROBE)[1]
        ptx = with_only_entry(module.ptx, ENTRY)
        return dataclasses.replace(module, ptx=ptx, entry=ENTRY, parameter_codes=codes)

    def translated(
        self, kernel: Kernel, mode: Mode, arch: str, *, is_debug: bool = False
    ) -> tuple[Unit, Module]:
        """The unit, and its PTX with line information."""
        with within(f'Kernel "{kernel.name}"'):
            try:
                make = functools.partial(self.unit, kernel, mode)
                key = (self, mode, kernel.dtype, *kernel.arguments.items())
                unit = self.batch.unit(key, make) if self.batch else make()
                return unit, self._module(unit, arch, is_debug)
            except CompileError as error:
                raise UsageError(f"it does not compile as Metal:\n{error}") from None

    def compile(self, kernel: Kernel, build: Build, arch: str, *, lines: bool = False) -> Module:
        _, module = self.translated(kernel, build.mode, arch)
        return module if lines else _without_lines(module)

    def debug_build(self, kernel: Kernel, build: Build, arch: str) -> DebugBuild:
        if not host_device():
            raise NoFormula("can be read only with NVIDIA's compiler, which this machine lacks")
        unit, module = self.translated(kernel, build.mode, arch)
        _, debug = self.translated(kernel, build.mode, arch, is_debug=True)
        launched = dataclasses.replace(self, args=unit.words)
        return launched.as_debug_build(kernel, _without_lines(module), debug)

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        if not backend.metal_is_native:
            return self._build_model(kernel, build, backend)
        with within(f'Kernel "{kernel.name}"'):
            return build_native(self, kernel, self.unit(kernel, build.mode))

    def _build_model(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        device = backend.device
        unit, with_lines = self.translated(kernel, build.mode, device.arch)
        module = _without_lines(with_lines)
        with within(f'Kernel "{kernel.name}"'):
            check_limits(self, kernel, module)
        caveats = Caveats(with_lines, unit.tokens, self.directory)
        runner = dataclasses.replace(self, args=unit.words).runner(
            kernel,
            assembled(module) if device.backend == "cuda" else module,
            device,
            [*unit.program.warnings, *caveats.warnings(unit.options)],
        )
        placement = Placement(
            BACKEND,
            f"a model of Metal on {device.name}",
            "Metal kernels",
            device.arch,
            nvrtc.version(),
            (_NOTE,),
            family=BACKEND,
        )
        exact = dataclasses.replace(self, exact_built_ins=True)
        model = Model(
            caveats.modelled_built_ins(),
            lambda: exact._build_model(kernel, build, backend).runner,
            assumes_finite=unit.options.math_mode == "fast",
        )
        built = as_built(runner, backend, BACKEND, *self.launch_keys)
        return dataclasses.replace(built, placement=placement, model=model)


def _without_lines(module: Module) -> Module:
    return dataclasses.replace(module, ptx=without_line_info(module.ptx))
