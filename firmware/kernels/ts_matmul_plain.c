/* What ts_matmul_dsp.S computes, in plain C, for processors without the DSP extension. */
#include "ts_simd.h"

#ifndef TS_HAS_DSP

static uint32_t dot2(uint32_t a, uint32_t b, uint32_t sum) { return ts_mac_high(a, b, ts_mac_low(a, b, sum)); }

static void multiply(const ts_packed_filters *filters, const uint32_t *column, int32_t step, int fast, int8_t *output)
{
    const uint32_t *block = filters->blocks;

    for (int32_t left = filters->block_count; left > 0; left--) {
        const ts_finish4 *finish = (const ts_finish4 *)(block + 2 * filters->pair_count);
        for (int word = 0; word < 2; word++) {
            uint32_t even = 0, odd = 0;
            for (int32_t pair = 0; pair < filters->pair_count; pair++) {
                const uint32_t weights = block[2 * pair + word], values = column[step * pair];
                even = dot2(ts_even_bytes(weights), values, even);
                odd = dot2(fast ? weights : ts_odd_bytes(weights), values, odd);
            }
            odd = fast ? (uint32_t)((int32_t)(odd - even) >> 8) : odd;
            *output++ = ts_finish_one_of_4(finish, 2 * word, even, filters->output_zero_point);
            *output++ = ts_finish_one_of_4(finish, 2 * word + 1, odd, filters->output_zero_point);
        }
        block = (const uint32_t *)(finish + 1);
    }
}

#define MATMUL(name, width, fast)                                                                      \
    void name(const ts_packed_filters *filters, const uint32_t *columns, int8_t *first, int8_t *second) \
    {                                                                                                  \
        for (int column = 0; column < (width); column++) {                                             \
            multiply(filters, columns + column, width, fast, column ? second : first);                 \
        }                                                                                              \
    }

MATMUL(ts_matmul1_fast, 1, 1)
MATMUL(ts_matmul1_wide, 1, 0)
MATMUL(ts_matmul2_fast, 2, 1)
MATMUL(ts_matmul2_wide, 2, 0)

#endif
