// The gamma and Bessel functions. Those whose terms cancel at a zero return their own radius.

// `v`, whose error is a function's usual one plus `absolute`.
ULPREF Ball with_error(Real v, Real absolute) {
    if (is_zero(absolute) || !isfinite(v.hi)) return rounded(v, FUNCTION_ERROR, false);
    const double radius = FUNCTION_ERROR + fabs(to_double(absolute / v));
    return radius < 0.25 ? Ball{v, radius} : Ball{undecided(), infinity()};
}

// gamma(x) as exp(exponent) * factor: Stirling's series from 24 up, and reflection below 0.
struct Gamma { Real exponent, factor; };

ULPREF Gamma gamma_parts(Real x) {
    const bool reflect = x.hi < 0;
    Real z = reflect ? real(1) - x : x, product = real(1);
#pragma unroll 1
    for (; z < real(24); z = z + real(1)) product = product * z;
    const Real inverse = real(1) / z;
    const Real tail = inverse * real(series(STIRLING, 1, 15, pair(inverse * inverse)));
    const Real exponent = (z - real(0.5)) * dd_log(z) - z + real(LN_SQRT_2_PI()) + tail;
    if (reflect) return {-exponent, real(PI()) * product / dd_sinpi(x)};
    return {exponent, real(1) / product};
}

ULPREF Real dd_gamma(Real x) {
    if (x.hi < 0 && is_integer(x)) return real(not_a_number());
    const Gamma parts = gamma_parts(x);
    return is_infinite(x) ? x : dd_exp(parts.exponent) * parts.factor;
}

ULPREF Ball dd_gammaln(Real x) {
    if (is_integer(x) && (x <= real(2) || is_infinite(x)))
        return {real(x.hi > 0 && !is_infinite(x) ? 0 : infinity()), 0.0};
    const Gamma parts = gamma_parts(x);
    return with_error(parts.exponent + dd_log(magnitude(parts.factor)), real(0x1p-90));
}

// Under this, Miller's recurrence. From it up, Hankel's expansion, whose least term is e^(-2x).
constexpr double BESSEL_FAR = 40;

// J, or I if `modified`, of orders 0 and 1; and the sums in Neumann's series for Y of those orders.
struct Recurrence { Real first[2], neumann[2]; };

ULPREF Recurrence recur(Real x, bool modified) {
    const Real step = real(2) / x;
    Real above = real(0), at = real(1), total = real(0), even = real(0), odd = real(0);
#pragma unroll 1
    for (int n = 2 * int(0.9 * to_double(x) + 19); n > 0; n--) {
        const Real below = real(n) * step * at + (modified ? above : -above);
        if (modified || n % 2 == 0) total = total + at;
        if (n % 2 == 0) {
            const Real weight = real(n & 2 ? -2 : 2) / real(n);
            even = even + weight * at;
            odd = odd + weight * (below - above);
        }
        above = at;
        at = below;
    }
    const Real scale = (modified ? dd_exp(x) : real(1)) / (at + scaled(total, 1));
    return {{at * scale, above * scale}, {scaled(-even * scale, 1), odd * scale}};
}

// The even and the odd terms of Hankel's expansion: P and Q, with signs that suit I if `modified`.
struct Expansion { Real even, odd; };

ULPREF Expansion expand(Real x, int order, bool modified) {
    const Pair inverse = pair(scaled(real(1) / x, -3));
    Pair term = {1.0, 0.0}, even = term, odd = {0.0, 0.0};
#pragma unroll 1
    for (int k = 1; k < 50 && fabs(term.hi) > 0x1p-104; k++) {
        const double factor = 4 * order - (2 * k - 1) * (2 * k - 1);
        term = term * inverse * Pair{modified || k % 2 == 0 ? -factor : factor, 0.0};
        term = term / Pair{double(k), 0.0};
        if (k % 2) odd = odd + term;
        else even = even + term;
    }
    return {real(even), real(odd)};
}

template <bool FIRST_KIND, int ORDER>
ULPREF Ball dd_bessel(Real x) {
    const Real a = FIRST_KIND ? magnitude(x) : x;
    Real v, error = real(0);
    if (!is_ordinary(a) || a.hi < 0) {
        const double at_zero = FIRST_KIND ? 1 - ORDER : -infinity();
        v = real(a.hi == 0 ? at_zero : a.hi > 0 ? 0 : not_a_number());
    } else if (a < real(BESSEL_FAR)) {
        const Recurrence r = recur(a, false);
        v = r.first[ORDER];
        if (!FIRST_KIND) {
            v = (dd_log(scaled(a, -1)) + real(EULER())) * v + r.neumann[ORDER];
            v = scaled(ORDER ? v - r.first[0] / a : v, 1) / real(PI());
        }
        if (a.e >= -1) error = real(0x1p-92);
    } else {
        const Angle angle = from_radians(a);
        if (is_nan(angle.rest)) return {undecided(), infinity()};
        const Real s = sine(angle, 0), c = sine(angle, 1);
        const Real amplitude = real(!FIRST_KIND && ORDER ? -1 : 1) / dd_sqrt(real(PI()) * a);
        const Expansion h = expand(a, ORDER, false);
        const bool turned = FIRST_KIND == (ORDER == 0);
        v = amplitude * (h.even * (turned ? s + c : s - c) + h.odd * (turned ? c - s : s + c));
        error = scaled(amplitude, -92);
    }
    return with_error(FIRST_KIND && ORDER && is_negative(x) ? -v : v, error);
}

ULPREF Real modified_bessel(Real a, int order) {
    if (!is_ordinary(a)) return a.hi == 0 ? real(1 - order) : a;
    if (a < real(BESSEL_FAR)) return recur(a, true).first[order];
    // The cap keeps an overflow beyond MAX_EXPONENT after the division.
    a = least(a, real(0x1p15));
    const Expansion h = expand(a, order, true);
    return dd_exp(a) * (h.even + h.odd) / dd_sqrt(real(PI(), 1) * a);
}

ULPREF Ball dd_j0(Real x) { return dd_bessel<true, 0>(x); }
ULPREF Ball dd_j1(Real x) { return dd_bessel<true, 1>(x); }
ULPREF Ball dd_y0(Real x) { return dd_bessel<false, 0>(x); }
ULPREF Ball dd_y1(Real x) { return dd_bessel<false, 1>(x); }
ULPREF Real dd_i0(Real x) { return modified_bessel(magnitude(x), 0); }
ULPREF Real dd_i1(Real x) { return with_sign(modified_bessel(magnitude(x), 1), x); }
