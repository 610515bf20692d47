// Gives a fused sweep its outputs with no memory traffic. Each mode's kernel is compiled alone, to
// machine code, and linked in, so that no flag and no optimisation crosses between the two.
// Generated before it: RUN_MODE.

constexpr bool MARKED = false;

INLINE Four call_mode(int mode, const Four& bits) {
    const float4 x = {__uint_as_float(bits.at[0]), __uint_as_float(bits.at[1]),
                      __uint_as_float(bits.at[2]), __uint_as_float(bits.at[3])};
    const float4 got = RUN_MODE;
    return {__float_as_uint(got.x), __float_as_uint(got.y), __float_as_uint(got.z),
            __float_as_uint(got.w)};
}

INLINE Four outputs_of(const Run&, int mode, u32, const Four& inputs) { return call_mode(mode, inputs); }

#if PARTS & 1
// Lets the host check that the linked kernels give the bits of the kernels launched alone.
extern "C" __global__ void ulpcheck_outputs(int mode, const Four* x, Four* out) {
    out[thread_number()] = call_mode(mode, x[thread_number()]);
}

extern "C" __global__ void ulpcheck_sweep(u32 origin, u32 last, u32 tiles, u32 stride, u64* tally,
                                          u32* doubts, const double* budgets, int* misses) {
    const u32 warp = thread_number() / 32;
    if (warp < tiles)
        sweep_run({origin, last, run_start(warp, tiles, stride), {tally, doubts, budgets}}, misses);
}
#endif
