// Evaluates a kernel many times for one load and one store, so that memory costs next to nothing.

namespace ulpcheck_timing {

template <int Bytes> struct Word;
template <> struct Word<1> { typedef unsigned char type; };
template <> struct Word<2> { typedef unsigned short type; };
template <> struct Word<4> { typedef unsigned type; };
template <> struct Word<8> { typedef unsigned long long type; };

template <class To, class From> __device__ __forceinline__ To bits_as(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// A neighbour of x, so that the compiler cannot share work between two evaluations.
template <class T> __device__ __forceinline__ T nudged(T x, unsigned step) {
    typedef typename Word<sizeof(T)>::type Bits;
    return bits_as<T>((Bits)(bits_as<Bits>(x) ^ step));
}

template <class Result, unsigned Times, class Kernel, class... T>
__device__ __forceinline__ Result repeat(Kernel kernel, T... args) {
    typedef typename Word<sizeof(Result)>::type Bits;
    Bits all = 0;
#pragma unroll 16
    for (unsigned step = 0; step < Times; ++step) {
        all ^= bits_as<Bits, Result>(kernel(nudged(args, step)...));
    }
    return bits_as<Result>(all);
}

}  // namespace ulpcheck_timing
