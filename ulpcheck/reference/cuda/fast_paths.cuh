// The usual cases of the float64 screen's steps on intervals. Each says whether it has set `v`.
// Whatever is delicate is left to the general rules of intervals.cuh.

ULPREF bool is_under(Interval x, int exponent) {
    return is_under(x.lo, exponent) & is_under(x.hi, exponent);
}

ULPREF bool has_one_sign(Interval x) { return (__double2hiint(x.lo) ^ __double2hiint(x.hi)) >= 0; }

// These two are exact and never fall, and they keep an unknown interval unknown.

ULPREF bool fast_floor(Interval x, Interval& v) { return v = {floor(x.lo), floor(x.hi)}, true; }
ULPREF bool fast_rint(Interval x, Interval& v) { return v = {rint(x.lo), rint(x.hi)}, true; }

ULPREF bool fast_minimum(Interval x, Interval y, Interval& v) {
    const bool first = x.hi < y.lo;
    v = first ? x : y;
    return first || y.hi < x.lo;  // Never true of an unknown interval, whose ends are infinite.
}

ULPREF bool fast_multiply(Interval x, Interval y, Interval& v) {
    const bool turn_x = is_negative(y.lo), turn_y = is_negative(x.lo);
    v = {product_below(turn_x ? x.hi : x.lo, turn_y ? y.hi : y.lo),
         product_above(turn_x ? x.lo : x.hi, turn_y ? y.lo : y.hi)};
    // Every end is a factor, so finite products rule out infinity and NaN.
    if (has_one_sign(x) & has_one_sign(y) & is_under(v, 1024)) return true;
    return is_nan(y.lo) && !is_unknown(x);
}

// Whether x is between 2^-400 and 2^400, so that no quotient or residual can underflow.
ULPREF bool is_moderate(double x) { return __double2hiint(x) - (623u << 20) < 800u << 20; }

// Rounds up (a `direction` of 1) or down (-1), given the nearest double q > 0 and its error's sign.
ULPREF double directed(double q, double excess, int direction) {
    const bool falls_short = direction > 0 ? excess < 0 : excess > 0;
    return __longlong_as_double(__double_as_longlong(q) + (falls_short ? direction : 0));
}

ULPREF double quotient(double x, double y, int direction) {
    const double q = x / y;
    return directed(q, fma(q, y, -x), direction);
}

ULPREF double root(double x, int direction) {
    const double q = sqrt(x);
    return directed(q, fma(q, q, -x), direction);
}

ULPREF bool fast_sqrt(Interval x, Interval& v) {
    if (is_moderate(x.lo) & is_moderate(x.hi)) v = {root(x.lo, -1), root(x.hi, 1)};
    else if (x.hi < 0) v = point(not_a_number());
    else return false;
    return true;
}

ULPREF bool fast_divide(Interval x, Interval y, Interval& v) {
    const Interval a = is_negative(x.lo) ? negative(x) : x, b = is_negative(y.lo) ? negative(y) : y;
    if (!(is_moderate(a.lo) & is_moderate(a.hi))) return false;
    if (is_moderate(b.lo) & is_moderate(b.hi))
        v = {quotient(a.lo, b.hi, -1), quotient(a.hi, b.lo, 1)};
    else if (b.lo == VAST) v = {0.0, product_above(a.hi, 1 / VAST)};
    else return false;
    if (is_negative(x.lo) != is_negative(y.lo)) v = negative(v);
    return true;
}

// Below 2^-13, each series here is within F32_PATH_ERROR of its function, in relative terms.
constexpr int SERIES_LIMIT = -13;

// From 1 + a to 1 + b, where each of a and b has such an error.
ULPREF Interval one_plus(double a, double b) {
    return {__dadd_rd(1, fma(fabs(a), -F32_PATH_ERROR, a)),
            __dadd_ru(1, fma(fabs(b), F32_PATH_ERROR, b))};
}

// x * ratio(x), for a rising function and an x with no negative part.
template <class Ratio>
ULPREF Interval scaled(Interval x, Ratio ratio) {
    return {product_below(x.lo, ratio(x.lo) - F32_PATH_ERROR),
            product_above(x.hi, ratio(x.hi) + F32_PATH_ERROR)};
}

ULPREF bool fast_exp(Interval x, Interval& v) {
    const auto series = [](double x) {
        return x * fma(fma(fma(1. / 24, x, 1. / 6), x, 0.5), x, 1.0);
    };
    if (is_under(x, SERIES_LIMIT)) v = one_plus(series(x.lo), series(x.hi));
    else if (x.hi < -710 && is_under(x.hi, 1024)) v = {0.0, TINY};
    else if (x.lo > 710 && is_under(x.lo, 1024)) v = {VAST, infinity()};
    else return false;
    return true;
}

ULPREF bool fast_erfc(Interval x, Interval& v) {
    constexpr double slope = 0x1.20dd750429b6dp+0;  // 2 / sqrt(pi)
    const auto series = [](double x) { return x * fma(x * x, slope / 3, -slope); };
    if (is_under(x, SERIES_LIMIT)) v = one_plus(series(x.hi), series(x.lo));
    else if (x.hi < -6 && is_under(x.hi, 1024)) v = {2 - EPSILON, 2.0};
    else if (x.lo > 27 && is_under(x.lo, 1024)) v = {0.0, TINY};
    else return false;
    return true;
}

ULPREF bool fast_log1p(Interval x, Interval& v) {
    const auto ratio = [](double x) { return fma(fma(fma(-0.25, x, 1. / 3), x, -0.5), x, 1.0); };
    if (!is_negative(x.lo) && is_under(x.hi, SERIES_LIMIT)) return v = scaled(x, ratio), true;
    // log1p(exp(x)) comes here for a tiny x. It is log(2) + log1p(d), and d is exact.
    const Interval d = {fma(x.lo, 0.5, -0.5), fma(x.hi, 0.5, -0.5)};
    constexpr double log_2 = 0x1.62e42fefa39efp-1;
    v = {fma(d.lo, ratio(d.lo), log_2 - 2 * EPSILON), fma(d.hi, ratio(d.hi), log_2 + 2 * EPSILON)};
    return is_under(d, SERIES_LIMIT);
}

ULPREF bool fast_tanh(Interval x, Interval& v) {
    const Interval a = is_negative(x.lo) ? negative(x) : x;
    if (is_negative(a.lo) || !is_under(a.lo, 1024)) return false;
    if (is_under(a.hi, SERIES_LIMIT)) {
        v = scaled(a, [](double x) { return fma(x * x, -1. / 3, 1.0); });
    } else if (a.lo > 20) {
        v = {1 - EPSILON / 2, 1.0};
    } else {
        // The slope is at most 1, so one end's value bounds the other's.
        const double width = a.hi - a.lo;
        if (!(width < 0x1p-46)) return false;
        const double value = tanh(a.lo);
        v = {value * (1 - 9 * EPSILON), fma(value, 1 + 10 * EPSILON, width)};
    }
    if (is_negative(x.lo)) v = negative(v);
    return true;
}
