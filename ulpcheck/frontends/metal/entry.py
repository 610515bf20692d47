"""The front end of a Metal kernel function."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from ulpcheck.errors import UsageError
from ulpcheck.frontends.metal.buffers import fill
from ulpcheck.frontends.metal.kernels import find_kernel
from ulpcheck.frontends.metal.layout import Types
from ulpcheck.frontends.metal.options import read_options
from ulpcheck.frontends.metal.program import needed_by
from ulpcheck.frontends.metal.source import MetalSource
from ulpcheck.frontends.metal.unit import Unit
from ulpcheck.frontends.whole_kernel import WholeKernel
from ulpcheck.model.kernel import BUILT_IN_MODES, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location
from ulpcheck.model.source import Mode


@dataclass(frozen=True, kw_only=True)
class MetalEntry(MetalSource):
    KEYS: ClassVar[Mapping[str, Key]] = {**MetalSource.KEYS, **WholeKernel.KEYS}
    CHOSEN_BY = "entry"

    def definition(self) -> Location | None:
        try:
            place = find_kernel(self.program(BUILT_IN_MODES["precise"]), self.entry).place
        except UsageError:  # Building has reported it, or another mode defines the kernel.
            return None
        return (
            None if place.file == "code" else Location(str(self.directory / place.file), place.line)
        )

    def unit(self, kernel: Kernel, mode: Mode) -> Unit:
        if not (self.include or self.code):
            raise UsageError("it has no code. An `entry` needs `include` or `code`.")
        program = self.program(mode)
        function = find_kernel(program, self.entry)
        for each in function.parameters:
            if each.space == "threadgroup" and not self.shared:
                raise UsageError(
                    f"its parameter {each} is threadgroup memory, whose length the application "
                    "sets. Give that in bytes, such as --shared 128."
                )
        fillings = fill(function.buffers, self.args, Types(program.code, program.declarations))
        tokens = needed_by(program, function.instance)
        return Unit(program, read_options(mode), tokens, function, fillings)
