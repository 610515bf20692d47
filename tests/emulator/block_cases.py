"""Seeded random kernels whose threads work together."""

import math
import random
from dataclasses import dataclass

import numpy as np

from tests.emulator import block_steps as steps
from ulpcheck.backends.device import Launch
from ulpcheck.toolchain.nvrtc import compile_source

WHOLE_BLOCKS = [(32,), (64,), (96,), (128,), (256,), (1024,), (32, 4), (8, 8), (16, 2, 4)]
RAGGED_BLOCKS = [(48,), (100,), (5, 7, 2), (33, 3)]
GRIDS = [(6,), (3, 2), (2, 1, 3)]
_KERNEL = """
#define SYNC {sync}
extern "C" __global__ void __launch_bounds__({n}) k(unsigned* us, float* vs) {{
  constexpr int N = {n}, BX = {x}, BY = {y}, BZ = {z};
  extern __shared__ uint4 pool[];
  int t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z), lane = t % 32;
  int i = t + N * (blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z));
  unsigned u = us[i];
  float v = vs[i];
{body}
  us[i] = u;
  vs[i] = v;
}}
"""


@dataclass(frozen=True)
class BlockCase:
    seed: int
    grid: tuple[int, ...]
    block: tuple[int, ...]
    steps: tuple[steps.Step, ...]
    flags: tuple[str, ...] = ()
    is_sound: bool = True  # Otherwise it has float atomics, or has lost some barriers.

    def source(self):
        x, y, z = (*self.block, 1, 1)[:3]
        body = "\n".join(f"  {{ {step.code} }}" for step in self.steps)
        sync = "__syncthreads()" if self.is_sound else ""
        headers = "\n".join(dict.fromkeys(step.header for step in self.steps))
        return headers + _KERNEL.format(sync=sync, n=x * y * z, x=x, y=y, z=z, body=body)

    def compile(self):
        return compile_source(self.source(), self.flags, "sm_90")

    def inputs(self):
        rng, shape = np.random.default_rng(self.seed), (math.prod(self.grid), math.prod(self.block))
        return rng.integers(2**32, size=shape, dtype=np.uint32), rng.normal(size=shape).astype("f4")

    def run(self, device, module):
        """The bits of every thread's `u` and `v`, and the function that ran."""
        function, arrays = device.load(module, "k"), tuple(map(device.upload, self.inputs()))
        device.run([Launch(function, self.grid, self.block, arrays, 16 * math.prod(self.block))])
        return np.stack([device.download(x).view(np.uint32) for x in arrays]), function

    def expected(self):
        u, v = self.inputs()
        for step in self.steps:
            u, v = step.model(u, v)
        return np.stack([u, v.view(np.uint32)])


def of_steps(seed, block, makers, **settings):
    rng = random.Random(seed)
    made = tuple(make(rng, math.prod(block)) for make in makers)
    return BlockCase(seed, rng.choice(GRIDS), block, made, **settings)


def random_case(seed):
    """Of every 20 kernels, one uses a library and two are unsound."""
    rng = random.Random(seed)
    if seed % 5 == 4:
        block, makers = rng.choice(RAGGED_BLOCKS), (*steps.ANY_BLOCK, steps.arithmetic)
    else:
        block = rng.choice(WHOLE_BLOCKS)
        makers = (*steps.ANY_BLOCK, *steps.WHOLE_WARPS, steps.shuffle, *steps.UNMODELLED)
    chosen = rng.choices(makers, k=rng.randint(2, 5))
    if seed % 20 == 0:
        chosen += [rng.choice(steps.LIBRARIES), steps.cub_primitive]
    is_sound = seed % 20 not in (1, 2)
    if not is_sound:  # A race must not decide how often a barrier is met, or a GPU may hang.
        chosen = [make for make in chosen if make is not steps.uneven_loop]
    if seed % 20 == 1:
        chosen.append(steps.float_atomics)
    if seed % 20 == 2:
        chosen.append(rng.choice([steps.tree_sum, steps.block_sum, steps.prefix_sum]))
    flags = rng.choice([(), (), ("--use_fast_math",)])
    return of_steps(seed, block, chosen, flags=flags, is_sound=is_sound)
