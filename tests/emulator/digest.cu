// Adds up the digest of RESULT(x) over the float32 inputs from `first` on, 32 for each thread.
extern "C" __global__ void digest(unsigned first, unsigned long long* total) {
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned start = first + (thread >> 5) * 1024 + (thread & 31);
    unsigned long long sum = 0;
#pragma unroll 1
    for (unsigned turn = 0; turn < 32; turn++) {
        unsigned bits = start + turn * 32;
        float x = __uint_as_float(bits), got;
        RESULT;
        unsigned result = __float_as_uint(got);
        if ((result & 0x7fffffff) > 0x7f800000) result = 0x7fffffff;
        unsigned long long z = (unsigned long long)bits << 32 | result;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
        z = (z ^ z >> 27) * 0x94d049bb133111ebull;
        sum += z ^ z >> 31;
    }
    atomicAdd(total, sum);
}
