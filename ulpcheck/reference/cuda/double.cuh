// The numbers of the float64 screen, for results of at most 32 bits.

typedef double Real;
struct Interval { Real lo, hi; };
// An overflow has an infinite value and a positive radius.
struct Ball { Real value; double radius; };

// Libraries may underflow or overflow early, but not by this much.
constexpr double EPSILON = 0x1p-52, TINY = 0x1p-900, VAST = 0x1p900;

ULPREF Real real(double x) { return x; }
ULPREF double to_double(Real x) { return x; }
ULPREF bool is_nan(Real x) { return x != x; }
ULPREF bool is_zero(Real x) { return x == 0; }
ULPREF bool is_infinite(Real x) { return fabs(x) == infinity(); }
ULPREF bool is_negative(Real x) { return __double2hiint(x) < 0; }
ULPREF Real magnitude(Real x) { return fabs(x); }
ULPREF Real least(Real x, Real y) { return fmin(x, y); }
ULPREF Real greatest(Real x, Real y) { return fmax(x, y); }

// abs(x) to 20 bits, but finite even for infinity and NaN, in two integer instructions.
ULPREF double size(double x) {
    return __hiloint2double(min(__double2hiint(x) & 0x7fffffff, 0x7fefffff), 0);
}

ULPREF Ball rounded(Real v, double ulps, bool exact) {
    return {v, exact ? 0.0 : fma(size(v), ulps * EPSILON, TINY)};
}

ULPREF bool is_ordinary(double x) { return x != 0 && fabs(x) < infinity(); }

ULPREF Ball ball_add(Real x, Real y) {
    const double v = x + y, shifted = v - x;
    const double residual = fabs((x - (v - shifted)) + (y - shifted));
    return {v, isfinite(x) && isfinite(y) ? fmin(residual, size(v) * EPSILON) : 0.0};
}

ULPREF Ball ball_multiply(Real x, Real y) {
    const double v = x * y;
    const bool exact = fma(x, y, -v) == 0 && fabs(v) > TINY;
    return rounded(v, 0.6, exact || !is_ordinary(x) || !is_ordinary(y));
}

ULPREF Ball ball_divide(Real x, Real y) {
    const double v = x / y;
    const bool exact = fma(v, y, -x) == 0 && fabs(x) > TINY;
    return rounded(v, 0.6, exact || !is_ordinary(x) || !is_ordinary(y));
}

// For an n that is an integer under 1000 in magnitude, or is not finite.
ULPREF Real exp2_of_integer(Real n) {
    if (!isfinite(n)) return n < 0 ? 0.0 : n;
    return __hiloint2double(unsigned(__double2loint(n + (0x1.8p52 + 1023))) << 20, 0);
}

// For an exact x / y.
ULPREF Real fmod_by_power_of_2(Real x, Real y) {
    return isinf(y) && isfinite(x) ? x : copysign(x - trunc(x / y) * y, x);
}

ULPREF Ball ball_sqrt(Real x) {
    if (x < 0) return {not_a_number(), 0.0};  // CUDA's sqrt is slow to say so.
    const double v = sqrt(x);
    return rounded(v, 0.6, (fma(v, v, -x) == 0 && x > TINY) || !is_ordinary(v));
}

ULPREF Interval around(Ball ball) {
    const double a = fabs(ball.value), reach = fma(a, EPSILON, ball.radius);
    if (ball.radius == 0) return {ball.value, ball.value};
    double inner = a == infinity() ? VAST : a - reach;
    // A radius this small comes from underflow, which keeps the sign.
    if (ball.radius < 2 * TINY && inner < 0) inner = 0;
    return is_negative(ball.value) ? Interval{-(a + reach), -inner} : Interval{inner, a + reach};
}

// An exact sum of zero is +0, as it is when rounding to nearest.
ULPREF Real sum_below(Real x, Real y) { return x + y == 0 ? x + y : __dadd_rd(x, y); }
ULPREF Real sum_above(Real x, Real y) { return __dadd_ru(x, y); }
ULPREF Real product_below(Real x, Real y) { return __dmul_rd(x, y); }
ULPREF Real product_above(Real x, Real y) { return __dmul_ru(x, y); }

// How many of an interval's corners are evaluated side by side.
[[maybe_unused]] constexpr int CORNERS_UNROLLED = 2;

ULPREF Exact finish(Ball ball) { return {ball.value, 0.0, ball.radius, 0}; }

// Of an interval whose ends differ.
ULPREF Exact midpoint(Interval x) {
    const double middle = 0.5 * x.lo + 0.5 * x.hi;
    const double radius = fma(fmax(x.hi - middle, middle - x.lo), 1 + 2 * EPSILON, 0x1p-1074);
    const bool overflows = x.lo >= 0x1p128 || x.hi <= -0x1p128;
    return {middle, 0.0, isfinite(middle) ? radius : overflows ? 1.0 : infinity(), 0};
}
