"""Times the audit of a WGSL function on all 2^32 float32 inputs, and says where the time goes.

The peer only moves the data: it uploads each chunk of inputs from the host, runs the same shader
and reads the results back, with no judge. It is timed on 2^28 inputs and scaled.

    python benchmarks/wgsl_sweep.py [--backend emulator]

With `--backend emulator` the CPU judges the results, as on a machine with no NVIDIA GPU.
"""

import argparse
import collections
import functools
import time

import numpy as np

import ulpcheck
from ulpcheck.backends import webgpu
from ulpcheck.backends.shader import ShaderRunner

KERNEL = {"language": "wgsl", "expr": "exp(x) - 1.0", "ref": "np.expm1(x)"}
PEER = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    y[id.x] = exp(x[id.x]) - 1.0;
}
"""
STAGES = {
    "all dispatches": (ShaderRunner, "_dispatch"),
    "  recognising sequences": (webgpu, "as_sequence"),
    "  uploading": (webgpu.Adapter, "_upload"),
    "  encoding": (webgpu.Adapter, "_encode"),
    "  waiting and reading back": (webgpu.Adapter, "_read"),
}


def time_stages():
    """Wraps each stage in a timer, and returns the seconds by stage, summed over threads."""
    seconds = collections.Counter()

    def timed(label, function, *args):
        start = time.perf_counter()
        result = function(*args)
        seconds[label] += time.perf_counter() - start
        return result

    for label, (owner, name) in STAGES.items():
        own = functools.partial(timed, label, getattr(owner, name))
        setattr(owner, name, lambda *args, own=own: own(*args))
    return seconds


def peer_seconds(chunk=1 << 23, chunks=32):
    import wgpu

    device = wgpu.gpu.request_adapter_sync(
        power_preference="high-performance"
    ).request_device_sync()
    module = device.create_shader_module(code=PEER)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    x, y = (device.create_buffer(size=4 * chunk, usage="STORAGE|COPY_DST|COPY_SRC") for _ in "xy")
    entries = [{"binding": i, "resource": {"buffer": own}} for i, own in enumerate((x, y))]
    group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    start = time.perf_counter()
    for first in range(0, chunks * chunk, chunk):
        device.queue.write_buffer(x, 0, np.arange(first, first + chunk, dtype=np.uint32))
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, group)
        compute.dispatch_workgroups(chunk // 256)
        compute.end()
        device.queue.submit([encoder.finish()])
        device.queue.read_buffer(y)
    return (time.perf_counter() - start) * 2**32 / (chunks * chunk)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backend", default="auto")
    backend = parser.parse_args().backend
    seconds, start = time_stages(), time.perf_counter()
    report = ulpcheck.audit(ulpcheck.Kernel(**KERNEL), exhaustive=True, backend=backend)
    elapsed, (result,) = time.perf_counter() - start, report.results
    print(report.environment.device)
    print(f"{result.inputs:,} inputs, exhaustive: {result.exhaustive}, digest {result.digest}")
    print(f"{'the audit, compiling included':32}{elapsed:6.1f} s")
    for label in STAGES:
        print(f"{label:32}{seconds[label]:6.1f} s", flush=True)
    peer = peer_seconds()
    print(f"{'the peer':32}{peer:6.1f} s, which is {peer / elapsed:.1f} times the audit")


if __name__ == "__main__":
    main()
