// Exponentials, logarithms, powers and hyperbolic functions, each within 2^-85.

// expm1(r) / r, for abs(r) < 0.35.
ULPREF Pair exp_series(Pair r) { return series(INVERSE_FACTORIALS + 1, 1, 21, r); }

// atanh(s) / s at t = s^2, or atan(s) / s at t = -s^2, for abs(s) < 0.2.
ULPREF Pair odd_series(Pair t) { return series(ODD_RECIPROCALS, 1, 20, t); }

ULPREF Real dd_exp(Real x) {
    if (!isfinite(x.hi)) return x.hi < 0 ? real(0) : x;
    // Past this the result is beyond MAX_EXPONENT, where its value no longer matters.
    const Pair p = x.e >= 15 ? Pair{copysign(0x1p15, x.hi), 0.0} : pair(x);
    const double k = rint(p.hi * LOG2_E().hi);
    const Pair r = p - Pair{k, 0.0} * LN_2();
    return real(Pair{1.0, 0.0} + r * exp_series(r), (int)k);
}

ULPREF bool is_small(Real x) { return x.e < -2 || x.hi == 0; }

ULPREF Real dd_expm1(Real x) {
    return is_small(x) ? x * real(exp_series(pair(x))) : dd_exp(x) - real(1);
}

ULPREF Real dd_exp2(Real x) { return dd_exp(x * real(LN_2())); }
ULPREF Real dd_exp10(Real x) { return dd_exp(x * real(LN_10())); }

ULPREF Real dd_log(Real x) {
    if (x.hi <= 0) return real(x.hi == 0 ? -infinity() : not_a_number());
    if (!isfinite(x.hi)) return x;
    const bool halve = x.hi > 1.4142;
    const Pair m = pair({x.hi, x.lo, -halve}), one = {1.0, 0.0}, s = (m - one) / (m + one);
    const Pair whole = Pair{double(x.e + halve), 0.0} * LN_2();
    return real(whole + Pair{2 * s.hi, 2 * s.lo} * odd_series(s * s));
}

ULPREF Real dd_log1p(Real x) {
    if (!is_small(x)) return dd_log(x + real(1));
    const Real s = x / (x + real(2));
    return scaled(s, 1) * real(odd_series(pair(s * s)));
}

ULPREF Real dd_log2(Real x) { return dd_log(x) * real(LOG2_E()); }
ULPREF Real dd_log10(Real x) { return dd_log(x) / real(LN_10()); }
ULPREF Real dd_cbrt(Real x) { return with_sign(dd_exp(dd_log(magnitude(x)) / real(3)), x); }

ULPREF Real dd_power(Real x, Real y) {
    if (y.hi == 0 || x == real(1) || (x == real(-1) && isinf(y.hi))) return real(1);
    const bool whole = is_integer(y);
    if (x.hi < 0 && is_ordinary(x) && !whole) return real(not_a_number());
    const Real v = dd_exp(y * dd_log(magnitude(x)));
    return is_negative(x) && whole && !is_integer(scaled(y, -1)) ? -v : v;
}

ULPREF Real dd_sinh(Real x) {
    const Real t = dd_expm1(magnitude(x));
    return isinf(x.hi) ? x : with_sign(scaled(t + t / (t + real(1)), -1), x);
}

ULPREF Real dd_cosh(Real x) {
    const Real t = dd_exp(magnitude(x));
    return scaled(t + real(1) / t, -1);
}

ULPREF Real dd_tanh(Real x) {
    const Real t = dd_expm1(scaled(magnitude(x), 1));
    return with_sign(isinf(x.hi) ? real(1) : t / (t + real(2)), x);
}

ULPREF Real dd_arcsinh(Real x) {
    const Real square = x * x, above = square / (real(1) + dd_sqrt(real(1) + square));
    return isinf(x.hi) ? x : with_sign(dd_log1p(magnitude(x) + above), x);
}

ULPREF Real dd_arccosh(Real x) {
    const Real d = x - real(1);
    return d.hi < 0 ? real(not_a_number()) : dd_log1p(d + dd_sqrt(d * (d + real(2))));
}

ULPREF Real dd_arctanh(Real x) {
    const Real a = magnitude(x);
    return with_sign(scaled(dd_log1p(scaled(a, 1) / (real(1) - a)), -1), x);
}
