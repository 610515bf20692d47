"""Runs compiled code, on a GPU or on the emulator."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.backends.choose import Backend
from ulpcheck.backends.device import Device, DeviceArray, Function, Launch
from ulpcheck.backends.runner import Step
from ulpcheck.config import values
from ulpcheck.errors import UsageError
from ulpcheck.frontends.compiled_rows import CompiledRowRunner
from ulpcheck.frontends.protocol import Built, Placement
from ulpcheck.model.kernel import ARGUMENTS
from ulpcheck.model.key import Key
from ulpcheck.model.sizes import size_of
from ulpcheck.toolchain import nvrtc
from ulpcheck.toolchain.arguments import OUT, Argument, ArrayArgument, SizeArgument, StructArgument
from ulpcheck.toolchain.assembled import identity
from ulpcheck.toolchain.nvrtc import Module

BLOCK = 256
BLOCK_KEY = Key(values.block, "SIZES", "Threads in a block.")


@dataclass(frozen=True)
class CompiledRunner:
    """Launches one entry of a module. Its results are judged on the same device."""

    device: Device
    module: Module
    function: Function
    block: int
    per_block: int
    words: tuple[str, ...]  # `args`, as given or inferred.
    arguments: tuple[Argument, ...]
    notes: tuple[str, ...] = ()
    grid: tuple[str, ...] = ()  # Empty for as many blocks as `per_block` calls for.
    shared: str = ""

    @property
    def judge_device(self) -> Device:
        return self.device

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.notes, *self.function.warnings)

    def span(self, count: int) -> int:
        """How many elements a launch touches. A kernel with no count fills its last block."""
        counted = self.grid or any(isinstance(a, SizeArgument) for a in self.arguments)
        return count if counted else -(-count // self.per_block) * self.per_block

    def launch(self, arrays: Mapping[str, DeviceArray], count: int) -> Launch:
        sizes = {"n": count}

        def value(argument: Argument) -> DeviceArray | np.generic:
            if isinstance(argument, ArrayArgument):
                return arrays[argument.name]
            if isinstance(argument, SizeArgument | StructArgument):
                return argument.value(sizes)
            return argument

        grid = tuple(size_of(text, sizes) for text in self.grid) or -(-count // self.per_block)
        shared = size_of(self.shared, sizes) if self.shared else 0
        return Launch(self.function, grid, self.block, tuple(map(value, self.arguments)), shared)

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
            for name, array in copies:
                np.copyto(own[name][:count], array)
            self.device.run([launch])
            if span > count:
                np.copyto(out, own[OUT][:count])

        return step


def block_size(
    given: int | tuple[str, ...] | None, function: Function, required: tuple[int, ...] = ()
) -> int:
    """The threads in a block: as given, as the kernel requires, or else up to BLOCK."""
    if isinstance(given, tuple):
        raise UsageError(
            "only a row kernel's `block` may have several sizes or an expression. Give one "
            "number, or make it a row kernel with `cols`."
        )
    if math.prod(required[1:]) > 1:
        raise UsageError("it requires blocks of several dimensions, and only one is supported.")
    if required and given not in (None, required[0]):
        raise UsageError(f"it requires a `block` of {required[0]} threads, not {given}.")
    most = function.max_block
    if given and given > most:
        raise UsageError(
            f"it allows at most {most} threads in a block, not {given}. Lower `block`."
        )
    return given or (required[0] if required else min(BLOCK, 1 << most.bit_length() - 1))


def device_placement(backend: Backend, compiler: str = "") -> Placement:
    """The placement of kernels that run on the backend's own device."""
    device, notes = backend.device, (backend.note,) if backend.note else ()
    return Placement(device.backend, device.name, "compiled kernels", device.arch, compiler, notes)


def as_built(
    runner: CompiledRunner | CompiledRowRunner, backend: Backend, *launch: object
) -> Built:
    """A compiled kernel with its hash, which covers the code and the keys that launch it.

    `launch` is the entry of a PTX file, and the launch's keys as they were given.
    """
    hashed = identity(runner.module) + (repr(launch) if any(launch) else "")
    return Built(
        runner,
        device_placement(backend, runner.module.nvcc or nvrtc.version()),
        code_hash=hashlib.sha256(hashed.encode()).hexdigest()[:16],
    )
