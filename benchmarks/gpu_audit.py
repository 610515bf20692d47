"""Times whole audits of all 2^32 float32 inputs on a GPU, beside the same audit in CuPy.

    python -m benchmarks.gpu_audit [--commands]

An audit is timed from the call of `ulpcheck.audit` to its report, with the digest and the arbiter.
The peer launches the same compiled kernels, and keeps one measure of error and no digest.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

import cupy
import numpy as np

import ulpcheck
from benchmarks.peers import FUNCTIONS, array_audit, seconds, sweeper_for

PEER_CHUNK = 1 << 26

WHOLE_KERNEL = """
extern "C" __global__ void whole(const float* x, float* out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = expm1f(x[i]);
}"""


def peer_seconds(name, mode="precise,fast"):
    runners = sweeper_for("cuda", expr=f"{name}f(x)", mode=mode).runners
    outs = [cupy.empty(PEER_CHUNK, cupy.uint32) for _ in runners]
    offsets = cupy.arange(PEER_CHUNK, dtype=cupy.uint32)

    def audit():
        for start in range(0, 2**32, PEER_CHUNK):
            x = offsets + np.uint32(start)
            for runner, out in zip(runners, outs, strict=True):
                runner.device.run([runner.bind([x], out)])
            array_audit(cupy, name, x.view(np.float32), [out.view(np.float32) for out in outs])
        cupy.cuda.Device().synchronize()

    return seconds(audit, 1)


def time_audit(title, name, peer, **source):
    """Prints a line of the table, and returns the first call's time and the speed-up."""

    def audit():
        report = ulpcheck.audit(ulpcheck.Kernel(ref=f"np.{name}(x)", **source), backend="cuda")
        assert all(result.exhaustive for result in report.results)

    first, later = seconds(audit, 1, warm=False), seconds(audit, 5, warm=False)
    times = f"{first:6.2f} s {later * 1e3:7.1f} ms {peer * 1e3:6.0f} ms"
    print(f"{title:22} {times} {peer / later:6.1f}", flush=True)
    return first, peer / later


def time_audits(folder):
    peers = {name: peer_seconds(name) for name in FUNCTIONS}
    device = ulpcheck.audit("sqrt", backend="cuda").environment.device
    print(f"{device:22}    first      later      peer  ratio")
    plain = [time_audit(f"{n}f(x)", n, peers[n], expr=f"{n}f(x)") for n in FUNCTIONS]
    in_header = []
    for name in FUNCTIONS:
        header = folder / f"{name}.cuh"
        header.write_text(f"__device__ float mine(float x) {{ return {name}f(x); }}\n")
        source = {"expr": "mine(x)", "include": str(header)}
        in_header.append(time_audit(f"{name} in a header", name, peers[name], **source))
    time_audit("a __global__ kernel", "expm1", peers["expm1"], code=WHOLE_KERNEL, entry="whole")
    time_audit("torch.expm1", "expm1", peer_seconds("expm1", "precise"), python="torch:expm1")
    for title, rows in (("expressions", plain), ("headers", in_header)):
        print(
            f"Geometric mean for {title}: {geometric_mean(r for _, r in rows):.1f} times the peer."
        )
    print(f"First audit of a new expression: {median(first for first, _ in plain):.2f} s.")


def time_command(folder, *words):
    environment = os.environ | {"ULPCHECK_CACHE_DIR": tempfile.mkdtemp(dir=folder)}

    def run():
        command = [sys.executable, "-m", "ulpcheck", *words]
        assert subprocess.run(command, env=environment, stdout=subprocess.DEVNULL).returncode < 2

    cold, warm = (seconds(run, 1, warm=False) for _ in range(2))
    print(f"ulpcheck {' '.join(words)}: {cold:.1f} s cold, {warm:.1f} s warm.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", action="store_true", help="time whole processes too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ULPCHECK_CACHE_DIR"] = folder
        time_audits(Path(folder))
        if options.commands:
            compileall.compile_dir(Path(ulpcheck.__file__).parent, quiet=1)  # As pip does.
            time_command(folder, "run")
            time_command(folder, "run", "unary")


if __name__ == "__main__":
    main()
