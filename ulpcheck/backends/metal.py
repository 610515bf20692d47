"""Runs Metal source on a Mac, through pyobjc.

This has never run on Apple hardware. So it checks itself on known results before it is used.
"""

import dataclasses
import functools
import platform
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpcheck.backends.shader import Sizes, check_group_size
from ulpcheck.errors import BackendError, UlpcheckError, UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.toolchain.nvrtc import CompileError

_OR_MODEL = "On Linux, --backend metal-model runs a model of Metal."
_MATH_MODES = {
    "safe": "MTLMathModeSafe",
    "relaxed": "MTLMathModeRelaxed",
    "fast": "MTLMathModeFast",
}
# Metal checks no index, so each buffer ends in a guard that shows a write past its end.
_GUARD_BYTES, _GUARD = 1 << 16, 0xFF
_MOST_GROUPS = 1 << 16  # Metal names no limit. Short dispatches keep clear of its watchdog.

_SELF_CHECK = """
#include <metal_stdlib>
using namespace metal;
kernel void check(device const float* x [[buffer(0)]], device float* out [[buffer(2)]],
                  constant uint& count [[buffer(5)]], uint i [[thread_position_in_grid]]) {
    if (i < count) out[i] = i == 0 ? (x[0] + x[1]) - x[0] : x[i] * 3.0f;
}
"""

_OPENING = threading.Lock()


@dataclass(frozen=True)
class Settings:
    """The options of Apple's compiler."""

    math_mode: str = "safe"  # safe, relaxed or fast
    fast_functions: bool = False
    version: int = 0  # Such as 310 for Metal 3.1. With 0 it is the system's latest.


class MetalGpu:
    """One of a Mac's GPUs."""

    def __init__(self, metal: Any, objc: Any, device: Any) -> None:
        self.metal, self.objc, self.device = metal, objc, device
        self.queue = device.newCommandQueue()  # Several threads may use one queue.
        self.name = str(device.name())
        self.driver = f"macOS {platform.mac_ver()[0]}"
        # Before macOS 15, one switch sets both the math mode and the functions.
        self.has_two_settings = hasattr(metal.MTLCompileOptions.new(), "setMathMode_")

    def _options(self, settings: Settings) -> Any:
        metal, options = self.metal, self.metal.MTLCompileOptions.new()
        if settings.version:
            # MTLLanguageVersion has the major number in its upper 16 bits.
            options.setLanguageVersion_(settings.version // 100 << 16 | settings.version // 10 % 10)
        if self.has_two_settings:
            options.setMathMode_(getattr(metal, _MATH_MODES[settings.math_mode]))
            options.setMathFloatingPointFunctions_(
                metal.MTLMathFloatingPointFunctionsFast
                if settings.fast_functions
                else metal.MTLMathFloatingPointFunctionsPrecise
            )
        elif (settings.math_mode, settings.fast_functions) in (("safe", False), ("fast", True)):
            options.setFastMathEnabled_(settings.fast_functions)
        else:
            raise UsageError(
                f"{self.driver} has one switch for all of fast math, and this mode needs macOS 15. "
                "Use the modes precise and fast."
            )
        return options

    def load(
        self, text: str, entry: str, indices: Sequence[int], settings: Settings
    ) -> "MetalPipeline":
        """Compile one kernel function, whose buffers have these indices."""
        device = self.device
        with self.objc.autorelease_pool():
            options = self._options(settings)
            library, error = device.newLibraryWithSource_options_error_(text, options, None)
            if library is None:
                raise CompileError(str(error.localizedDescription()))
            # A function in a namespace is listed with that before its name.
            names = [name for name in library.functionNames() if name.split("::")[-1] == entry]
            if len(names) != 1:
                raise CompileError(f'Apple\'s compiler made no single function "{entry}".')
            function = library.newFunctionWithName_(names[0])
            # Metal ends the process if a pipeline is made of a function that still has these.
            if unset := sorted(function.functionConstantsDictionary() or ()):
                raise UsageError(
                    f"{unset[0]} is a function constant. Give it a value: -D {unset[0]}=VALUE."
                )
            state, error = device.newComputePipelineStateWithFunction_error_(function, None)
            if state is None:
                raise CompileError(str(error.localizedDescription()))
        return MetalPipeline(self, state, tuple(indices))


@dataclass(frozen=True)
class MetalPipeline:
    """A compiled kernel function. Its arrays are NumPy's."""

    gpu: MetalGpu
    state: Any
    indices: tuple[int, ...]  # Of its buffers.
    threads: Sizes = (1, 1, 1)  # In a threadgroup.
    memory: tuple[tuple[int, int], ...] = ()  # The index and bytes of each threadgroup parameter.
    repeats: tuple[tuple[int, int], ...] = ()  # Each buffer that is an earlier one, and which.
    absent: tuple[int, ...] = ()  # The buffers that are null pointers.
    max_groups: int = _MOST_GROUPS

    @property
    def max_threads(self) -> int:
        """It may be below the device's limit, for a kernel that needs many registers."""
        return int(self.state.maxTotalThreadsPerThreadgroup())

    @property
    def max_buffer_bytes(self) -> int:
        return int(self.gpu.device.maxBufferLength()) - _GUARD_BYTES

    def sized(self, threads: Sizes, memory: Mapping[int, int]) -> "MetalPipeline":
        """The pipeline with a threadgroup that fits. Metal would skip a larger one in silence."""
        device, name = self.gpu.device, self.gpu.name
        each = device.maxThreadsPerThreadgroup()
        limits = (each.width, each.height, each.depth)
        owner = f"{name} for this kernel"
        check_group_size(threads, self.max_threads, limits, "threadgroup", owner)
        lengths = {index: -(-size // 16) * 16 for index, size in memory.items()}
        total = self.state.staticThreadgroupMemoryLength() + sum(lengths.values())
        if total > (most := device.maxThreadgroupMemoryLength()):
            raise UsageError(
                f"it has {total:,} bytes of threadgroup memory, and the limit on {name} is "
                f"{most:,}."
            )
        return dataclasses.replace(self, threads=threads, memory=tuple(lengths.items()))

    def _buffer(self, array: Array) -> tuple[Any, Array]:
        """A buffer that holds the array and a guard, and a view of its bytes."""
        size, shared = array.nbytes + _GUARD_BYTES, self.gpu.metal.MTLResourceStorageModeShared
        buffer = self.gpu.device.newBufferWithLength_options_(size, shared)
        if buffer is None:
            raise BackendError(f"{self.gpu.name} has no room for a buffer of {size:,} bytes.")
        view = np.frombuffer(buffer.contents().as_buffer(size), np.uint8)
        view[: array.nbytes], view[array.nbytes :] = array.view(np.uint8), _GUARD
        return buffer, view

    def run(self, contents: Sequence[Array], results: Mapping[int, Array], groups: Sizes) -> None:
        metal = self.gpu.metal
        with self.gpu.objc.autorelease_pool():
            buffers = [self._buffer(array) for array in contents]
            for position, earlier in self.repeats:
                buffers[position] = buffers[earlier]
            commands = self.gpu.queue.commandBuffer()
            encoder = commands.computeCommandEncoder()
            encoder.setComputePipelineState_(self.state)
            for position, index in enumerate(self.indices):
                buffer = None if position in self.absent else buffers[position][0]
                encoder.setBuffer_offset_atIndex_(buffer, 0, index)
            for index, size in self.memory:
                encoder.setThreadgroupMemoryLength_atIndex_(size, index)
            encoder.dispatchThreadgroups_threadsPerThreadgroup_(
                metal.MTLSize(*groups), metal.MTLSize(*self.threads)
            )
            encoder.endEncoding()
            commands.commit()
            commands.waitUntilCompleted()
            if commands.status() != metal.MTLCommandBufferStatusCompleted:
                raise BackendError(f"{self.gpu.name} failed: {commands.error()}")
            for index, (_, view) in zip(self.indices, buffers, strict=True):
                if view[-_GUARD_BYTES:].min() != _GUARD:
                    raise UsageError(
                        f"it writes past the end of buffer {index}. Check `args`, `dtype`, and "
                        "that `per_block` is what one threadgroup really handles."
                    )
            for position, result in results.items():
                result[:] = buffers[position][1][: result.nbytes].view(result.dtype)


def _check_itself(gpu: MetalGpu) -> None:
    """Check buffers, indices and groups, that an unwritten result stays, and that math is safe."""
    x = np.arange(128, dtype=np.float32)
    x[0] = 1e10  # Adding x[1] to it changes nothing, unless the compiler regroups the sum.
    got, due = np.full(128, -1, np.float32), 3 * x
    due[0], due[100:] = 0, -1
    try:
        pipeline = gpu.load(_SELF_CHECK, "check", (0, 2, 5), Settings()).sized((32, 1, 1), {})
        pipeline.run([x, got, np.array([100], np.uint32)], {1: got}, (4, 1, 1))
        fault = "" if np.array_equal(got, due) else f"{(got != due).sum()} of 128 results are wrong"
    except UlpcheckError as error:
        fault = str(error)
    if fault:
        raise BackendError(
            f"The backend metal failed its check of itself on {gpu.name}, so it gives no verdict: "
            f"{fault}. Please report this as a bug."
        )


@functools.cache
def _opened() -> MetalGpu:
    if platform.system() != "Darwin":
        raise BackendError(f"The backend metal needs a Mac. {_OR_MODEL}")
    try:
        import Metal
        import objc
    except ImportError:
        raise BackendError(
            "The backend metal needs pyobjc. Install ulpcheck's extra `metal`, or run: "
            "pip install pyobjc-framework-Metal"
        ) from None
    # MTLCreateSystemDefaultDevice can be nil where nobody is logged in, as in CI.
    devices = sorted(Metal.MTLCopyAllDevices() or (), key=lambda device: device.isLowPower())
    if not devices:
        raise BackendError(f"This Mac has no Metal device. {_OR_MODEL}")
    gpu = MetalGpu(Metal, objc, devices[0])
    _check_itself(gpu)
    return gpu


def open_metal() -> MetalGpu:
    """The Mac's GPU, or the faster one if it has two. Always the same one."""
    with _OPENING:
        return _opened()
