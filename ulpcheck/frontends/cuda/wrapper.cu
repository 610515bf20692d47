// Runs an expression over arrays. ULPCHECK_* and ulpcheck_expr are generated before it.

extern "C" __global__ void ulpcheck_map(ULPCHECK_ARRAYS, ULPCHECK_RESULT* ulpcheck_out
#if ULPCHECK_COUNTED  // Only for a block size that does not divide the arrays' length.
                                        , unsigned ulpcheck_n
#endif
) {
    const unsigned ulpcheck_i = blockIdx.x * blockDim.x + threadIdx.x;
#if ULPCHECK_COUNTED
    if (ulpcheck_i >= ulpcheck_n) return;
#endif
    ulpcheck_out[ulpcheck_i] = ulpcheck_expr(ULPCHECK_ELEMENTS);
}
