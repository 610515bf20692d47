"""The steps that random block-level kernels are made of, each in CUDA and in NumPy.

A step changes a thread's `unsigned u` and `float v`. In CUDA, `t` is the thread's number in its
block of `N`, and `lane` its number in its warp. The NumPy model takes `u` and `v` with a row for
each block, and returns them. A step has no model if its rounding is the compiler's choice.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

ALL = "0xffffffffu"


@dataclass(frozen=True)
class Step:
    code: str
    model: Callable | None = None
    header: str = ""


def warps(a, width=32):
    return a.reshape(len(a), -1, width)


def each(totals, width=32):
    """A value for each group of `width` threads, given to all of them."""
    return np.repeat(totals.reshape(len(totals), -1), width, axis=1)


def ballots(truth):
    return each((warps(truth) << np.arange(32)).sum(-1)).astype(np.uint32)


def pick(a, sources):
    return np.take_along_axis(a, np.broadcast_to(sources, a.shape).astype(int), axis=1)


def on_u(code, change, header=""):
    """A step that adds to `u`."""
    return Step(code, lambda u, v: (u + np.asarray(change(u)).astype(np.uint32), v), header)


# These work in a block of any size.


def permutation(rng, n):
    kind, bits = rng.choice([("unsigned char", 8), ("unsigned short", 16), ("unsigned", 32)])
    wide, step = rng.random() < 0.3, rng.randrange(1, 40)
    memory = rng.choice(["__shared__ T s[N];", "T* s = (T*)pool;"])
    cell = "uint4" if wide else kind
    stored = "make_uint4(1, u, 2, u)" if wide else "u"
    loaded = f"s[(t * {step} + u % 3) % N]" + (".w" if wide else "")
    code = f"using T = {cell}; {memory} s[t] = {stored}; SYNC; u += {loaded}; __syncthreads();"
    if wide:  # Static shared memory is small.
        code = code.replace("__shared__ T s[N];", "T* s = (T*)pool;")
    mask = 2**32 - 1 if wide else 2**bits - 1
    return on_u(code, lambda u: pick(u, (np.arange(n) * step + u % 3) % n) & mask)


def tree_sum(rng, n):
    top = 1 << (n - 1).bit_length() - 1

    def model(u, v):
        s, half = v.copy(), top
        while half:
            count = min(half, n - half)
            s[:, :count] += s[:, half : half + count]
            half //= 2
        return u, v + s[:, :1] * np.float32(2**-7)

    unroll = rng.choice(["", '_Pragma("unroll 1")'])
    return Step(
        f"float* s = (float*)pool; s[t] = v; __syncthreads(); {unroll} "
        f"for (int h = {top}; h; h /= 2) {{ if (t < h && t + h < N) s[t] += s[t + h]; SYNC; }} "
        "v = __fadd_rn(v, __fmul_rn(s[0], 0x1p-7f)); __syncthreads();",
        model,
    )


def prefix_sum(rng, n):
    return on_u(
        "unsigned* s = (unsigned*)pool; s[t] = u; __syncthreads(); "
        "for (int d = 1; d < N; d *= 2) { unsigned a = t >= d ? s[t - d] : 0; SYNC; "
        "s[t] += a; __syncthreads(); } u += s[t]; __syncthreads();",
        lambda u: u.cumsum(1),
    )


def barrier_vote(rng, n):
    how, odds = rng.choice(["count", "and", "or"]), rng.choice([2, n, 4 * n])
    test = "!=" if how == "and" else "=="
    reduce = {"count": np.sum, "and": np.all, "or": np.any}[how]
    call = f"__syncthreads_{how}(u % {odds} {test} 0)"
    return on_u(
        f"u += {call};" if how == "count" else f"u += {call} != 0;",
        lambda u: reduce((u % odds == 0) ^ (how == "and"), axis=1, keepdims=True),
    )


def histogram(rng, n):
    bins = rng.choice([1, 3, 17])
    name, ufunc = rng.choice([("Add", np.add), ("Max", np.maximum), ("Xor", np.bitwise_xor)])

    def change(u):
        s = np.zeros((len(u), bins), np.uint32)
        ufunc.at(s, (np.arange(len(u))[:, None], u % bins), u)
        return s[:, np.arange(n) % bins]

    return on_u(
        f"__shared__ unsigned s[{bins}]; if (t < {bins}) s[t] = 0; __syncthreads(); "
        f"atomic{name}(s + u % {bins}, u); __syncthreads(); u += s[t % {bins}];",
        change,
    )


def uneven_loop(rng, n):
    """Lanes part inside a loop of barriers, whose length only the block's data decides."""

    def model(u, v):
        u = u.copy()
        for row in u:
            for _ in range(row[0] % 4):
                other = row[::-1].copy()
                row += np.where(row & 1, other * (other % 5), 7).astype(np.uint32)
        return u, v

    return Step(
        "__shared__ unsigned s[N], turns; if (!t) turns = u % 4; SYNC; "
        "for (int k = 0; k < turns; k++) { s[t] = u; __syncthreads(); "
        "if (u & 1) { volatile unsigned* p = s + N - 1 - t; "
        "for (int j = 0; j < *p % 5; j++) u += *p; } else u += 7; __syncthreads(); }",
        model,
    )


def generic_pointer(rng, n):
    return on_u(
        "__shared__ unsigned s[N]; unsigned own[3] = {u / 2, u / 3, u / 5}; s[t] = u; SYNC; "
        "u += fetch(u & 1 ? s + N - 1 - t : own + u % 3);",
        lambda u: np.where(u & 1, u[:, ::-1], u // np.array([2, 3, 5])[u % 3]),
        "static __device__ __noinline__ unsigned fetch(const unsigned* p) { return *p; }",
    )


def arithmetic(rng, n):
    forms = ["v * v * 0.01f + 1", "expf(-fabsf(v)) - v", "v / (1 + v * v)", "__sinf(v) + u % 9"]
    return Step(f"v = {rng.choice(forms)};")


# These need whole warps.


def shuffle(rng, n):
    mode, width = rng.choice(["", "_up", "_down", "_xor"]), rng.choice([32, 32, 16, 4])
    constant, t = rng.choice([None, rng.randrange(32), rng.randrange(4)]), np.arange(n)

    def model(u, v):
        step, first = (u % 32).astype(int) if constant is None else constant, t - t % width
        source = {"": first + step % width, "_up": t - step, "_down": t + step, "_xor": t ^ step}
        fits = source[mode] >= first if mode == "_up" else source[mode] < first + width
        source = np.where(fits, source[mode], t)
        return u + pick(u, source), v + pick(v, source)

    call = f"__shfl{mode}_sync({ALL}, {{}}, k, {width})"
    return Step(
        f"int k = {'u % 32' if constant is None else constant}; u += {call.format('u')}; "
        f"v = __fadd_rn(v, {call.format(rng.choice(['v', '(double)v']))});",
        model,
    )


def vote(rng, n):
    how, odds = rng.choice(["ballot", "all", "any", "uni"]), rng.choice([2, 32])

    def change(u):
        bits = ballots(u % odds != 0)
        every = bits == 2**32 - 1
        return {"ballot": bits, "all": every, "any": bits != 0, "uni": every | (bits == 0)}[how]

    return on_u(f"u += __{how}_sync({ALL}, u % {odds});", change)


def match(rng, n):
    kind, kinds = rng.choice(["unsigned", "long long"]), rng.choice([1, 2, 9])

    def change(u):
        keys = warps(u % kinds)
        same = ((keys[..., None] == keys[..., None, :]) << np.arange(32)).sum(-1).reshape(u.shape)
        return same + (same == 2**32 - 1) * 2**32 - (same == 2**32 - 1) * 4

    return on_u(
        f"{kind} key = u % {kinds}; int all; u += __match_any_sync({ALL}, key); "
        f"u += __match_all_sync({ALL}, key, &all) * 5; u += all;",
        change,
    )


def redux(rng, n):
    ufuncs = {"add": np.add, "min": np.minimum, "max": np.maximum, "xor": np.bitwise_xor}
    how = rng.choice(list(ufuncs))
    kind = "unsigned" if how == "xor" else rng.choice(["int", "unsigned"])
    view = np.int32 if kind == "int" else np.uint32
    return on_u(
        f"u += __reduce_{how}_sync({ALL}, ({kind})u);",
        lambda u: each(ufuncs[how].reduce(warps(u.view(view)), axis=-1)),
    )


def part_of_warp(rng, n):
    def change(u):
        odd = warps(u & 1)
        first = np.take_along_axis(warps(u), odd.argmax(-1)[..., None], -1)
        before = (odd.cumsum(-1) - odd).reshape(u.shape)
        return (each(first) + each((warps(u) * odd).sum(-1)) + before) * (u & 1)

    return on_u(
        f"unsigned m = __ballot_sync({ALL}, u & 1), below; "
        'asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below)); '
        "if (u & 1) u += __shfl_sync(m, u, __ffs(m) - 1) + __reduce_add_sync(m, u) "
        "+ __popc(m & below); __syncwarp();",
        change,
    )


def block_sum(rng, n):
    def butterfly(a):
        for step in (16, 8, 4, 2, 1):
            a = a + pick(a, np.arange(a.shape[1]) ^ step)
        return a

    def model(u, v):
        parts = np.pad(butterfly(v)[:, ::32], ((0, 0), (0, 32 - n // 32)))
        return u, v + butterfly(parts)[:, :1] * np.float32(2**-7)

    sums = f"for (int d = 16; d; d /= 2) a = __fadd_rn(a, __shfl_xor_sync({ALL}, a, d));"
    return Step(
        f"__shared__ float s[32]; float a = v; {sums} if (!lane) s[t / 32] = a; SYNC; "
        f"a = lane < N / 32 ? s[lane] : 0; {sums} v = __fadd_rn(v, __fmul_rn(a, 0x1p-7f));",
        model,
    )


def normalise(rng, n):
    """The assembler may fuse the square into the first sum of a shuffle."""
    return Step(
        f"float a = v * v; for (int d = 16; d; d /= 2) a += __shfl_xor_sync({ALL}, a, d); "
        "v = v * rsqrtf(a / 32 + 1e-5f) + 0.1f;"
    )


def named_barrier(rng, n):
    """The first warp hands its values to the last."""
    wait = 'asm volatile("bar.{} 3, 64;" ::: "memory");'
    if n == 32:
        return on_u("__syncwarp(); u += 1;", lambda u: 1)
    return on_u(
        f"__shared__ unsigned s[32]; if (t < 32) {{ s[t] = u; {wait.format('arrive')} }} "
        f"else if (t >= N - 32) {{ {wait.format('sync')} u += s[lane]; }} __syncthreads();",
        lambda u: np.pad(u[:, :32], ((0, 0), (n - 32, 0))),
    )


def matrices(rng, n):
    """Each warp stores an 8 x 8 matrix of 16-bit numbers, and loads it back."""
    transposed = [rng.choice(["", ".trans"]) for _ in range(2)]

    def change(u):
        tiles = np.ascontiguousarray(u).view(np.uint16).reshape(len(u), -1, 8, 8)
        tiles = tiles.swapaxes(2, 3) if transposed[0] else tiles
        tiles = tiles[:, :, ::-1].swapaxes(2, 3) if transposed[1] else tiles[:, :, ::-1]
        return np.ascontiguousarray(tiles).reshape(len(u), -1).view(np.uint32)

    store, load = (f"matrix.sync.aligned.m8n8.x1{how}.shared.b16" for how in transposed)
    return on_u(
        "unsigned at = __cvta_generic_to_shared(pool) + t / 32 * 128, got; "
        f'asm volatile("st{store} [%0], {{%1}};" :: "r"(at + lane % 8 * 16), "r"(u) : "memory"); '
        f'__syncwarp(); asm volatile("ld{load} {{%0}}, [%1];" : "=r"(got) '
        ': "r"(at + (7 - lane % 8) * 16) : "memory"); u += got; __syncthreads();',
        change,
    )


def cub_primitive(rng, n):
    def using(primitive, *arguments):
        shape = ", ".join((*arguments, "BY", "BZ"))
        return f"using P = cub::Block{primitive}<{shape}>; __shared__ P::TempStorage s; "

    header = "#include <cub/block/block_{}.cuh>".format
    reduce = "cub::BLOCK_REDUCE_" + rng.choice(["WARP_REDUCTIONS", "RAKING"])
    scan = "cub::BLOCK_SCAN_" + rng.choice(["WARP_SCANS", "RAKING", "RAKING_MEMOIZE"])
    sort = ("unsigned", "BX", "1", "cub::NullType", "4", "true", "cub::BLOCK_SCAN_WARP_SCANS")
    steps = [
        on_u(
            using("Reduce", "unsigned", "BX", reduce) + "unsigned a = P(s).Sum(u); if (!t) u += a;",
            lambda u: u.sum(1, keepdims=True) * (np.arange(n) == 0),
            header("reduce"),
        ),
        on_u(
            using("Scan", "unsigned", "BX", scan) + "unsigned a; P(s).InclusiveSum(u, a); u += a;",
            lambda u: u.cumsum(1),
            header("scan"),
        ),
        on_u(
            using("RadixSort", *sort, "cudaSharedMemBankSizeFourByte")
            + "unsigned a[1] = {u}; P(s).Sort(a); u += a[0];",
            lambda u: np.sort(u, axis=1),
            header("radix_sort"),
        ),
        Step(
            using("Reduce", "float", "BX", reduce) + "float a = P(s).Sum(v, N - 3); if (!t) v = a;",
            header=header("reduce"),
        ),
        Step(
            using("Scan", "float", "BX", scan) + "P(s).ExclusiveSum(v, v);", header=header("scan")
        ),
    ]
    return rng.choice(steps[:2] + steps[3:] if n > 256 else steps)


def cooperative_group(rng, n):
    width = rng.choice([size for size in (4, 16, 32, 64, 128) if n % size == 0])
    return on_u(
        "namespace cg = cooperative_groups; auto block = cg::this_thread_block(); "
        f"auto tile = cg::tiled_partition<{width}>(block); "
        "u += cg::reduce(tile, u, cg::plus<unsigned>()) + cg::inclusive_scan(tile, u); "
        "block.sync();",
        lambda u: (
            each(warps(u, width).sum(-1), width) + warps(u, width).cumsum(-1).reshape(u.shape)
        ),
        "#include <cooperative_groups.h>\n#include <cooperative_groups/reduce.h>\n"
        "#include <cooperative_groups/scan.h>",
    )


def float_atomics(rng, n):
    return Step(
        "__shared__ float s; if (!t) s = 0; __syncthreads(); atomicAdd(&s, v); __syncthreads(); "
        "v += s;"
    )


ANY_BLOCK = (
    *(permutation, tree_sum, prefix_sum, barrier_vote, histogram, uneven_loop, generic_pointer),
)
WHOLE_WARPS = (shuffle, vote, match, redux, part_of_warp, block_sum, named_barrier, matrices)
UNMODELLED = (arithmetic, normalise)
LIBRARIES = (cub_primitive, cooperative_group)
