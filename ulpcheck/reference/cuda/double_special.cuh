// Functions whose terms cancel at their zeros, where CUDA's own error bounds are too loose.

// CUDA's lgamma has no bound between -23.0001 and -2.2637, but its tgamma is within 10 ULP.
ULPREF Ball ball_gammaln(Real x) {
    if (x > -24 && x < -2 && x != rint(x)) {
        const double v = log(fabs(tgamma(x)));
        return {v, (12 + 4 * fabs(v)) * EPSILON};
    }
    return rounded(lgamma(x), 16, isinf(x) || (x == rint(x) && x <= 2));
}

ULPREF Ball ball_digamma(Real x) {
    const double v = digamma(x);
    if (x == 0 || !isfinite(x)) return {v, 0.0};
    return {v, (0.5 * size(v) + log(10 + fabs(x))) * (16 * EPSILON)};
}

template <int N>
ULPREF double polynomial(const double (&coefficients)[N], double t) {
    double sum = coefficients[0];
#pragma unroll
    for (int i = 1; i < N; i++) sum = fma(sum, t, coefficients[i]);
    return sum;
}

// Hankel's form from 8 up, as in plain.py. `near` is CUDA's function, which serves below 8.
template <bool FIRST_KIND, int ORDER, int N, class Near>
ULPREF Ball bessel(double x, const double (&p)[N], const double (&q)[N], Near near) {
    const double a = FIRST_KIND ? fabs(x) : x;
    Ball ball = {0.0, 0.0};
    if (!(a >= 8)) {
        // CUDA's j0(0) is not quite 1.
        ball = rounded(a == 0 && FIRST_KIND ? 1 - ORDER : near(a), 16, a == 0);
        if (a > 0.5) ball.radius += 4 * EPSILON;
    } else if (isfinite(a)) {
        double sine, cosine;
        sincos(a, &sine, &cosine);
        double plus = sine + cosine, minus = sine - cosine;
        const bool mend = a < 0x1p1023;
        const double product = -cos(2 * a);
        if (mend && sine * cosine < 0) plus = product / minus;
        if (mend && sine * cosine > 0) minus = product / plus;
        const bool turned = FIRST_KIND == (ORDER == 0);
        const double amplitude = (!FIRST_KIND && ORDER ? -1 : 1) * 0x1.20dd750429b6dp-1 * rsqrt(a);
        const double inverse = 1 / a, t = 64 * inverse * inverse;
        const double first = amplitude * polynomial(p, t) * (turned ? plus : minus);
        const double second = amplitude * polynomial(q, t) * inverse * (turned ? -minus : plus);
        const double terms = mend ? fabs(first) + fabs(second) : fabs(amplitude);
        ball = {first + second, terms * (16 * EPSILON)};
    }
    if (FIRST_KIND && ORDER && is_negative(x)) ball.value = -ball.value;
    return ball;
}
