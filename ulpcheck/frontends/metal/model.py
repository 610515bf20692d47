"""Compiles Metal as CUDA, with Metal's flushing and its fast formulas."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ulpcheck.frontends.lifting import DEBUG_FLAGS
from ulpcheck.frontends.metal.diagnostics import Complaint, complaints_in, described
from ulpcheck.frontends.metal.options import Options
from ulpcheck.frontends.metal.program import function_constants, spliced
from ulpcheck.frontends.metal.removals import Removals
from ulpcheck.frontends.metal.repairs import repaired
from ulpcheck.frontends.metal.to_cuda import NAMESPACE, to_cuda
from ulpcheck.ptx import edit
from ulpcheck.ptx.syntax import Instruction
from ulpcheck.toolchain import cache, nvrtc
from ulpcheck.toolchain.compiler import LINE_INFO
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.tokens import Token, render
from ulpcheck.toolchain.nvrtc import MAIN_FILE, CompileError, Module

# The stand-in for Metal's library, in the order in which it is read.
_PARTS = ("constants", "model", "exact", "scalars", "vectors", "functions", "threads", "launch")
_MOST_REPAIRS = 24

# Gets the errors that no repair settles, before any code is removed for them. It may raise.
OnErrors = Callable[[Sequence[Complaint]], None]


def header_name(part: str) -> str:
    return f"ulpcheck/metal_{part}.cuh"


@functools.cache
def _library() -> dict[str, str]:
    folder = Path(__file__).with_name("stdlib")
    return {header_name(part): (folder / f"metal_{part}.cuh").read_text() for part in _PARTS}


@functools.cache
def modelled_functions() -> frozenset[str]:
    """The built-ins that Metal does not define to the last bit."""
    return frozenset(re.findall(r"(?m)^ULPCHECK_MODEL\w*\((\w+)", _library()[header_name("model")]))


def is_built_in(instruction: Instruction) -> bool:
    """Whether an instruction is a part of one of Metal's float32 built-ins."""
    location = instruction.location
    while location and not location.file.endswith((header_name("model"), header_name("exact"))):
        location = location.inlined_at
    return location is not None


def _flags(options: Options, exact_built_ins: bool) -> list[str]:
    """NVRTC's flags. Its own fast math would change `precise::` functions too."""
    divides_fast = options.math_mode != "safe" and not exact_built_ins
    return [
        "--ftz=true",
        f"--prec-div={str(not divides_fast).lower()}",
        f"--fmad={str(options.contracts).lower()}",
        f"-DULPCHECK_FAST_FUNCTIONS={options.fast_functions:d}",
        f"-DULPCHECK_EXACT_BUILT_INS={exact_built_ins:d}",
        "--device-as-default-execution-space",
        "--disable-warnings",
        *nvrtc.quick_flags(),
    ]


def _standard(tokens: Sequence[Token]) -> str:
    """The C++ to compile as. Clang takes `{.name = value}` in any, and NVRTC only from C++20."""
    pairs = itertools.pairwise(token.text for token in tokens)
    return "--std=c++20" if ("{", ".") in pairs else "--std=c++17"


def _source(tokens: Sequence[Token], ending: str) -> str:
    includes = "".join(f"#include <{name}>\n" for name in _library())
    return (
        f"{includes}namespace {NAMESPACE} {{\nusing namespace metal;\n{render(tokens)}"
        f'#line 1 "{MAIN_FILE}"\n{ending}'
    )


def _compile(
    metal: Sequence[Token],
    ending: str,
    flags: Sequence[str],
    arch: str,
    texts: Mapping[str, str],
    on_errors: OnErrors | None,
) -> Module:
    # A function constant with no value is left undeclared, which is an error only if it is needed.
    unset = [each for each, _ in function_constants(Brackets(metal))]
    tokens = to_cuda(spliced(metal, {each.span.start: (each.span.stop, []) for each in unset}))

    def attempt(source: str) -> Module:
        return nvrtc.compile_source(source, flags, arch, cubin=False, headers=_library())

    # The source that compiled is stored, which spares later runs the attempts that failed.
    repairs = [Path(__file__).with_name(f"{n}.py").read_bytes() for n in ("repairs", "removals")]
    name = cache.key("repaired Metal", _source(tokens, ending), _library(), repairs)
    if stored := cache.read(name):
        with contextlib.suppress(CompileError):
            return attempt(stored.decode())
    removals = Removals()
    for repairs_made in range(_MOST_REPAIRS):
        source = _source(tokens, ending)
        try:
            module = attempt(source)
        except CompileError as error:
            complaints, log = complaints_in(str(error)), str(error)
            before, tokens = tokens, repaired(tokens, complaints)
            if tokens == before:
                if on_errors:
                    on_errors(complaints)
                tokens = removals.without_broken(tokens, complaints)
            if tokens == before:
                break
        else:
            if repairs_made:
                cache.write(name, source.encode(errors="replace"))
            return module
    causes = removals.causes_of(complaints)
    raise CompileError(described(causes, texts, [each.name for each in unset]) or log)


def compile_model(
    tokens: Sequence[Token],
    wrappers: str,
    ending: str,
    options: Options,
    arch: str,
    texts: Mapping[str, str],
    *,
    is_debug: bool,
    exact_built_ins: bool = False,
    on_errors: OnErrors | None = None,
) -> Module:
    """The PTX of Metal's tokens. Errors quote the user's lines from `texts`.

    `wrappers` is CUDA that follows them in their namespace, and `ending` follows that.
    """
    nvrtc.check_arch(arch)
    extra = DEBUG_FLAGS if is_debug else [LINE_INFO]
    flags = [*_flags(options, exact_built_ins), _standard(tokens), *extra]
    module = _compile(tokens, f"{wrappers}}}\n{ending}", flags, arch, texts, on_errors)
    ptx = edit.without_debug_sections(module.ptx) if is_debug else module.ptx
    # Metal's fast divide is a reciprocal and a product, with no scaling of a huge divisor.
    ptx = edit.with_approximate_divide(ptx)
    ptx = edit.with_wrapped_shifts(ptx, lambda shift: not is_built_in(shift))
    return dataclasses.replace(
        module, ptx=ptx if options.contracts else edit.with_explicit_rounding(ptx)
    )
