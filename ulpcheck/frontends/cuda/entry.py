"""The front end of a __global__ function in CUDA C++."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ulpcheck.backends.choose import Backend
from ulpcheck.errors import UsageError
from ulpcheck.frontends.compiled import as_built
from ulpcheck.frontends.cuda.source import CudaSource, compiler_notes
from ulpcheck.frontends.lifting import DEBUG_FLAGS, DebugBuild, HasFormula
from ulpcheck.frontends.protocol import Built
from ulpcheck.frontends.whole_kernel import WholeKernel
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location
from ulpcheck.model.source import Mode
from ulpcheck.ptx.edit import with_only_entry
from ulpcheck.toolchain.compiler import LINE_INFO, Tail, parameter_names
from ulpcheck.toolchain.definitions import entry_names, find_definition
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.signature import PROBE, read_probe

_NO_KERNEL = "(void (*)(char))nullptr"


@functools.cache
def _signature_text() -> str:
    return Path(__file__).with_name("signature.cuh").read_text()


def probes_text(entries: Mapping[str, str]) -> str:
    """Kernels of these names, whose PTX gives the name and the parameter types of an entry each."""
    return _signature_text() + "".join(
        f'extern "C" __global__ void {name}(void** ulpcheck_address) {{\n'
        f'ulpcheck_types::describe(\n#line 1 "entry"\n{entry}\n, ulpcheck_address);}}\n'
        for name, entry in entries.items()
    )


def probe(entry: str) -> Tail:
    """A kernel whose PTX gives the name and the parameter types of `entry`."""
    text = probes_text({PROBE: entry})
    return Tail(text, "entry", entry, needs_kernels=True, preamble=_signature_text())


@dataclass(frozen=True, kw_only=True)
class CudaEntry(CudaSource, WholeKernel, HasFormula):
    KEYS: ClassVar[Mapping[str, Key]] = {**CudaSource.KEYS, **WholeKernel.KEYS}
    CHOSEN_BY = "entry"

    def definition(self) -> Location | None:
        return find_definition(entry_names(self.entry), self.include, self.include_dirs)

    def tail(self, kernel: Kernel) -> Tail:
        """A kernel that takes the entry's address, so that the PTX gives its name and types."""
        return dataclasses.replace(probe(self.entry), shared=probe(_NO_KERNEL))

    def compile(self, kernel: Kernel, build: Build, arch: str, *, lines: bool = False) -> Module:
        if not (self.include or self.code):
            raise UsageError(
                f'Kernel "{kernel.name}" has no code. An `entry` needs `include`, `code` or `ptx`.'
            )
        flags = [LINE_INFO] if lines else []
        return self.compile_entry(kernel, build.mode, arch, flags)

    def compile_entry(self, kernel: Kernel, mode: Mode, arch: str, flags: Sequence[str]) -> Module:
        """A module that has this entry and no other."""
        tail = self.tail(kernel)
        module = self.compile_with(tail, kernel, mode, arch, flags)
        if not module.entry:
            entries, codes = read_probe(module.ptx, PROBE)
            if len(entries) != 1:
                raise UsageError(
                    f'Kernel "{kernel.name}": {self.entry} is not a __global__ function with a '
                    "body. For a __device__ function, call it in `expr`."
                )
            (entry,) = entries
            ptx = with_only_entry(module.ptx, entry)
            module = dataclasses.replace(module, ptx=ptx, entry=entry, parameter_codes=codes)
        if self.batch:  # Names serve only in messages, and finding them reads every file again.
            return module
        names = parameter_names(self, mode, tail, arch, len(module.parameter_codes))
        return dataclasses.replace(module, parameter_names=names)

    def debug_build(self, kernel: Kernel, build: Build, arch: str) -> DebugBuild:
        module = self.compile(kernel, build, arch)
        if self.batch:
            debug = self.compile_entry(kernel, build.mode, arch, DEBUG_FLAGS)
        else:  # The probe cannot be read in a debug build, but the entry's name is the same.
            debug = self.compile_with(self.tail(kernel), kernel, build.mode, arch, DEBUG_FLAGS)
            debug = dataclasses.replace(debug, ptx=with_only_entry(debug.ptx, module.entry))
        return self.as_debug_build(kernel, module, debug)

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        module = self.loadable(kernel, build, backend.device)
        runner = self.runner(kernel, module, backend.device, compiler_notes(module))
        return as_built(runner, backend, "", *self.launch_keys)
