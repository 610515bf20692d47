// The error functions and their inverses, each within 2^-83.

// erf(x) * exp(x^2), for abs(x) < 3, as a series with no cancellation.
ULPREF Real scaled_erf(Real x) {
    const Pair ratio = pair(scaled(x * x, 1));
    Pair term = {1.0, 0.0}, sum = term;
#pragma unroll 1
    for (double k = 3; term.hi > 0x1p-104 * sum.hi; k += 2) {
        term = term * ratio / Pair{k, 0.0};
        sum = sum + term;
    }
    return scaled(x, 1) * real(sum / SQRT_PI());
}

// erfc(x) * exp(x^2), for x >= 3, as Laplace's continued fraction.
ULPREF Real scaled_tail(Real x) {
    if (x.e < 60 && is_ordinary(x)) {
        const Pair a = pair(x);
        Pair fraction = a;
#pragma unroll 1
        for (double k = floor(18 + 900 / (a.hi * a.hi)); k > 0; k--)
            fraction = a + Pair{0.5 * k, 0.0} / fraction;
        x = real(fraction);
    }
    return real(1) / (real(SQRT_PI()) * x);
}

struct ErrorFunctions { Real erf, erfc, erfcx; };

// For x >= 0. erfcx is right even where erfc is beyond MAX_EXPONENT.
ULPREF ErrorFunctions error_functions(Real x) {
    const Real gaussian = dd_exp(-(x * x));
    if (x < real(3)) {
        const Real erf = scaled_erf(x) * gaussian;
        return {erf, real(1) - erf, (real(1) - erf) / gaussian};
    }
    const Real erfcx = scaled_tail(x);
    return {real(1) - erfcx * gaussian, erfcx * gaussian, erfcx};
}

ULPREF Real dd_erf(Real x) { return with_sign(error_functions(magnitude(x)).erf, x); }

ULPREF Real dd_erfc(Real x) {
    const Real right = error_functions(magnitude(x)).erfc;
    return is_negative(x) ? real(2) - right : right;
}

ULPREF Real dd_erfcx(Real x) {
    const Real right = error_functions(magnitude(x)).erfcx;
    return is_negative(x) ? scaled(dd_exp(x * x), 1) - right : right;
}

// The v >= 0 with erf(v) = inside and erfc(v) = outside: one step of Halley's from CUDA's value.
ULPREF Real inverse_error(Real inside, Real outside) {
    if (inside.e < -60) return scaled(inside * real(SQRT_PI()), -1);
    if (outside.e < -1074 && outside.hi > 0) return undecided();
    const bool central = inside < outside;
    const Real v = real(central ? erfinv(to_double(inside)) : erfcinv(to_double(outside)));
    if (outside.hi < 0) return real(not_a_number());
    if (!is_ordinary(v)) return v;
    const ErrorFunctions at = error_functions(v);
    const Real excess = central ? at.erf - inside : outside - at.erfc;
    const Real step = scaled(excess * real(SQRT_PI()), -1) * at.erfcx / at.erfc;
    // The step is small unless `outside` lost bits on becoming a subnormal double.
    if (step.hi != 0 && step.e > v.e - 40) return undecided();
    return v - step / (real(1) + v * step);
}

ULPREF Real dd_erfinv(Real x) {
    return with_sign(inverse_error(magnitude(x), real(1) - magnitude(x)), x);
}

ULPREF Real dd_erfcinv(Real x) {
    const Real inside = real(1) - x;
    const Real outside = is_negative(inside) ? real(2) - x : x;
    return with_sign(inverse_error(magnitude(inside), outside), inside);
}
