// Describes a chunk of inputs, one for each thread.

extern "C" __global__ void describe(const u64* cursor, const void* x, const void* y, const void* z,
                                    const void* w, double* planes, u32 stride, u64* keys,
                                    u32* tags, u32 by_box, u32 box_shift) {
    describe_at(thread_number(), x, y, z, w, planes, aligned(stride), keys, tags, by_box,
                [&](u32 at) { return (u32(cursor[1]) + at) >> box_shift; });
}
