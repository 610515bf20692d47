"""The front end of an expression in Metal, which ulpcheck wraps in a kernel function."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from ulpcheck.backends.choose import host_device
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.frontends import c_expression
from ulpcheck.frontends.cuda.expression import CudaExpression
from ulpcheck.frontends.metal.buffers import fill
from ulpcheck.frontends.metal.kernels import kernel_definitions, read_kernel
from ulpcheck.frontends.metal.layout import Types
from ulpcheck.frontends.metal.options import read_options
from ulpcheck.frontends.metal.program import needed_by
from ulpcheck.frontends.metal.source import MetalSource
from ulpcheck.frontends.metal.unit import Unit
from ulpcheck.model.kernel import BUILT_IN_MODES, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location
from ulpcheck.model.source import Mode
from ulpcheck.toolchain.arguments import OUT
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.outline import split
from ulpcheck.toolchain.cpp.tokens import spelling, tokenize
from ulpcheck.toolchain.definitions import called_names
from ulpcheck.toolchain.nvrtc import MAIN_FILE

ENTRY = "ulpcheck_map"
TYPES = {"f32": "float", "f16": "half", "bf16": "bfloat", "i32": "int", "i8": "int8_t"}

_NAMESPACES = re.compile(r"\b(metal|fast|precise)\s*::")


def _type(dtype: Dtype) -> str:
    if dtype.name not in TYPES:
        raise UsageError(f"Metal has no {dtype.name}. Choose a dtype from: {', '.join(TYPES)}.")
    return TYPES[dtype.name]


def _kernel_text(kernel: Kernel, expr: str) -> str:
    """The kernel function ENTRY. It takes each argument's buffer, and then the output's."""
    result = _type(kernel.dtype)
    types = {name: _type(dtype) for name, dtype in kernel.arguments.items()}
    parameters = ", ".join(f"{own} {name}" for name, own in types.items())
    buffers = "".join(f"device const {own}* ulpcheck_{name}, " for name, own in types.items())
    elements = ", ".join(f"ulpcheck_{name}[ulpcheck_i]" for name in types)
    return f"""using namespace metal;
inline {result} ulpcheck_expr({parameters}) {{
#line 1 "expr"
return static_cast<{result}>({expr}
#line {expr.count(chr(10)) + 1} "expr"
); }}
#line 1 "{MAIN_FILE}"
kernel void {ENTRY}({buffers}device {result}* ulpcheck_out,
                    uint ulpcheck_i [[thread_position_in_grid]]) {{
    ulpcheck_out[ulpcheck_i] = ulpcheck_expr({elements});
}}
"""


@dataclass(frozen=True, kw_only=True)
class MetalExpression(MetalSource):
    KEYS: ClassVar[Mapping[str, Key]] = {
        **MetalSource.KEYS,
        **{name: CudaExpression.KEYS[name] for name in ("expr", "block")},
    }
    CHOSEN_BY = "expr"
    has_lanes = False
    takes_rows = False

    expr: str

    @property
    def expression(self) -> str:
        return self.expr

    def argument_text(self) -> str:
        return spelling(tokenize(self.expr))

    def default_reference(
        self, name: str, dtype: Dtype, arguments: Mapping[str, Dtype], mode: Mode
    ) -> str | None:
        """The formula. With no NVRTC, as on a Mac, an expression of built-ins is read as text."""
        if not (host_device() or self.include or self.code or self.defines or mode.defines):
            integers = [key for key, own in arguments.items() if not own.is_float]
            if text := c_expression.meaning(_NAMESPACES.sub("", self.expr), integers):
                return text
        return super().default_reference(name, dtype, arguments, mode)

    def definition(self) -> Location | None:
        try:
            program = self.program(BUILT_IN_MODES["precise"])
        except UsageError:  # Building has reported it.
            return None
        for name in called_names(self.expr):
            for each in program.declarations:
                place = program.code.tokens[each.name_at]
                if each.name == name and each.body and place.file != "code":
                    return Location(str(self.directory / place.file), place.line)
        return None

    def unit(self, kernel: Kernel, mode: Mode) -> Unit:
        if any(self.given(key) for key in ("args", "per_block", "grid", "shared")):
            raise UsageError(
                "`args`, `per_block`, `grid` and `shared` go with `entry`, not `expr`."
            )
        program = self.program(mode)
        own = program.read_more(_kernel_text(kernel, self.expr), MAIN_FILE)
        code, declarations = Brackets(own), split(own)
        types = Types(code, declarations)
        function = read_kernel(code, kernel_definitions(code, declarations), tokenize(ENTRY), types)
        if function is None:
            raise UsageError("the brackets of `expr` do not match.")
        fillings = fill(function.buffers, [*kernel.arguments, OUT], types)
        tokens = [*needed_by(program, own), *own]
        return Unit(program, read_options(mode), tokens, function, fillings, own)
