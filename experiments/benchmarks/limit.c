/* A ULP histogram in vectorised C: the limit of what a sweep can reach. It emulates nothing, certifies
   nothing and keeps no classes, exponents, worst cases or digest. */
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { TILE = 2048, BINS = 66 };

static inline int64_t bits_of(double x) { int64_t b; memcpy(&b, &x, 8); return b; }
static inline double from_bits(int64_t b) { double x; memcpy(&x, &b, 8); return x; }

/* Results that are not finite go to an extra bin, which is dropped. */
static inline int bin_of(float got, double exact) {
    int64_t exponent = (bits_of(exact) >> 52 & 0x7FF) - 1023;
    exponent = exponent < -126 ? -126 : exponent > 128 ? 128 : exponent;
    double sixteenths = ceil(fabs(got - exact) * from_bits((1023 + 27 - exponent) << 52));
    return fabsf(got) < INFINITY ? (int)(sixteenths < BINS - 1 ? sixteenths : BINS - 1) : BINS;
}

static inline double own_exp(double x) {
    x = x > 200 ? 200 : x < -200 ? -200 : x;
    double shifted = fma(x, M_LOG2E, 0x1.8p52), k = shifted - 0x1.8p52;
    double r = fma(-k, 0x1.abc9e3b39803fp-56, fma(-k, M_LN2, x));
    double sum = 0, coefficient = 1 / 6227020800.0;
#pragma GCC unroll 14
    for (int n = 13; n >= 0; n--) {
        sum = fma(sum, r, coefficient);
        coefficient *= n;
    }
    return sum * from_bits((int64_t)((uint64_t)(bits_of(shifted) + 1023) << 52));
}

static void count(int size, const int *bins, int64_t *histogram) {
    int counts[BINS + 1] = {0};
    for (int i = 0; i < size; i++) counts[bins[i]]++;
    for (int bin = 0; bin < BINS; bin++) histogram[bin] += counts[bin];
}

/* `size` is a multiple of TILE. */
void sweep_div(int size, int64_t *histogram, const float *a, const float *b) {
    int bins[TILE];
    for (int first = 0; first < size; first += TILE, a += TILE, b += TILE) {
        for (int i = 0; i < TILE; i++) {
            double exact = (double)a[i] / b[i];
            bins[i] = bin_of((float)exact, exact);
        }
        count(TILE, bins, histogram);
    }
}

void sweep_exp(int size, int64_t *histogram, const float *x) {
    int bins[TILE];
    for (int first = 0; first < size; first += TILE, x += TILE) {
        for (int i = 0; i < TILE; i++) {
            double exact = own_exp(x[i]);
            float got = (float)exact;
            bins[i] = bin_of(got < 0x1p-126f ? 0 : got, exact);
        }
        count(TILE, bins, histogram);
    }
}
