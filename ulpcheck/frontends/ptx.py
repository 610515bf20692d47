"""The front end of a PTX file, which another compiler has made."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ulpcheck.backends.choose import Backend
from ulpcheck.config import values
from ulpcheck.frontends.compiled import as_built
from ulpcheck.frontends.fingerprint import source_hash
from ulpcheck.frontends.protocol import Built
from ulpcheck.frontends.whole_kernel import WholeKernel
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location
from ulpcheck.toolchain.definitions import entry_names, find_definition
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.prebuilt import read_ptx_file


@dataclass(frozen=True, kw_only=True)
class PtxFile(WholeKernel):
    TITLE = "finished PTX"
    KEYS: ClassVar[Mapping[str, Key]] = {
        "ptx": Key(values.path, "FILE", "Another compiler's output.", by_case=True),
        **WholeKernel.KEYS,
    }
    CHOSEN_BY = "ptx"

    ptx: Path

    def fingerprint(self) -> str:
        return source_hash(self, self.ptx)

    def definition(self) -> Location | None:
        return find_definition(entry_names(self.entry), [self.ptx], ())

    def compile(self, kernel: Kernel, build: Build, arch: str, *, lines: bool = False) -> Module:
        return read_ptx_file(self.ptx, self.entry, arch, lines=lines)

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        module = self.compile(kernel, build, backend.device.arch)
        notes = []
        sharing = sum(other.source.given("ptx") == self.ptx for other in kernel.builds)
        if build.mode.flags and sharing > 1:
            notes.append(
                "Flags do not change finished PTX. Give each mode its own: ptx.MODE = FILE."
            )
        runner = self.runner(kernel, module, backend.device, notes)
        return as_built(runner, backend, module.entry, *self.launch_keys)
