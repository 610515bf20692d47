"""A kernel that is launched as it stands: how its parameters are filled, and a trial launch."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ulpcheck.backends.device import Device
from ulpcheck.backends.runner import TILE, marker
from ulpcheck.config import values
from ulpcheck.errors import BackendError, UsageError, within
from ulpcheck.floats.dtypes import Array
from ulpcheck.frontends.compiled import BLOCK, BLOCK_KEY, CompiledRunner, block_size
from ulpcheck.frontends.compiled_rows import CompiledRowRunner
from ulpcheck.frontends.lifting import DebugBuild
from ulpcheck.frontends.protocol import HasPtx
from ulpcheck.frontends.source_lines import Locator
from ulpcheck.model.kernel import ARGUMENTS, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.rows import WHOLE
from ulpcheck.ptx.parameters import Kind, Parameter
from ulpcheck.toolchain.arguments import (
    OUT,
    ZEROS,
    Argument,
    ArrayArgument,
    arrays_among,
    infer,
    infer_for_rows,
    match,
)
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.signature import read_signature

_MARGIN = 64  # How many times its own length a trial's array is given to overrun into.


@dataclass(frozen=True, kw_only=True)
class WholeKernel(HasPtx):
    """What a __global__ function and an entry of a PTX file share."""

    KEYS: ClassVar[Mapping[str, Key]] = {
        "entry": Key(values.text, "NAME", "The __global__ kernel to launch.", by_case=True),
        "args": Key(values.words, "LIST", "Its parameters in order, such as n,x,out,0.5."),
        "block": BLOCK_KEY,
        "per_block": Key(values.whole(1, 1 << 20), "N", "Elements that one block handles."),
        "grid": Key(
            values.sizes, "SIZES", "Blocks in a launch. [a row kernel has one for each row]"
        ),
        "shared": Key(values.size, "BYTES", "Dynamic shared memory, such as 4*cols."),
    }
    takes_rows = True

    entry: str = ""
    args: tuple[str, ...] = ()
    block: int | tuple[str, ...] | None = None
    per_block: int | None = None
    grid: tuple[str, ...] = ()
    shared: str = ""

    @property
    def launch_keys(self) -> tuple[object, ...]:
        """The keys that the code's hash covers. Baselines hold hashes without the last two."""
        keys = (self.args, self.block, self.per_block)
        return (*keys, self.grid, self.shared) if self.grid or self.shared else keys

    def argument_text(self) -> str:
        return " ".join(self.args)

    def as_debug_build(self, kernel: Kernel, module: Module, debug: Module) -> DebugBuild:
        """A debug build with its launch. Only the optimised `module` shows what parameters do."""
        with within(f'Kernel "{kernel.name}"'):
            signature = read_signature(module)
            inputs = list(kernel.arguments)
            words = self.args or infer(module.entry, signature.parameters, inputs)
            arguments = match(words, signature.parameters, {**kernel.arguments, OUT: kernel.dtype})
            refuse_row_words(arguments)
        usual = signature.required_block[0] if signature.required_block else BLOCK
        block = self.block if isinstance(self.block, int) else usual
        debug = dataclasses.replace(debug, entry=module.entry)
        return DebugBuild(debug, arguments, block, self.per_block)

    def runner(
        self,
        kernel: Kernel,
        module: Module,
        device: Device,
        notes: Sequence[str],
        declared: HasPtx | None = None,
    ) -> CompiledRunner | CompiledRowRunner:
        """Load the module, match `args` to its parameters, and try one launch.

        `declared` is the source that the kernel's builds have, if this one was derived from it.
        """
        locate = Locator(declared or self, kernel, module, device.arch)
        with within(f'Kernel "{kernel.name}"'):
            if kernel.rows:
                return self._row_runner(kernel, module, device, notes, locate)
            signature = read_signature(module)
            parameters = signature.parameters
            words = self.args or tuple(infer(module.entry, parameters, list(kernel.arguments)))
            arguments = match(words, parameters, {**kernel.arguments, OUT: kernel.dtype})
            refuse_row_words(arguments)
            nulls = tuple(
                at
                for at, (own, given) in enumerate(zip(parameters, arguments, strict=True))
                if own.kind == Kind.POINTER and isinstance(given, np.integer) and not given
            )
            function = device.load(
                dataclasses.replace(module, null_parameters=nulls),
                module.entry,
                locate,
            )
            block = block_size(self.block, function, signature.required_block)
            per_block = self.per_block or block
            runner = CompiledRunner(
                device,
                module,
                function,
                block,
                per_block,
                words,
                arguments,
                (),
                self.grid,
                self.shared,
            )
            others = _other_outputs(arguments, parameters, _try_out(kernel, runner))
        return dataclasses.replace(runner, notes=(*notes, *others))

    def _row_runner(
        self, kernel: Kernel, module: Module, device: Device, notes: Sequence[str], locate: Locator
    ) -> CompiledRowRunner:
        """It needs no trial, since each of its launches is checked."""
        assert kernel.rows
        if self.per_block:
            raise UsageError("a row kernel has no `per_block`. Give its `grid`, such as rows/4.")
        signature = read_signature(module)
        words = self.args or tuple(infer_for_rows(signature.parameters, list(kernel.arguments)))
        arguments = match(words, signature.parameters, {**kernel.arguments, OUT: kernel.dtype})
        shapes = kernel.rows.shapes
        for item in arrays_among(arguments):
            if any(shapes[name] != WHOLE for name in item.parts):
                raise UsageError(f"each array of {item.name} needs the shape rows,cols.")
            if item.starts_as in shapes and any(
                kernel.rows.dimensions(OUT, 1, cols)
                != kernel.rows.dimensions(item.starts_as, 1, cols)
                for cols in kernel.rows.cols
            ):
                raise UsageError(f"out={item.starts_as} needs the two to have the same shape.")
        function = device.load(module, module.entry, locate)
        if isinstance(self.block, tuple):
            block = self.block
        elif signature.required_block[1:] and self.block is None:
            block = tuple(map(str, signature.required_block))
        else:
            block = (str(block_size(self.block, function, signature.required_block)),)
        return CompiledRowRunner(
            kernel,
            device,
            module,
            function,
            words,
            arguments,
            self.grid,
            block,
            self.shared,
            tuple(notes),
        )


def refuse_row_words(arguments: Sequence[Argument]) -> None:
    """Refuse the arrays that only a row kernel can be given."""
    for item in arrays_among(arguments):
        in_struct = not any(item is other for other in arguments)
        if in_struct or item.starts_as == ZEROS or item.name not in (*ARGUMENTS, OUT):
            raise UsageError(
                "only a row kernel takes scratch, cat(x, y), out=0 or an array inside a struct. "
                "Give it row lengths, such as --cols 1024."
            )


def _try_out(kernel: Kernel, runner: CompiledRunner) -> list[str]:
    """Launch once with room to spare, and return the names of the arrays that changed.

    On a GPU, an overrun would land in the judge's arrays.
    """
    device, span = runner.device, runner.span(TILE)
    size = TILE + span + _MARGIN * min(span, 16 * TILE)
    before: dict[str, Array] = {OUT: np.full(size, marker(kernel.dtype), kernel.dtype.unsigned)}
    for name, dtype in kernel.arguments.items():
        low, high = kernel.domain.get(name, (2, 2))
        before[name] = np.repeat(dtype.round([min(max(2, low), high)]), size)
    for item in runner.arguments:
        if isinstance(item, ArrayArgument) and item.starts_as:
            before[OUT] = before[item.starts_as]
    arrays = {name: device.upload(array) for name, array in before.items()}
    advice = (
        "Check `args` (n/4 counts vectors of four), `dtype`, and that `per_block` is what one "
        "block really handles."
    )
    try:
        device.run([runner.launch({name: a[TILE:] for name, a in arrays.items()}, TILE)])
        after = {name: device.download(array) for name, array in arrays.items()}
    except BackendError as error:
        raise BackendError(f'Kernel "{kernel.name}" failed in a trial. {error} {advice}') from None
    for name, array in after.items():
        changed = array != before[name]
        if changed[:TILE].any() or changed[TILE + span :].any():
            raise UsageError(f"it writes outside the array {name}. {advice}")
    return [name for name, array in after.items() if (array != before[name]).any()]


def _other_outputs(
    arguments: Sequence[Argument], parameters: Sequence[Parameter], changed: Sequence[str]
) -> tuple[str, ...]:
    """A warning if the kernel writes to anything but `out`, by its code or in the trial."""
    others = [name for name in changed if name != OUT]
    for position, (argument, parameter) in enumerate(zip(arguments, parameters, strict=True), 1):
        if parameter.kind != Kind.POINTER or not parameter.is_written or parameter.is_const:
            continue
        if not isinstance(argument, ArrayArgument):
            others.append(f"parameter {position} (given as null)")
        elif argument.name != OUT:
            others.append(argument.name)
    if not others:
        return ()
    return (
        f"The kernel can also write to {' and '.join(dict.fromkeys(others))}, which was not "
        "judged. Declare a kernel for each output, with `out` in that place of `args`.",
    )
