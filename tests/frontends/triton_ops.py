"""Triton kernels for test_triton.py, with wrappers as projects write them."""

import torch
import triton
import triton.language as tl


@triton.jit
def affine_kernel(out, x, y, bias, scale, n, strides, negate, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at * strides[0], mask=at < n) * scale
    value += tl.load(y + at * strides[1], mask=at < n)
    if bias is not None:
        value += tl.load(bias)
    tl.store(out + at, tl.where(negate, -value, value), mask=at < n)


def affine(x, y):
    """-(3x + y), from two views of one tensor."""
    both, out = torch.stack([x, y], dim=1), torch.empty_like(x)
    grid = (triton.cdiv(len(x), 256),)
    affine_kernel[grid](out, both[:, 0], both[:, 1], None, 3.0, len(x), (2, 2), True, BLOCK=256)
    return out


@triton.jit
def square_kernel(x, out):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    value = tl.load(x + at)
    tl.store(out + at, value * value - 1)


def square_less_one(x):
    out = torch.empty_like(x)
    square_kernel[(len(x) // 1024,)](x, out)
    return out


def insists_on_cuda(x):
    assert x.is_cuda
    with torch.cuda.device(x.device):
        assert torch.cuda.get_device_properties(x.device).multi_processor_count > 1
        out = torch.empty(x.shape, dtype=x.dtype, device="cuda")
        compiled = square_kernel.warmup(x, out, grid=(1,))
        compiled[(len(x) // 1024, 1, 1)](x.to("cuda").cuda(), out)
    return out


def launches_nothing(x):
    assert x.is_cuda
    return x * x - 1


def falls_back(x):
    out = x * x - 1
    if x.is_cuda:
        square_kernel[(len(x) // 1024,)](x, out)
    return out


def reads_too_far(x):
    out = torch.empty_like(x)
    square_kernel[(len(x) // 1024 + 1,)](x, out)
    return out


CONFIGS = [triton.Config({"BLOCK": size}) for size in (512, 256)]


@triton.autotune(CONFIGS, key=[])
@triton.jit
def double_kernel(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at))


def double(x):
    out = torch.empty_like(x)
    double_kernel[lambda meta: (len(x) // meta["BLOCK"],)](x, out)
    return out


def double_with_a_fixed_grid(x):
    """Its second config leaves half of the results unwritten."""
    out = torch.empty_like(x)
    double_kernel[(len(x) // 512,)](x, out)
    return out


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 4)], key=[])
@triton.jit
def softmax_kernel(x, out, cols, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = tl.program_id(0) * cols + at
    value = tl.load(x + row, mask=at < cols, other=-float("inf")).to(tl.float32)
    value = tl.exp(value - tl.max(value))
    tl.store(out + row, value / tl.sum(value), mask=at < cols)


def softmax(x):
    out, cols = torch.empty_like(x), x.shape[1]
    softmax_kernel[(len(x),)](x, out, cols, BLOCK=triton.next_power_of_2(cols))
    return out


def uses_the_rest_of_torch_cuda(x):
    assert torch.cuda.is_available() and x.device.type == "cuda" and not x.is_cpu
    assert x.device == triton.runtime.driver.active.get_active_torch_device()
    torch.cuda.set_device(x.device)
    with torch.cuda.device_of(x), torch.cuda.stream(torch.cuda.current_stream()):
        return square_less_one(x.to(x.device))


@torch.library.custom_op("ulpcheck_tests::square", mutates_args=(), device_types="cuda")
def registered(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    return square_less_one(x)


def calls_a_custom_op(x):
    return torch.ops.ulpcheck_tests.square(x)


def falls_back_if_long(x):
    return square_less_one(x) if len(x) <= 1024 else x * x - 1


@triton.jit
def racy_sum_kernel(x, out, cols, BLOCK: tl.constexpr):
    """Each block stores a result for the row, and only the last block's is right."""
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    total = tl.sum(tl.load(x + row * cols + at, mask=at < cols, other=0.0))
    tl.store(out + row, tl.where(tl.program_id(1) == tl.num_programs(1) - 1, total, 0.0))


def sum_if_the_last_block_wins(x):
    out = x.new_empty(len(x))
    racy_sum_kernel[(len(x), 2)](x, out, x.shape[1], BLOCK=64)
    return out


@triton.jit
def odd_range(x):
    return tl.load(x + tl.arange(0, 1000))


@triton.jit
def invalid_kernel(x):
    odd_range(x)


def does_not_compile(x):
    invalid_kernel[(1,)](x)
    return x
