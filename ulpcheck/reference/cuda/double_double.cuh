// The numbers of the screen for float64 results: two doubles, and an exponent of their own.

struct Pair { double hi, lo; };

ULPREF Pair quick_sum(double big, double small) {
    const double sum = big + small;
    return {sum, small - (sum - big)};
}

ULPREF Pair exact_sum(double a, double b) {
    const double sum = a + b, shifted = sum - a;
    return {sum, (a - (sum - shifted)) + (b - shifted)};
}

// Each of these is within 2^-101, relatively, even where a sum cancels.
ULPREF Pair operator-(Pair a) { return {-a.hi, -a.lo}; }

ULPREF Pair operator+(Pair a, Pair b) {
    const Pair high = exact_sum(a.hi, b.hi), low = exact_sum(a.lo, b.lo);
    const Pair sum = quick_sum(high.hi, high.lo + low.hi);
    return quick_sum(sum.hi, sum.lo + low.lo);
}

ULPREF Pair operator-(Pair a, Pair b) { return a + -b; }

ULPREF Pair operator*(Pair a, Pair b) {
    const double product = a.hi * b.hi;
    return quick_sum(product, fma(a.hi, b.lo, fma(a.lo, b.hi, fma(a.hi, b.hi, -product))));
}

ULPREF Pair operator/(Pair a, Pair b) {
    const double quotient = a.hi / b.hi;
    return quick_sum(quotient, fma(-quotient, b.lo, fma(-quotient, b.hi, a.hi) + a.lo) / b.hi);
}

// The sum of table[stride * k] * t^k for k < terms, where each term is well under the last.
ULPREF Pair series(const Pair* table, int stride, int terms, Pair t) {
    Pair sum = table[stride * (terms - 1)];
#pragma unroll 1
    for (int k = terms - 2; k >= 0; k--) {
        const Pair c = table[stride * k], rest = sum * t, high = quick_sum(c.hi, rest.hi);
        sum = quick_sum(high.hi, high.lo + (c.lo + rest.lo));
    }
    return sum;
}

// (hi + lo) * 2^e, with 1 <= abs(hi) < 2. Zero, infinity and NaN are in hi alone, and are exact:
// nothing underflows or overflows until it becomes an interval.
struct Real { double hi, lo; int e; };
struct Interval { Real lo, hi; };
struct Ball { Real value; double radius; };  // a relative radius

constexpr int MAX_EXPONENT = 16384;
constexpr int MAX_GAP = 400;  // a sum drops an operand that is this many bits the smaller
constexpr double ARITHMETIC_ERROR = 0x1p-99, FUNCTION_ERROR = 0x1p-80;

ULPREF double power_of_2(int n) { return __hiloint2double((n + 1023) << 20, 0); }
ULPREF int exponent(double x) { return ((__double2hiint(x) >> 20) & 0x7ff) - 1023; }
ULPREF bool is_ordinary(double x) { return (x != 0) & (fabs(x) < infinity()); }
ULPREF bool is_ordinary(Real x) { return is_ordinary(x.hi); }
ULPREF bool is_nan(Real x) { return x.hi != x.hi; }
ULPREF bool is_zero(Real x) { return x.hi == 0; }
ULPREF bool is_infinite(Real x) { return fabs(x.hi) == infinity(); }
ULPREF bool is_negative(Real x) { return __double2hiint(x.hi) < 0; }

// For a pair between 2^-1000 and 2^1000.
ULPREF Real normal(Pair x, int e) {
    const int shift = exponent(x.hi);
    return {x.hi * power_of_2(-shift), x.lo * power_of_2(-shift), e + shift};
}

// `v`, unless `special` is zero, infinite or NaN.
ULPREF Real unless(double special, Real v) {
    const bool ordinary = is_ordinary(special);
    return {ordinary ? v.hi : special, ordinary ? v.lo : 0.0, ordinary ? v.e : 0};
}

ULPREF Real real(Pair x, int e = 0) { return unless(x.hi, normal(x, e)); }

ULPREF Real real(double x) {
    const int shift = fabs(x) < 1 ? 128 : -128;
    return unless(x, normal({x * power_of_2(shift), 0.0}, -shift));
}

// For a value under 2^1000. One too small to matter beside 1 is only kept small.
ULPREF Pair pair(Real x) {
    const double scale = power_of_2(max(x.e, -900));
    return {x.hi * scale, x.lo * scale};
}

ULPREF double to_double(Real x) {
    const int e = max(-2000, min(x.e, 2000));
    return x.hi * power_of_2(e / 2) * power_of_2(e - e / 2);
}

ULPREF bool is_double(Real x) { return x.lo == 0 && x.e >= -1022 && x.e <= 1023; }
ULPREF Real scaled(Real x, int n) { return {x.hi, x.lo, is_ordinary(x) ? x.e + n : 0}; }
ULPREF Real operator-(Real x) { return {-x.hi, -x.lo, x.e}; }
ULPREF Real magnitude(Real x) { return is_negative(x) ? -x : x; }
ULPREF Real with_sign(Real x, Real of) { return is_negative(x) == is_negative(of) ? x : -x; }

ULPREF Real operator+(Real a, Real b) {
    const int e = a.hi == 0 ? b.e : b.hi == 0 ? a.e : max(a.e, b.e);
    const auto aligned = [e](Real x) {
        const double scale = unsigned(e - x.e) > MAX_GAP ? 0.0 : power_of_2(x.e - e);
        return Pair{x.hi * scale, x.lo * scale};
    };
    const Pair sum = aligned(a) + aligned(b);
    const bool special = !isfinite(a.hi + b.hi) | ((a.hi == 0) & (b.hi == 0));
    return unless(special ? a.hi + b.hi : sum.hi, normal(sum, e));
}

ULPREF Real operator-(Real a, Real b) { return a + -b; }

ULPREF Real operator*(Real a, Real b) {
    return unless(a.hi * b.hi, normal(Pair{a.hi, a.lo} * Pair{b.hi, b.lo}, a.e + b.e));
}

ULPREF Real operator/(Real a, Real b) {
    return unless(a.hi / b.hi, normal(Pair{a.hi, a.lo} / Pair{b.hi, b.lo}, a.e - b.e));
}

ULPREF Real dd_sqrt(Real x) {
    const double factor = x.e & 1 ? 2.0 : 1.0, root = sqrt(x.hi * factor);
    const double rest = fma(-root, root, x.hi * factor) + x.lo * factor;
    return unless(root, normal(quick_sum(root, rest / (2 * root)), x.e >> 1));
}

// Here & and | keep the code free of branches, which makes it quicker to compile.
ULPREF bool operator==(Real a, Real b) { return (a.hi == b.hi) & (a.lo == b.lo) & (a.e == b.e); }

ULPREF bool operator<(Real a, Real b) {
    const bool by_exponent = (a.e != b.e) & (a.hi * b.hi > 0) & (a.hi * b.hi < infinity());
    const bool by_digits = (a.hi < b.hi) | ((a.hi == b.hi) & (a.lo < b.lo));
    return (by_exponent & ((a.e < b.e) == (a.hi > 0))) | (!by_exponent & by_digits);
}

ULPREF bool operator<=(Real a, Real b) { return (a < b) | (a == b); }
ULPREF Real least(Real a, Real b) { return a < b || (a == b && is_negative(a)) ? a : b; }
ULPREF Real greatest(Real a, Real b) { return -least(-a, -b); }

// The primitives that make no error.

ULPREF Real dd_less(Real x, Real y) { return real(x < y); }
ULPREF Real dd_less_equal(Real x, Real y) { return real(x <= y); }
ULPREF Real dd_isnan(Real x) { return real(is_nan(x)); }
ULPREF Real dd_signbit(Real x) { return real(is_negative(x)); }
ULPREF Real dd_logical_not(Real x) { return real(x.hi == 0); }
ULPREF Real dd_logical_and(Real x, Real y) { return real(x.hi != 0 && y.hi != 0); }
ULPREF Real dd_logical_or(Real x, Real y) { return real(x.hi != 0 || y.hi != 0); }
ULPREF Real dd_minimum(Real x, Real y) { return is_nan(x) ? x : least(x, y); }

// These two are given only doubles.
ULPREF Real dd_fmod(Real x, Real y) { return real(fmod(to_double(x), to_double(y))); }
ULPREF Real dd_ieee_remainder(Real x, Real y) {
    return real(remainder(to_double(x), to_double(y)));
}

ULPREF Real dd_floor(Real x) {
    if (!is_ordinary(x) || x.e > 900) return x;
    const Pair p = pair(x);
    const double whole = floor(p.hi);
    return real(quick_sum(whole, whole == p.hi ? floor(p.lo) : 0.0));
}

ULPREF bool is_integer(Real x) { return dd_floor(x) == x; }

ULPREF Real dd_rint(Real x) {
    const Real whole = dd_floor(magnitude(x)), rest = magnitude(x) - whole;
    const bool up = real(0.5) < rest || (rest == real(0.5) && !is_integer(scaled(whole, -1)));
    return with_sign(up ? whole + real(1) : whole, x);
}

ULPREF Real dd_logb(Real x) {
    if (!is_ordinary(x)) return real(x.hi == 0 ? -infinity() : fabs(x.hi));
    return real(x.e - (fabs(x.hi) == 1 && x.hi * x.lo < 0));
}

ULPREF Real dd_hypot(Real x, Real y) {
    return isinf(x.hi) || isinf(y.hi) ? real(infinity()) : dd_sqrt(x * x + y * y);
}

// What a function returns where it cannot keep its accuracy.
ULPREF Real undecided() { return {not_a_number(), 0.0, 1}; }

ULPREF Ball rounded(Real v, double error, bool exact) {
    if (!is_ordinary(v)) return {v, v.e ? infinity() : 0.0};
    return {v, exact ? 0.0 : error};
}

// Every value that the table of primitives calls exact is a double, so rounding recovers it.
template <class Test>
ULPREF Ball of_function(Ball ball, Real x, Real y, Test is_exact) {
    const double nearest = to_double(ball.value);
    const bool doubles = is_double(x) && is_double(y) && is_ordinary(nearest);
    if (doubles && is_exact(to_double(x), to_double(y), nearest)) return {real(nearest), 0.0};
    return ball;
}

template <class Test>
ULPREF Ball of_function(Real v, Real x, Real y, Test is_exact) {
    return of_function(rounded(v, FUNCTION_ERROR, false), x, y, is_exact);
}

ULPREF Ball ball_add(Real x, Real y) {
    const bool fits = x.lo == 0 && y.lo == 0 && abs(x.e - y.e) <= MAX_GAP;
    return rounded(x + y, ARITHMETIC_ERROR, fits || x.hi == 0 || y.hi == 0);
}

ULPREF Ball ball_multiply(Real x, Real y) {
    return rounded(x * y, ARITHMETIC_ERROR, x.lo == 0 && y.lo == 0);
}

ULPREF Ball ball_divide(Real x, Real y) {
    const Real v = x / y;
    return rounded(v, ARITHMETIC_ERROR, x.lo == 0 && y.lo == 0 && v.lo == 0);
}

ULPREF Ball ball_sqrt(Real x) {
    const Real v = dd_sqrt(x);
    return rounded(v, ARITHMETIC_ERROR, x.lo == 0 && v.lo == 0);
}

ULPREF Interval around(Ball ball) {
    if (ball.radius >= 0.5) return {real(-infinity()), real(infinity())};
    const Real a = magnitude(ball.value);
    Interval x = {a, a};
    if (ball.radius > 0) {
        const double reach = a.hi * ball.radius;
        x = {normal(quick_sum(a.hi, a.lo - reach), a.e),
             normal(quick_sum(a.hi, a.lo + reach), a.e)};
    }
    if (a.e > MAX_EXPONENT) x = {{1.0, 0.0, MAX_EXPONENT - 1}, real(infinity())};
    if (a.e < -MAX_EXPONENT) x = {real(0), {1.0, 0.0, 1 - MAX_EXPONENT}};
    return is_negative(ball.value) ? Interval{-x.hi, -x.lo} : x;
}

ULPREF Real sum_below(Real x, Real y) { return around(ball_add(x, y)).lo; }
ULPREF Real sum_above(Real x, Real y) { return around(ball_add(x, y)).hi; }
ULPREF Real product_below(Real x, Real y) { return around(ball_multiply(x, y)).lo; }
ULPREF Real product_above(Real x, Real y) { return around(ball_multiply(x, y)).hi; }

// Each copy of a function would cost a second of compiling.
[[maybe_unused]] constexpr int CORNERS_UNROLLED = 1;

ULPREF Exact finish(Ball ball) {
    const Real v = ball.value;
    if (v.e > MAX_EXPONENT) return {v.hi * infinity(), 0.0, 1.0, 0};
    if (v.e < -MAX_EXPONENT) return {v.hi * 0, 0.0, 2.0, -MAX_EXPONENT};
    if (!is_ordinary(v)) return {v.hi, 0.0, ball.radius, 0};
    return {v.hi, v.lo, fabs(v.hi) * ball.radius, v.e};
}

// Of an interval whose ends differ.
ULPREF Exact midpoint(Interval x) {
    const Real middle = scaled(x.lo + x.hi, -1), reach = scaled(x.hi - x.lo, -1);
    if (!isfinite(middle.hi)) {
        const bool overflows = (x.lo.hi > 0 && x.lo.e > 1024) || (x.hi.hi < 0 && x.hi.e > 1024);
        return {middle.hi, 0.0, overflows ? 1.0 : infinity(), 0};
    }
    if (middle.hi == 0) return {0.0, 0.0, 2.0, reach.hi == 0 ? -MAX_EXPONENT : reach.e + 1};
    const double radius = to_double(scaled(reach, -middle.e)) * (1 + 0x1p-50) + ARITHMETIC_ERROR;
    return {middle.hi, middle.lo, radius, middle.e};
}
