// Gives a fused sweep the outputs that each mode's own launch left in memory, a chunk at a time.
// Generated before it: PLANE, the distance from one mode's outputs to the next one's.

constexpr bool MARKED = true;

INLINE Four outputs_of(const Run& run, int mode, u32 j, const Four&) {
    const u32* at = run.outputs + u64(mode) * PLANE + 32 * j;
    return {at[0], at[32], at[64], at[96]};
}

#if PARTS & 1
// Judges the chunk in memory, unless `next_warp` is 0. Then puts the next chunk's inputs in its
// place, and a marker in each output, so that those stores cost no launch of their own.
extern "C" __global__ void ulpcheck_sweep(u32 origin, u32 last, u32 tiles, u32 stride, u64* tally,
                                          u32* doubts, const double* budgets, int* misses,
                                          u32 next_warp, u32* inputs, u32* outputs) {
    const u32 own = thread_number() / 32, at = own * TILE + threadIdx.x % 32;
    const u32 warp = next_warp - gridDim.x * blockDim.x / 32 + own;
    Run run = {origin, last, run_start(warp, tiles, stride), {tally, doubts, budgets}, outputs + at};
    if (next_warp && warp < tiles) sweep_run(run, misses);

    run.start = run_start(next_warp + own, tiles, stride);
#pragma unroll 8
    for (u32 j = 0; j < RUN; j++) {
        inputs[at + 32 * j] = run.padded_input(j);
        for (int mode = 0; mode < MODES; mode++) outputs[u64(mode) * PLANE + at + 32 * j] = MARKER;
    }
}
#endif
