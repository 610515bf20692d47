"""Builds a kernel function for a Mac's own GPU. This has never run on Apple hardware."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence

from ulpcheck.backends import shader
from ulpcheck.backends.choose import host_device
from ulpcheck.backends.metal import MetalPipeline, Settings, open_metal
from ulpcheck.backends.runner import TILE, Runner
from ulpcheck.backends.shader_rows import ShaderRowRunner
from ulpcheck.errors import UsageError
from ulpcheck.frontends.compiled import BLOCK
from ulpcheck.frontends.metal.buffers import Filling, Form
from ulpcheck.frontends.metal.layout import Types
from ulpcheck.frontends.metal.program import function_constants, spliced
from ulpcheck.frontends.metal.unit import Unit
from ulpcheck.frontends.protocol import Built, Placement
from ulpcheck.frontends.whole_kernel import WholeKernel, refuse_row_words
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.sizes import row_sizes, size_of
from ulpcheck.ptx.parameters import Kind, Parameter
from ulpcheck.toolchain import arguments
from ulpcheck.toolchain.arguments import OUT, Argument, ArrayArgument, SizeArgument, StructArgument
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.tokens import Token, render, spelling
from ulpcheck.toolchain.nvrtc import MAIN_FILE, CompileError

_INSTANCE = "ulpcheck_instance"  # The host name of a template's instance.


def _without_optional_parameters(tokens: Sequence[Token]) -> list[Token]:
    """Each parameter loses its attribute function_constant, since that is now a plain constant."""
    code = Brackets(tokens)
    declared = {at for _, attribute in function_constants(code) for at in attribute.group}
    marks = (at for at, word in enumerate(code.words) if word == "function_constant")
    return spliced(tokens, {at: (code.after(at + 1), []) for at in marks if at not in declared})


def metal_text(unit: Unit) -> tuple[str, str]:
    """The source for Apple's compiler, and the name by which its kernel function is loaded."""
    # MTLCompileOptions has no setting for contraction.
    pragma = "" if unit.options.contracts else "#pragma METAL fp contract(off)\n"
    named = (each.header for each in unit.program.preprocessor.left_to_compiler)
    headers = ["metal_stdlib", *(name for name in named if name.startswith("simd/"))]
    includes = "".join(f"#include <{name}>\n" for name in headers)
    # As in the model, a header or `code` may call exp without naming its namespace.
    body = render(_without_optional_parameters(unit.tokens))
    text = f"{includes}using namespace metal;\n{pragma}{body}"
    if unit.function.host_name:
        return text, unit.function.host_name
    instance = spelling(unit.function.instance)
    return (
        f'{text}#line 1 "{MAIN_FILE}"\n'
        f'template [[host_name("{_INSTANCE}")]] [[kernel]] decltype({instance}) {instance};\n'
    ), _INSTANCE


def _parameter(filling: Filling, types: Types) -> Parameter:
    """What a buffer takes, as far as its declaration says."""
    buffer = filling.buffer
    name = buffer.name.text
    if filling.form is Form.BYTES:
        return Parameter(filling.size * filling.count, Kind.STRUCT, name=name)
    try:
        layout = types.layout(buffer.type)
    except UsageError:
        if filling.form is Form.VALUE:
            raise
        casts = set()
    else:
        casts = {field.cast for field in layout.fields}
    dtype = casts.pop() if len(casts) == 1 else ""
    is_integer = dtype.startswith("i")
    if filling.form is Form.ARRAY:
        # An array of bytes or words may hold any dtype.
        element, is_const = "" if is_integer else dtype, buffer.is_const
        return Parameter(8, Kind.POINTER, element, True, True, not is_const, is_const, name=name)
    if len(layout.fields) != 1:
        return Parameter(layout.size, Kind.STRUCT, name=name)
    if is_integer:
        return Parameter(layout.size, Kind.INTEGER, bounds_threads=True, name=name)
    return Parameter(layout.size, Kind.FLOAT, dtype, name=name)


def _contents(argument: Argument) -> shader.Filling:
    if isinstance(argument, ArrayArgument):
        return argument
    if isinstance(argument, SizeArgument | StructArgument):
        return lambda sizes: argument.value(sizes).tobytes()
    return lambda sizes: argument.tobytes()


def buffer_contents(unit: Unit, kernel: Kernel) -> tuple[shader.Filling, ...]:
    """What goes in each buffer, by the same rules as the model has."""
    types = Types(unit.program.code, unit.program.declarations)
    parameters = [_parameter(each, types) for each in unit.fillings]
    words, inputs = list(unit.words), list(kernel.arguments)
    if not words and kernel.rows:
        words = arguments.infer_for_rows(parameters, inputs)
    elif not words:
        words = arguments.infer("", parameters, inputs)
    matched = arguments.match(words, parameters, {**kernel.arguments, OUT: kernel.dtype})
    if not kernel.rows:
        refuse_row_words(matched)
    return tuple(map(_contents, matched))


def _sized(
    pipeline: MetalPipeline, source: WholeKernel, unit: Unit, sizes: Mapping[str, int]
) -> MetalPipeline:
    """The pipeline with the threads and the threadgroup memory that `block` and `shared` give."""
    usual = min(BLOCK, 1 << pipeline.max_threads.bit_length() - 1)
    block = source.block if isinstance(source.block, tuple) else (str(source.block or usual),)
    x, y, z = [*(size_of(text, sizes) for text in block), 1, 1][:3]
    indices = unit.function.threadgroup_indices
    memory = {index: size_of(source.shared, sizes) // len(indices) for index in indices}
    return pipeline.sized((x, y, z), memory)


def build_native(source: WholeKernel, kernel: Kernel, unit: Unit) -> Built:
    """Compile the unit with Apple's compiler. `source` has the keys of the dispatch."""
    gpu, options = open_metal(), unit.options
    text, name = metal_text(unit)
    settings = Settings(options.math_mode, options.fast_functions, options.version)
    try:
        pipeline = gpu.load(text, name, unit.function.indices, settings)
    except CompileError as error:
        raise UsageError(f"it does not compile as Metal:\n{error}") from None
    contents = buffer_contents(unit, kernel)
    # An array that is given twice is one buffer, since a kernel may compare the pointers.
    repeats = ((at, contents.index(own)) for at, own in enumerate(contents) if own in contents[:at])
    absent = (
        at
        for at, own in enumerate(contents)
        if unit.fillings[at].form is Form.ARRAY and not isinstance(own, ArrayArgument)
    )
    pipeline = dataclasses.replace(pipeline, repeats=tuple(repeats), absent=tuple(absent))
    names = tuple(each.name.text for each in unit.function.buffers)
    runner: Runner
    if kernel.rows:
        if source.per_block:
            raise UsageError("a row kernel has no `per_block`. Give its `grid`, such as rows/4.")
        for cols in kernel.rows.cols:  # Refuses a threadgroup above the limit before any sweep.
            _sized(pipeline, source, unit, row_sizes(1, cols))
        runner = ShaderRowRunner(
            kernel,
            lambda sizes: _sized(pipeline, source, unit, sizes),
            contents,
            names,
            source.grid,
            unit.program.warnings,
        )
    elif isinstance(source.block, tuple):
        raise UsageError("only a row kernel's `block` may have several sizes or an expression.")
    else:
        sized = _sized(pipeline, source, unit, {"n": TILE})
        per_group = source.per_block or sized.threads[0]
        tried = shader.ShaderRunner(
            sized, contents, kernel.dtype, per_group, host_device(), grid=source.grid
        ).tried_out(kernel, names)
        runner = dataclasses.replace(tried, warnings=(*unit.program.warnings, *tried.warnings))
    device = f"{gpu.name}, {gpu.driver}"
    placement = Placement(
        "metal", device, "Metal kernels", compiler="Metal", family=f"metal on {gpu.name}"
    )
    # The system is part of the hash, since it holds the compiler and the built-ins.
    code = [token.text for token in (*unit.tokens, *unit.function.instance)]
    parts = (code, dataclasses.astuple(options), source.launch_keys, device)
    return Built(runner, placement, hashlib.sha256(repr(parts).encode()).hexdigest()[:16])
