// sin, cos and tan of an argument that is a float32 value.
//
// The row of HALF_TURNS for x's exponent is 1/pi, less the bits that add only whole turns. So x
// times it is under 2^25, and is known to 2^-79. No float32 is within 2^-31 half turns of a zero.

ULPREF double2 half_turns(double x) { return HALF_TURNS[(__double2hiint(x) >> 20) & 511]; }

// Adding this rounds to an integer, and leaves that in the low word.
constexpr double ROUNDER = 0x1.8p52;

// sin(pi * (r + k)), for abs(r) <= 1/2 and the k in the low word of `rounded`.
ULPREF double sine_of_half_turns(double r, double rounded) {
    const double t = r * r;
    double sum = SINPI[0];
#pragma unroll
    for (int i = 1; i < sizeof(SINPI) / sizeof(double); i++) sum = fma(sum, t, SINPI[i]);
    const int flip = (unsigned)__double2loint(rounded) << 31;
    return sum * __hiloint2double(__double2hiint(r) ^ flip, __double2loint(r));
}

ULPREF double sine(double x) {
    const double2 row = half_turns(x);
    const double rounded = fma(x, row.x, ROUNDER);
    return sine_of_half_turns(fma(x, row.y, fma(x, row.x, -(rounded - ROUNDER))), rounded);
}

ULPREF double cosine(double x) {
    const double2 row = half_turns(x);
    const double rounded = fma(x, row.x, 0.5) + ROUNDER;
    return sine_of_half_turns(fma(x, row.y, fma(x, row.x, 0.5 - (rounded - ROUNDER))), rounded);
}

ULPREF Ball periodic(double v) { return {v, size(v) * (4 * F32_PATH_ERROR)}; }

ULPREF Ball f32_sin(double x) {
    return is_under(x, -13) ? finite(x * fma(x * x, -1. / 6, 1.0)) : periodic(sine(x));
}

ULPREF Ball f32_cos(double x) {
    if (is_under(x, -13)) return {fma(x * x, -0.5, 1.0), x == 0 ? 0.0 : F32_PATH_ERROR};
    return periodic(cosine(x));
}

ULPREF Ball f32_tan(double x) {
    return is_under(x, -13) ? finite(x * fma(x * x, 1. / 3, 1.0)) : periodic(sine(x) / cosine(x));
}
