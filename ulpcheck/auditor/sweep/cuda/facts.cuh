// One kernel's reference and regimes. Generated before it: `reference`, the Formats X, Y, Z, W and
// Result, and the macros ARITY, ARGUMENTS, CHOOSE_REGIME, CHOOSE_DUE, VARYING_MODES and
// RAISE_LIMIT.

#define NAME_ARGUMENTS const double x = args[0], y = args[1], z = args[2], w = args[3]

INLINE Exact exact_at(const double* args) {
    NAME_ARGUMENTS;
    return reference(ARGUMENTS);
}

// What `exact` stands for in a condition or a bound.
INLINE double value_of(const Exact& exact) {
    if (exact.radius == infinity()) return __hiloint2double(0x7ff80000, 0);
    return Result::BITS == 64 ? ldexp(exact.hi, exact.scale) : exact.hi;
}

INLINE u32 regime_at(const double* args, double exact) {
    NAME_ARGUMENTS;
    u32 regime = 0;
    CHOOSE_REGIME
    return regime;
}

// Whether the regime says what is due where the reference gives NaN.
INLINE bool expects(u32 regime, double& due) {
    CHOOSE_DUE
    return false;
}

INLINE void expect_in(u32 regime, Exact& exact) {
    double due;
    if (expects(regime, due) && exact.hi != exact.hi && exact.radius < infinity())
        exact = {due, 0, 0, 0};
}

// For a kernel with a bound that is an expression. A slot is 4 * mode + metric.
INLINE double limit_at(int slot, u32 regime, const double* args, double exact) {
    NAME_ARGUMENTS;
    double limit = -infinity();
    RAISE_LIMIT
    return limit;
}
