// Circular functions and their inverses, each within 2^-85.

typedef unsigned long long Word;

// A count of quarter turns modulo 4, with 254 fraction bits. The first word is the highest.
struct Fixed { Word words[4]; };

// An angle as quadrant * pi/2 + rest, with abs(rest) <= pi/4.
struct Angle { int quadrant; Real rest; };

// Adds part * 2^e radians, to within 2^-200 (Payne and Hanek). TWO_OVER_PI starts with 256 zeros.
ULPREF void add_radians(Fixed& sum, double part, int e) {
    const int start = exponent(part) + e - 52 - 2 + 256;
    if (part == 0 || start < 0) return;
    const Word mantissa = (__double_as_longlong(part) & ((1ULL << 52) - 1)) | 1ULL << 52;
    const Word* bits = TWO_OVER_PI + (start >> 6);
    const int shift = start & 63;
    Word carry = 0;
#pragma unroll
    for (int i = 3; i >= 0; i--) {
        Word window = bits[i] << shift | bits[i + 1] >> 1 >> (63 - shift);
        if (part < 0) window = ~window;
        const Word low = window * mantissa + carry;
        carry = __umul64hi(window, mantissa) + (low < carry);
        sum.words[i] += low;
        carry += sum.words[i] < low;
    }
}

ULPREF Angle from_radians(Real x) {
    if (x.e < -1 || !is_ordinary(x)) return {0, isinf(x.hi) ? real(not_a_number()) : x};
    if (x.e > MAX_ANGLE_EXPONENT) return {0, undecided()};
    Fixed sum = {};
    add_radians(sum, x.hi, x.e);
    add_radians(sum, x.lo, x.e);
    const Word quadrant = (sum.words[0] + (1ULL << 61)) >> 62;
    sum.words[0] -= quadrant << 62;
    const bool below = sum.words[0] >> 63;
    Pair rest = {0.0, 0.0};
#pragma unroll
    for (int i = 5; i >= 0; i--) {
        const unsigned digit = (below ? ~sum.words[i / 2] : sum.words[i / 2]) >> (i % 2 ? 0 : 32);
        const Pair high = exact_sum(digit * power_of_2(-30 - 32 * i), rest.hi);
        rest = quick_sum(high.hi, high.lo + rest.lo);
    }
    // No double comes within 2^-62 of a quarter turn, but a pair of them may.
    if (rest.hi < 0x1p-100) return {0, undecided()};
    return {int(quadrant), real((below ? -rest : rest) * PI(), -1)};
}

ULPREF Angle from_half_turns(Real x) {
    const Real quarters = dd_rint(scaled(x, 1));
    const double quadrant = to_double(quarters - scaled(dd_floor(scaled(quarters, -2)), 2));
    return {isfinite(quadrant) ? int(quadrant) : 0, (x - scaled(quarters, -1)) * real(PI())};
}

// The sine of the angle plus `ahead` quarter turns.
ULPREF Real sine(Angle angle, int ahead) {
    if (is_nan(angle.rest)) return angle.rest;
    const int quadrant = angle.quadrant + ahead;
    const Pair r = pair(angle.rest);
    const Real sum = real(series(INVERSE_FACTORIALS + (~quadrant & 1), 2, 14, -(r * r)));
    const Real v = quadrant & 1 ? sum : angle.rest * sum;
    return quadrant & 2 ? -v : v;
}

ULPREF Real dd_sin(Real x) { return sine(from_radians(x), 0); }
ULPREF Real dd_cos(Real x) { return sine(from_radians(x), 1); }

ULPREF Real dd_tan(Real x) {
    const Angle angle = from_radians(x);
    return is_nan(angle.rest) ? angle.rest : sine(angle, 0) / sine(angle, 1);
}

ULPREF Real dd_sinpi(Real x) {
    const Real v = sine(from_half_turns(x), 0);
    return v.hi == 0 ? with_sign(v, x) : v;
}

ULPREF Real dd_cospi(Real x) {
    const Real v = sine(from_half_turns(x), 1);
    return v.hi == 0 ? real(0) : v;
}

// The angle of the point (run, rise), both of them not negative.
ULPREF Real slope_angle(Real rise, Real run) {
    const bool steep = run < rise;
    // Annex F takes 0 / 0 here as 0, and inf / inf as 1.
    Real t = rise == run ? real(rise.hi != 0) : (steep ? run : rise) / (steep ? rise : run);
#pragma unroll 1
    for (int halving = 0; halving < 2; halving++) t = t / (real(1) + dd_sqrt(real(1) + t * t));
    const Real angle = is_nan(t) ? t : scaled(t, 2) * real(odd_series(-pair(t * t)));
    return steep ? real(PI(), -1) - angle : angle;
}

ULPREF Real dd_arctan2(Real y, Real x) {
    const Real angle = slope_angle(magnitude(y), magnitude(x));
    return with_sign(is_negative(x) ? real(PI()) - angle : angle, y);
}

ULPREF Real other_leg(Real x) { return dd_sqrt((real(1) - x) * (real(1) + x)); }
ULPREF Real dd_arctan(Real x) { return dd_arctan2(x, real(1)); }
ULPREF Real dd_arcsin(Real x) { return dd_arctan2(x, other_leg(x)); }
ULPREF Real dd_arccos(Real x) { return dd_arctan2(other_leg(x), x); }
