"""Runs WGSL on any adapter that the wgpu package finds: Vulkan, Metal, Direct3D 12 or OpenGL."""

import contextlib
import functools
import logging
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpcheck.backends.device import DeviceArray
from ulpcheck.backends.shader import Sizes, check_group_size
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.toolchain.nvrtc import CompileError

_WANTED_FEATURES = ("shader-f16", "subgroup", "subgroup-barrier")

# A sweep's inputs and the marker are arithmetic sequences of 32-bit words. The adapter writes
# those itself, which saves two of the three transfers.
_SEQUENCE_FROM = 1 << 16  # Words. Fewer are uploaded sooner.
_SEQUENCE_GROUPS = 1024
_SEQUENCE = """
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(0) @binding(1) var<uniform> first_and_step: vec2<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    for (var i = id.x; i < arrayLength(&words); i += 64u * groups.x) {
        words[i] = first_and_step.x + i * first_and_step.y;
    }
}
"""

_OPENING = threading.Lock()


@dataclass(frozen=True, order=True)
class Slot:
    """Where a shader expects a buffer."""

    group: int
    binding: int
    kind: str  # As WebGPU names it: "uniform", "storage" or "read-only-storage".


def as_sequence(array: DeviceArray) -> tuple[int, int] | None:
    """The first word and the step, if a long array's words rise evenly, modulo 2^32."""
    if array.nbytes < 4 * _SEQUENCE_FROM or array.nbytes % 4:
        return None
    words = array.view(np.uint32)
    first, second = words[:2].tolist()
    step = (second - first) % (1 << 32)
    return (first, step) if (words[1:] - words[:-1] == np.uint32(step)).all() else None


def _whole_words(array: DeviceArray) -> DeviceArray:
    """The array's bytes in host memory, padded to the multiple of four that WebGPU copies."""
    data = (array if isinstance(array, np.ndarray) else array.get()).reshape(-1).view(np.uint8)
    return np.pad(data, (0, -len(data) % 4)) if len(data) % 4 else data


class Adapter:
    """A device of wgpu's, with buffers that all of its pipelines take turns to use."""

    def __init__(self, wgpu: Any, adapter: Any) -> None:
        info = adapter.info
        self.name: str = info["device"]
        self.api: str = info["backend_type"]
        self.driver: str = info["description"]
        self.is_cpu: bool = info["adapter_type"] == "CPU"
        self.compiler = f"wgpu {wgpu.__version__}"
        self.features = [name for name in _WANTED_FEATURES if name in adapter.features]
        self.limits: Mapping[str, int] = adapter.limits
        self._wgpu, self._lock = wgpu, threading.RLock()
        self._device = adapter.request_device_sync(
            required_features=self.features, required_limits=adapter.limits
        )
        self._buffers: dict[tuple[str, int], Any] = {}

    @property
    def description(self) -> str:
        """The adapter and its driver."""
        return ", ".join(part for part in (f"{self.name} through {self.api}", self.driver) if part)

    @property
    def family(self) -> str:
        """The adapter, without the versions that a driver may put in brackets after its name."""
        name = re.sub(r" \(.*\)$", "", self.name)
        return f"wgpu on {name} through {self.api}"

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (self._wgpu.GPUError, RuntimeError) as error:
                raise BackendError(f"{self.name} failed: {' '.join(str(error).split())}") from error

    def check_workgroup(self, size: Sizes, memory: int = 0) -> None:
        """Refuse a workgroup with too many threads, or too many bytes of workgroup memory.

        wgpu checks neither the memory, nor a size that comes from an override.
        """
        x, y, z = (self.limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz")
        most = self.limits["max-compute-invocations-per-workgroup"]
        check_group_size(size, most, (x, y, z), "workgroup", self.name)
        if memory > (limit := self.limits["max-compute-workgroup-storage-size"]):
            raise UsageError(
                f"it has {memory} bytes of workgroup memory, and the limit on {self.name} is "
                f"{limit}. Use less."
            )

    def compile(self, text: str) -> Any:
        """The shader module. A CompileError holds wgpu's own message."""
        with self._turn():
            try:
                return self._device.create_shader_module(code=text)
            except self._wgpu.GPUValidationError as error:
                raise CompileError(str(error)) from None

    def load(
        self, text: str, entry: str, slots: Sequence[Slot], overrides: Mapping[str, float]
    ) -> "WgpuPipeline":
        """Compile one entry, which has a buffer in each of the slots."""
        device, stage = self._device, self._wgpu.ShaderStage.COMPUTE
        if any(slot.group >= self.limits["max-bind-groups"] for slot in slots):
            raise UsageError(
                f"the limit on {self.name} is {self.limits['max-bind-groups']} bind groups."
            )
        groups: list[list[Any]] = [[] for _ in range(1 + max(slot.group for slot in slots))]
        for slot in slots:
            own = {"binding": slot.binding, "visibility": stage, "buffer": {"type": slot.kind}}
            groups[slot.group].append(own)
        module = self.compile(text)
        with self._turn():
            try:
                layouts = [device.create_bind_group_layout(entries=own) for own in groups]
                compiled = device.create_compute_pipeline(
                    layout=device.create_pipeline_layout(bind_group_layouts=layouts),
                    compute={"module": module, "entry_point": entry, "constants": dict(overrides)},
                )
            except self._wgpu.GPUValidationError as error:
                raise CompileError(str(error)) from None
        return WgpuPipeline(self, compiled, tuple(layouts), tuple(slots))

    def _buffer(self, purpose: str, index: int, size: int) -> Any:
        """A buffer of at least `size` bytes. It is kept, since allocating is slow."""
        kept = self._buffers.get((purpose, index))
        if kept is None or kept.size < size:
            usage = "MAP_READ" if purpose == "result" else "STORAGE|UNIFORM|COPY_SRC"
            kept = self._device.create_buffer(size=size, usage=f"{usage}|COPY_DST")
            self._buffers[purpose, index] = kept
        return kept

    def _encode(
        self, encoder: Any, pipeline: "WgpuPipeline", ranges: Sequence[Any], groups: Sizes
    ) -> None:
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline.compiled)
        for group, layout in enumerate(pipeline.layouts):
            entries = [
                {"binding": slot.binding, "resource": own}
                for slot, own in zip(pipeline.slots, ranges, strict=True)
                if slot.group == group
            ]
            bound = self._device.create_bind_group(layout=layout, entries=entries)
            compute.set_bind_group(group, bound)
        compute.dispatch_workgroups(*groups)
        compute.end()

    @functools.cached_property
    def _sequence_writer(self) -> "WgpuPipeline":
        return self.load(_SEQUENCE, "main", [Slot(0, 0, "storage"), Slot(0, 1, "uniform")], {})

    def _upload(self, purpose: str, index: int, array: DeviceArray) -> Any:
        data = _whole_words(array)
        buffer = self._buffer(purpose, index, data.nbytes)
        self._device.queue.write_buffer(buffer, 0, data)
        return {"buffer": buffer, "offset": 0, "size": data.nbytes}

    def _write_sequence(self, encoder: Any, index: int, size: int, terms: tuple[int, int]) -> Any:
        target = {"buffer": self._buffer("contents", index, size), "offset": 0, "size": size}
        ranges = [target, self._upload("sequence", index, np.array(terms, np.uint32))]
        self._encode(encoder, self._sequence_writer, ranges, (_SEQUENCE_GROUPS, 1, 1))
        return target

    def _read(self, buffer: Any, size: int, result: DeviceArray) -> None:
        buffer.map_sync("READ", 0, size)
        try:
            mapped = np.frombuffer(buffer.read_mapped(copy=False), result.dtype, result.size)
            if isinstance(result, np.ndarray):
                np.copyto(result, mapped)
            else:
                result.set(mapped)
                result.device.synchronize()  # The copy must end before the memory is unmapped.
            del mapped
        finally:
            buffer.unmap()

    def run(
        self,
        pipeline: "WgpuPipeline",
        contents: Sequence[DeviceArray],
        results: Mapping[int, DeviceArray],
        groups: Sizes,
    ) -> None:
        sequences = [as_sequence(array) for array in contents]
        with self._turn():
            encoder = self._device.create_command_encoder()
            ranges = [
                self._write_sequence(encoder, index, array.nbytes, terms)
                if terms
                else self._upload("contents", index, array)
                for index, (array, terms) in enumerate(zip(contents, sequences, strict=True))
            ]
            self._encode(encoder, pipeline, ranges, groups)
            copies = {
                index: self._buffer("result", index, ranges[index]["size"]) for index in results
            }
            for index, copy in copies.items():
                own = ranges[index]
                encoder.copy_buffer_to_buffer(own["buffer"], 0, copy, 0, own["size"])
            self._device.queue.submit([encoder.finish()])
            for index, copy in copies.items():
                self._read(copy, ranges[index]["size"], results[index])


@dataclass(frozen=True)
class WgpuPipeline:
    """A compiled entry. Its arrays may be NumPy's or CuPy's."""

    adapter: Adapter
    compiled: Any
    layouts: tuple[Any, ...]  # One for each bind group.
    slots: tuple[Slot, ...]

    @property
    def max_groups(self) -> int:
        return self.adapter.limits["max-compute-workgroups-per-dimension"]

    @property
    def max_buffer_bytes(self) -> int:
        limits = self.adapter.limits
        return min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"])

    def run(
        self, contents: Sequence[DeviceArray], results: Mapping[int, DeviceArray], groups: Sizes
    ) -> None:
        self.adapter.run(self, contents, results, groups)


@functools.cache
def _opened() -> Adapter:
    if "XDG_RUNTIME_DIR" not in os.environ:
        os.environ.setdefault("NODEVICE_SELECT", "1")  # Or Mesa prints that there is no desktop.
    try:
        import wgpu
    except ImportError:
        raise BackendError(
            "WGSL needs the package wgpu. Install ulpcheck's extra `wgpu`, or run: pip install wgpu"
        ) from None
    # wgpu also logs each error that it raises, which Python would print.
    wgpu.logger.addHandler(logging.NullHandler())
    try:
        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        return Adapter(wgpu, adapter)
    except (ImportError, OSError) as error:  # Its native part is loaded only now.
        raise BackendError(
            f"wgpu cannot be loaded ({error}). Run: pip install --force-reinstall wgpu"
        ) from None
    except ValueError as error:
        raise BackendError(f"{error} Check WGPUPY_WGPU_ADAPTER_NAME.") from None
    except (RuntimeError, wgpu.GPUError) as error:
        raise BackendError(
            "wgpu found no adapter that works. Install your GPU's Vulkan driver, or Mesa's, which "
            "needs no GPU. On Debian and Ubuntu: apt-get install mesa-vulkan-drivers"
        ) from error


def open_adapter() -> Adapter:
    """The fastest adapter, or the one that WGPUPY_WGPU_ADAPTER_NAME names. Always the same one."""
    with _OPENING:
        return _opened()
