// log of an argument that is a float32 value.
//
// x is 2^e * m, with m near one of 128 centres c, of which one is 1. A row of LOGARITHMS holds
// 1/c, rounded, and minus the logarithm of that. So abs(m/c - 1) is at most 2^-8.

ULPREF Ball f32_log(double x) {
    const int high = __double2hiint(x);
    if (unsigned(high - 1) >= 0x7fefffffu)
        return {x == 0 ? -infinity() : high < 0 ? not_a_number() : x, 0.0};
    const int offset = high - (FIRST_CENTRE - 0x1000), e = offset >> 20;
    const double2 row = LOGARITHMS[(offset >> 13) & 127];
    const double m = __hiloint2double(high - (offset & ~0xfffff), __double2loint(x));
    const double r = fma(m, row.x, -1.0);
    const double tail = fma(fma(fma(-1. / 6, r, 0.2), r, -0.25), r, 1. / 3);
    const double ratio = fma(fma(tail, r, -0.5), r, 1.0);
    return finite(fma(r, ratio, fma(double(e), 0x1.62e42fefa39efp-1, row.y)));
}
