"""What a WGSL expression and a WGSL entry share: the user's code, and where it runs."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ulpcheck.backends.choose import Backend, host_device
from ulpcheck.backends.device import Device
from ulpcheck.backends.runner import Runner
from ulpcheck.backends.webgpu import Adapter
from ulpcheck.errors import UsageError
from ulpcheck.frontends.cuda.source import CudaSource
from ulpcheck.frontends.fingerprint import source_hash
from ulpcheck.frontends.protocol import Built, FrontEnd, Placement
from ulpcheck.frontends.wgsl.declarations import read_declarations
from ulpcheck.frontends.wgsl.module import Module, Piece
from ulpcheck.frontends.wgsl.preprocess import Preprocessed, preprocessed
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location
from ulpcheck.model.source import Mode
from ulpcheck.toolchain.includes import read_text

_NOTE = (
    "This holds for one adapter and driver. WGSL lets another have other built-ins, regroup sums, "
    "flush subnormals and assume that there is no infinity or NaN."
)


@dataclass(frozen=True, kw_only=True)
class WgslSource(FrontEnd):
    TITLE = "WGSL"
    LANGUAGE = "wgsl"
    SUFFIXES = (".wgsl",)
    KEYS: ClassVar[Mapping[str, Key]] = {
        name: CudaSource.KEYS[name] for name in ("code", "include", "defines")
    }

    code: str = ""
    include: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()

    def fingerprint(self) -> str:
        return source_hash(self)

    def function_location(self, names: Sequence[str]) -> Location | None:
        """Where an included file defines the first of these functions that any does."""
        try:
            by_file = {path: read_declarations(read_text(path)) for path in self.include}
        except UsageError:  # Building has reported it.
            return None
        for name in names:
            for path, declarations in by_file.items():
                if name in declarations:
                    return Location(str(path), declarations[name].line)
        return None

    def _preprocessed(self, mode: Mode) -> Preprocessed:
        files = [Piece(str(path), read_text(path)) for path in dict.fromkeys(self.include)]
        return preprocessed([*files, Piece("code", self.code)], [*self.defines, *mode.defines])

    def included_files(self, mode: Mode) -> Sequence[Path]:
        try:
            return self._preprocessed(mode).files
        except UsageError:  # Building reports it, with the kernel's name.
            return ()

    def module(self, mode: Mode, *after: Piece) -> Module:
        """The included files, `code` and these pieces, with the defines applied."""
        own = self._preprocessed(mode)
        return Module((*own.pieces, *after)).defining(own.defines)


def mode_warnings(mode: Mode) -> tuple[str, ...]:
    if not mode.flags:
        return ()
    return (f'WGSL has one mode of math, so the flags of mode "{mode.name}" changed nothing.',)


def judge_device(adapter: Adapter, backend: Backend) -> Device | None:
    """An NVIDIA GPU if there is one. That tries all inputs unasked, so the adapter must be fast."""
    if backend.device.backend == "cuda" and not adapter.is_cpu and host_device():
        return backend.device
    return host_device()


def as_built(runner: Runner, adapter: Adapter, module: Module, *launch: object) -> Built:
    """A shader with its hash, which covers the driver too, since that holds the built-ins."""
    parts = (module.text.split(), module.overrides, launch, adapter.description, adapter.compiler)
    placement = Placement(
        "wgpu",
        adapter.description,
        "WGSL shaders",
        compiler=adapter.compiler,
        notes=(_NOTE,),
        family=adapter.family,
    )
    return Built(runner, placement, hashlib.sha256(repr(parts).encode()).hexdigest()[:16])
