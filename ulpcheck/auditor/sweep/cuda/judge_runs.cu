// Judges the runs that precheck_runs.cu left, input by input. It serves every kernel.

extern "C" __global__ void judge(const u64* cursor, const u32* x, const u32* outputs,
                                 const double* planes, u32 stride, u32* note_words, u64* tally,
                                 const double* budgets, u32* doubts, u32 last, u64* keys,
                                 u32* tags) {
    const Notes notes = {note_words};
    if (notes[Notes::ADDED]) return;
    const u32 first = run_first(), tag = notes[Notes::TAG];
    if (!notes[Notes::DESCRIBED])
#pragma unroll 1
        for (u32 j = 0; j < RUN; j++) {
            const u32 at = first + 32 * j;
            tags[at] = tag, keys[at] = u64(x[at]) << 32;
        }
    judge_described({tally, doubts, budgets}, first, u32(cursor[1]) + first, last, outputs, planes,
                    aligned(stride), keys, tags, 0);
}
