"""Two Triton kernels, each with the wrapper that an application would call."""

import torch
import triton
import triton.language as tl


@triton.jit
def sigmoid_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, mask=offsets < n).to(tl.float32)
    tl.store(out_ptr + offsets, 1 / (1 + tl.exp(-x)), mask=offsets < n)


def sigmoid(x):
    out = torch.empty_like(x)
    sigmoid_kernel[(triton.cdiv(x.numel(), 512),)](x, out, x.numel(), BLOCK=512)
    return out


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 4)], key=["cols"])
@triton.jit
def rms_norm_kernel(x_ptr, weight_ptr, out_ptr, cols, eps, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = tl.program_id(0) * cols + at
    x = tl.load(x_ptr + row, mask=at < cols, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(x * x) / cols + eps)
    tl.store(out_ptr + row, x * scale * tl.load(weight_ptr + at, mask=at < cols), mask=at < cols)


def rms_norm(x, weight):
    assert x.is_cuda
    rows, cols = x.shape
    out = torch.empty_like(x)
    rms_norm_kernel[(rows,)](x, weight, out, cols, 1e-5, BLOCK=triton.next_power_of_2(cols))
    return out
