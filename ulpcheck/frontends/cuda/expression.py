"""The front end of an expression in CUDA C++, which ulpcheck wraps in a kernel."""

import contextlib
import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ulpcheck.backends.choose import Backend
from ulpcheck.config import values
from ulpcheck.errors import UsageError, within
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.frontends.compiled import BLOCK_KEY, CompiledRunner, as_built, block_size
from ulpcheck.frontends.cuda.source import CudaSource, compiler_notes
from ulpcheck.frontends.lifting import DEBUG_FLAGS, DebugBuild, HasFormula
from ulpcheck.frontends.protocol import Built, Inlinable
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location
from ulpcheck.model.source import Source
from ulpcheck.ptx.edit import with_only_entry
from ulpcheck.toolchain.arguments import OUT, Argument, ArrayArgument, SizeArgument
from ulpcheck.toolchain.compiler import LINE_INFO, Tail
from ulpcheck.toolchain.definitions import called_names, find_definition
from ulpcheck.toolchain.link import exporting_only
from ulpcheck.toolchain.nvrtc import MAIN_FILE, CompileError, Module

# The kernel in wrapper.cu. It takes each argument's array, then the output, and then a count if
# it needs one. A thread computes one element.
ENTRY = "ulpcheck_map"

_HERE = Path(__file__).parent

# The compiler works out 1.f / 3.f even in a debug build, unless each literal goes through a call.
_FLOAT = (
    r"(0[xX][\da-fA-F.]+[pP][-+]?\d+|(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)[fF]?"
    r"|M_[A-Z\d_]+|(FLT|DBL)_(MIN|MAX)"
)
_INTEGER = r"(0[xX][\da-fA-F]+|\d+)[lL]*"
_KEEP_LITERAL = "template <class T> __device__ T ulpcheck_literal(T value) { return value; }\n"


def without_comments(expr: str) -> str:
    # A comment that is never closed runs to the end, so that no text is scanned twice.
    return re.sub(r"/\*.*?(?:\*/|\Z)|//[^\n]*", " ", expr, flags=re.DOTALL)


def _with_literals_kept(expr: str, literal: str) -> str:
    """The expression with a call around each such literal that is not within quotes."""
    return re.sub(
        rf"""("[^"]*"|'[^']*')|(?<![\w.])(?:{literal})(?![\w.])""",
        lambda found: found[1] or f"ulpcheck_literal({found[0]})",
        expr,
    )


def _parameters(kernel: Kernel) -> str:
    return ", ".join(f"{dtype.cuda} {name}" for name, dtype in kernel.arguments.items())


def _returning(dtype: Dtype) -> tuple[str, str]:
    """Code that must come first, and what converts an expression's value to the result's type."""
    if not dtype.is_float or dtype.bits > 8:
        return "", ""
    return (_HERE / "to_fp8.cuh").read_text(), f"ulpcheck_to_fp8<{dtype.cuda}>"


@dataclass(frozen=True, kw_only=True)
class CudaExpression(CudaSource, Inlinable, HasFormula):
    KEYS: ClassVar[Mapping[str, Key]] = {
        "expr": Key(
            values.text, "CUDA", "A kernel given on the spot, over x, y, z and w.", by_case=True
        ),
        **CudaSource.KEYS,
        "block": BLOCK_KEY,
    }
    CHOSEN_BY = "expr"
    has_lanes = False

    expr: str
    block: int | None = None

    @property
    def expression(self) -> str:
        return self.expr

    @property
    def _takes_count(self) -> bool:
        """Arrays come in multiples of 1024, which only a block that is a power of two divides."""
        return (self.block or 1).bit_count() > 1

    def argument_text(self) -> str:
        return without_comments(self.expr)

    def definition(self) -> Location | None:
        return find_definition(called_names(self.expr), self.include, self.include_dirs)

    def _called_by(self, kernel: Kernel, caller: str) -> Tail:
        """The expression as the function `ulpcheck_expr`, and then the code that calls it."""
        before, returns = _returning(kernel.dtype)
        function = (
            f"{before}"
            f"static __device__ __forceinline__ {kernel.dtype.cuda} "
            f"ulpcheck_expr({_parameters(kernel)}) {{\n"
            f'return {returns}(\n#line 1 "expr"\n{self.expr}\n);}}\n#line 1 "{MAIN_FILE}"\n'
        )
        return Tail(function + caller, "expr", self.expr, needs_kernels=False)

    def tail(self, kernel: Kernel) -> Tail:
        arguments = kernel.arguments
        macros = {
            "ARRAYS": ", ".join(f"const {d.cuda}* ulpcheck_{n}" for n, d in arguments.items()),
            "ELEMENTS": ", ".join(f"ulpcheck_{name}[ulpcheck_i]" for name in arguments),
            "RESULT": kernel.dtype.cuda,
            "COUNTED": int(self._takes_count),
        }
        defined = "".join(f"#define ULPCHECK_{name} {value}\n" for name, value in macros.items())
        return self._called_by(kernel, defined + (_HERE / "wrapper.cu").read_text())

    def _compiled(
        self, tail: Tail, kernel: Kernel, build: Build, arch: str, flags: Sequence[str]
    ) -> Module:
        module = self.compile_with(tail, kernel, build.mode, arch, flags)
        return dataclasses.replace(module, ptx=with_only_entry(module.ptx, ENTRY), entry=ENTRY)

    def compile(self, kernel: Kernel, build: Build, arch: str, *, lines: bool = False) -> Module:
        return self._compiled(self.tail(kernel), kernel, build, arch, [LINE_INFO] if lines else [])

    def _arguments(self, kernel: Kernel) -> tuple[Argument, ...]:
        arrays = tuple(ArrayArgument(name) for name in (*kernel.arguments, OUT))
        return (*arrays, SizeArgument("n", 4)) if self._takes_count else arrays

    def debug_build(self, kernel: Kernel, build: Build, arch: str) -> DebugBuild:
        literals = () if self.batch else (f"{_FLOAT}|{_INTEGER}", _FLOAT)
        texts = dict.fromkeys(_with_literals_kept(self.expr, each) for each in literals)
        for apart in (text for text in texts if text != self.expr):
            tail = dataclasses.replace(self, expr=apart).tail(kernel)
            tail = dataclasses.replace(tail, text=_KEEP_LITERAL + tail.text)
            # It fails if a literal must be a constant, as in f<2>(x), or if the code has an error.
            with contextlib.suppress(CompileError):
                module = self._compiled(tail, kernel, build, arch, DEBUG_FLAGS)
                return DebugBuild(module, self._arguments(kernel))
        module = self._compiled(self.tail(kernel), kernel, build, arch, DEBUG_FLAGS)
        return DebugBuild(module, self._arguments(kernel))

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        device = backend.device
        module = self.loadable(kernel, build, device)
        with within(f'Kernel "{kernel.name}"'):
            if self.given("args") or self.given("per_block"):
                raise UsageError(
                    "`args` and `per_block` go with `entry` or `ptx`, not with `expr`."
                )
            function = device.load(module, module.entry)
            block = block_size(self.block, function)
        words = [*kernel.arguments, OUT]
        if self._takes_count:
            words.append("n")
        runner = CompiledRunner(
            device,
            module,
            function,
            block=block,
            per_block=block,
            words=tuple(words),
            arguments=self._arguments(kernel),
            notes=tuple(compiler_notes(module)),
        )
        return as_built(runner, backend, "", (), self.block, None)

    def compile_function(self, kernel: Kernel, build: Build, arch: str, name: str) -> Module:
        own_code = self.include or self.code or self.compiler == "nvcc"
        if own_code and self.compile(kernel, build, arch).nvcc:
            raise UsageError(f'Kernel "{kernel.name}" can only be launched, not linked.')
        results = ", ".join(f"ulpcheck_expr(ulpcheck_v.{lane})" for lane in "xyzw")
        caller = (
            f'extern "C" __device__ float4 {name}(float4 ulpcheck_v) {{ return {{{results}}}; }}\n'
        )
        # The compiler must be the one whose bits every other path sees.
        source = dataclasses.replace(self, compiler="nvrtc")
        flags = ["--relocatable-device-code=true"]
        tail = self._called_by(kernel, caller)
        return exporting_only(source.compile_with(tail, kernel, build.mode, arch, flags), name)

    def repeated(self, kernel: Kernel, times: int) -> Source:
        result, arguments = kernel.dtype.cuda, ", ".join(kernel.arguments)
        _, returns = _returning(kernel.dtype)
        once = f"[]({_parameters(kernel)}) -> {result} {{ return {returns}({self.expr}\n); }}"
        expr = f"ulpcheck_timing::repeat<{result}, {times}>({once}, {arguments})"
        code = f"{self.code}\n{(_HERE / 'repeat.cuh').read_text()}"
        return dataclasses.replace(self, expr=expr, code=code)
