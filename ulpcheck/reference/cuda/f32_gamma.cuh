// The gamma function of a tiny or huge float32 value. A shortcut says whether it has set `v`.
// Each series leaves out under 2^-50 of its sum. From -2^23 down, every float32 is a pole.

constexpr double EULER = 0.57721566490153286061;

ULPREF bool shortcut_gamma(double x, Ball& v) {
    if (top_word(x) == 0 || !is_under(x, 128)) return false;
    if (is_under(x, -13))
        v = finite(1 / x + fma(fma(-0.90747907608088628902, x, 0.98905599532797255540), x, -EULER));
    else if (x > 172) v = {infinity(), TINY};
    else if (x <= -0x1p23) v = {not_a_number(), 0.0};
    else return false;
    return true;
}

ULPREF bool shortcut_gammaln(double x, Ball& v) {
    if (top_word(x) == 0 || !is_under(x, 128)) return false;
    if (x <= -0x1p23) {
        v = {infinity(), 0.0};
        return true;
    }
    if (!is_under(x, -13) && x < 0x1p10) return false;
    const double log = f32_log(fabs(x)).value;
    double sum;
    if (is_under(x, -13)) {
        // zeta(3) / 3 and zeta(2) / 2.
        sum = fma(fma(fma(-0.40068563438653142847, x, 0.82246703342411321824), x, -EULER), x, -log);
    } else {
        sum = fma(x - 0.5, log, 0.91893853320467274178 - x);  // Stirling's, with log(2 * pi) / 2
        if (is_under(x, 24)) sum += (1. / 12) / x;
    }
    v = {sum, fabs(sum) * (2 * F32_PATH_ERROR)};
    return true;
}
