/* Several float filters at once. Each sum still takes its products one by one and in order, so
 * the results do not depend on how many run together. */
#ifndef TS_FILTERS_F32_H
#define TS_FILTERS_F32_H

#include "ts_math.h"

typedef struct {
    float s0, s1, s2, s3, s4, s5, s6, s7;
} ts_sums_f32;

/* `lanes` is a constant, 2, 4 or 8. Lanes past the block's `width` sum weights that are not
 * theirs, and are dropped. */
TS_INLINE void ts_accumulate_f32(ts_sums_f32 *sums, int lanes, const float *values, int32_t count,
                                 const float *weights, int32_t width)
{
    for (const float *end = values + count; values != end; weights += width) {
        const float value = *values++;
        sums->s0 += value * weights[0], sums->s1 += value * weights[1];
        if (lanes > 2) {
            sums->s2 += value * weights[2], sums->s3 += value * weights[3];
        }
        if (lanes > 4) {
            sums->s4 += value * weights[4], sums->s5 += value * weights[5];
            sums->s6 += value * weights[6], sums->s7 += value * weights[7];
        }
    }
}

TS_INLINE void ts_finish_f32(const ts_sums_f32 *sums, int lanes, int32_t width, const float *bias,
                             ts_range_f32 range, float *output)
{
    float all[8];
    all[0] = sums->s0, all[1] = sums->s1;
    if (lanes > 2) {
        all[2] = sums->s2, all[3] = sums->s3;
    }
    if (lanes > 4) {
        all[4] = sums->s4, all[5] = sums->s5, all[6] = sums->s6, all[7] = sums->s7;
    }
    for (int32_t lane = 0; lane < width; lane++) {
        output[lane] = ts_limit_f32(all[lane] + bias[lane], range);
    }
}

#endif
