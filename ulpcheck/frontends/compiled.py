"""Runs compiled code, on a GPU or on the emulator."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.backends.device import Device, DeviceArray, Function, Launch
from ulpcheck.backends.runner import TILE, Step, marker
from ulpcheck.config.keys import within
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.model.kernel import ARGUMENTS, Build, Kernel, Source
from ulpcheck.ptx.parameters import Kind, Parameter
from ulpcheck.toolchain import nvcc
from ulpcheck.toolchain.arguments import OUT, Argument, ArrayArgument, Count, infer, match
from ulpcheck.toolchain.build import compile_kernel, takes_count
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.signature import read_signature

BLOCK = 256
_MARGIN = 64  # How many times its own length a trial's array is given to overrun into.


@dataclass(frozen=True)
class CompiledRunner:
    device: Device
    module: Module
    function: Function
    block: int
    per_block: int
    words: tuple[str, ...]  # `args`, as given or inferred.
    arguments: tuple[Argument, ...]
    notes: tuple[str, ...]

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.notes, *self.function.warnings)

    def span(self, count: int) -> int:
        """How many elements a launch touches. A kernel with no count fills its last block."""
        counted = any(isinstance(argument, Count) for argument in self.arguments)
        return count if counted else -(-count // self.per_block) * self.per_block

    def launch(self, arrays: Mapping[str, DeviceArray], count: int) -> Launch:
        def value(argument: Argument) -> DeviceArray | np.generic:
            if isinstance(argument, ArrayArgument):
                return arrays[argument.name]
            return argument.value(count) if isinstance(argument, Count) else argument

        grid = -(-count // self.per_block)
        return Launch(self.function, grid, self.block, tuple(map(value, self.arguments)))

    def bind(self, args: Sequence[DeviceArray], out: DeviceArray) -> Step:
        given = {**dict(zip(ARGUMENTS, args, strict=False)), OUT: out}
        count, span = len(out), self.span(len(out))
        own, copies = dict(given), []
        for item in (item for item in self.arguments if isinstance(item, ArrayArgument)):
            if item.is_private or span > count:
                own[item.name] = self.device.zeros(span, given[item.name].dtype)
            if item.starts_as or own[item.name] is not given[item.name]:
                copies.append((item.name, given[item.starts_as or item.name]))
        launch = self.launch(own, count)
        if not copies:
            return launch

        def step() -> None:
            for name, values in copies:
                np.copyto(own[name][:count], values)
            self.device.run([launch])
            if span > count:
                np.copyto(out, own[OUT][:count])

        return step


def _block(source: Source, function: Function, required: tuple[int, ...]) -> int:
    if math.prod(required[1:]) > 1:
        raise UsageError("it requires blocks of several dimensions, and only one is supported.")
    if required and source.block not in (None, required[0]):
        raise UsageError(f"it requires a `block` of {required[0]} threads, not {source.block}.")
    most = function.max_block
    if source.block and source.block > most:
        raise UsageError(
            f"it allows at most {most} threads in a block, not {source.block}. Lower `block`."
        )
    return source.block or (required[0] if required else min(BLOCK, 1 << most.bit_length() - 1))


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
    arrays = {name: device.upload(values) for name, values in before.items()}
    advice = (
        "Check `args` (n/4 counts vectors of four), `dtype`, and that `per_block` is what one "
        "block really handles."
    )
    try:
        device.run([runner.launch({name: a[TILE:] for name, a in arrays.items()}, TILE)])
        after = {name: device.download(array) for name, array in arrays.items()}
    except BackendError as error:
        raise BackendError(f'Kernel "{kernel.name}" failed in a trial. {error} {advice}') from None
    for name, values in after.items():
        changed = values != before[name]
        if changed[:TILE].any() or changed[TILE + span :].any():
            raise UsageError(f"it writes outside the array {name}. {advice}")
    return [name for name, values in after.items() if (values != before[name]).any()]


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


def _notes(kernel: Kernel, build: Build, module: Module) -> tuple[str, ...]:
    if module.nvcc:
        added = (f"{name} adds: {flags}" for name, flags in nvcc.added_flags().items())
        return (f"It was compiled with {module.nvcc}, not NVRTC.", *added)
    sharing = sum(other.source.ptx == build.source.ptx for other in kernel.builds)
    if build.source.ptx and build.mode.flags and sharing > 1:
        return ("Flags do not change finished PTX. Give each mode its own: ptx.MODE = FILE.",)
    return ()


def compiled_runner(kernel: Kernel, build: Build, device: Device) -> CompiledRunner:
    source = build.source
    module = compile_kernel(kernel, build, device.arch)
    with within(f'Kernel "{kernel.name}"'):
        arguments: tuple[Argument, ...]
        if not source.expr:
            signature = read_signature(module)
            parameters, required = signature.parameters, signature.required_block
            words = source.args or tuple(infer(module.entry, parameters, list(kernel.arguments)))
            arguments = match(words, parameters, {**kernel.arguments, OUT: kernel.dtype})
        elif source.args or source.per_block:
            raise UsageError("`args` and `per_block` go with `entry` or `ptx`, not with `expr`.")
        else:
            names, counted, required = (*kernel.arguments, OUT), takes_count(build), ()
            words = (*names, *["n"] * counted)
            arguments = (*map(ArrayArgument, names), *[Count(4, 1)] * counted)
        function = device.load(module, module.entry)
        block = _block(source, function, required)
        launch = (block, source.per_block or block, words, arguments)
        runner = CompiledRunner(device, module, function, *launch, _notes(kernel, build, module))
        if source.expr:
            return runner
        others = _other_outputs(arguments, parameters, _try_out(kernel, runner))
        return dataclasses.replace(runner, notes=(*runner.notes, *others))
