"""Reads a kernel's formula from the debug build of its source."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ulpcheck.backends.runner import TILE
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.frontends.compiled import BLOCK
from ulpcheck.frontends.protocol import HasPtx
from ulpcheck.frontends.source_lines import SourceLines
from ulpcheck.model.formula import Formula, NoFormula
from ulpcheck.model.formula_text import numpy_text
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.source import Mode, Source
from ulpcheck.ptx.edit import without_debug_sections
from ulpcheck.toolchain.arguments import OUT, Argument, ArrayArgument, SizeArgument, StructArgument
from ulpcheck.toolchain.compiler import LINE_INFO
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.ptx_validity import read_ptx

# With -G the compiler calls each of the library's functions by name, and rearranges nothing.
DEBUG_FLAGS = ("-G", LINE_INFO)
# One architecture serves for every reference, so that a baseline is the same on every machine.
FORMULA_ARCH = "sm_90"


@dataclass(frozen=True)
class DebugBuild:
    """A module that was compiled with DEBUG_FLAGS, and how one of its entries is launched."""

    module: Module
    arguments: Sequence[Argument]
    block: int = BLOCK
    per_block: int | None = None

    @property
    def ptx(self) -> str:
        return without_debug_sections(self.module.ptx)


class HasFormula(HasPtx):
    """A source whose formula can be read, because ulpcheck compiles it."""

    @abstractmethod
    def debug_build(self, kernel: Kernel, build: Build, arch: str) -> DebugBuild:
        """The code with DEBUG_FLAGS added to the mode's own. It is never audited."""

    def default_reference(
        self, name: str, dtype: Dtype, arguments: Mapping[str, Dtype], mode: Mode
    ) -> str | None:
        build = Build(mode, self, ())
        return numpy_text(formula_of(Kernel(name, dtype, arguments, None, (build,), ()), build))


def lift_entry(
    debug: DebugBuild, source: Source, dtype: Dtype, arguments: Mapping[str, Dtype]
) -> Formula:
    """The formula of `debug.module.entry`, or NoFormula. One module may serve for many entries."""
    from ulpcheck.ptx.lift.kernel import ArrayParameter, Invocation, lift

    def parameter(argument: Argument, count: int) -> ArrayParameter | bytes:
        if isinstance(argument, ArrayArgument):
            if argument.name == OUT:
                return ArrayParameter(argument.starts_as, is_output=True)
            return ArrayParameter(argument.name)
        if isinstance(argument, SizeArgument | StructArgument):
            return argument.value({"n": count}).tobytes()
        return argument.tobytes()

    program = read_ptx(debug.ptx)
    lines = SourceLines(program, source)
    per_block = debug.per_block or debug.block
    grid = -(-TILE // per_block)
    parameters = [parameter(argument, grid * per_block) for argument in debug.arguments]
    invocation = Invocation(debug.module.entry, parameters, arguments, dtype, grid, debug.block)
    try:
        steps = lift(program, invocation, lines).steps
    except NoFormula as error:
        raise NoFormula(error.reason, lines.place(error.location)) from None
    return Formula(tuple(replace(step, location=lines.place(step.location)) for step in steps))


def debug_build_of(kernel: Kernel, build: Build, arch: str = FORMULA_ARCH) -> DebugBuild:
    """The debug build of a kernel in one mode, or NoFormula if its kind of source has none."""
    if kernel.rows:
        raise NoFormula("is a row kernel")
    if not isinstance(build.source, HasFormula):
        raise NoFormula("is not compiled by ulpcheck")
    return build.source.debug_build(kernel, build, arch)


def formula_of(kernel: Kernel, build: Build, arch: str = FORMULA_ARCH) -> Formula:
    """The formula of a kernel in one mode, or NoFormula."""
    debug = debug_build_of(kernel, build, arch)
    return lift_entry(debug, build.source, kernel.dtype, kernel.arguments)
