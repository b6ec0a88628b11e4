/* Calls of the loops in ts_conv_asm.h and, for other processors, what they compute. */
#ifndef TS_MATMUL_H
#define TS_MATMUL_H

#include "ts_simd.h"

#ifdef TS_HAS_DSP

#define ts_widen_cells(loop, source, target, cells, depth, source_step, target_step) (loop)(source, target, cells)

TS_INLINE void ts_multiply(const ts_packed_filters *filters, const void *inputs, int8_t *output, int32_t pixels)
{
    const int32_t pairs = filters->two ? pixels / 2 : 0;
    if (pairs) {
        filters->two(inputs, filters->blocks, output, pairs);
    }
    if (pixels > 2 * pairs) {
        const char *rest = (const char *)inputs + 2 * pairs * filters->next;
        filters->one(rest, filters->blocks, output + 2 * pairs * filters->channels, pixels - 2 * pairs);
    }
}

#else

TS_INLINE int32_t ts_widened_from(int32_t index) { return (index & ~3) | (index & 1) << 1 | (index & 2) >> 1; }

TS_INLINE void ts_widen_cells(ts_widen *loop, const int8_t *source, int16_t *target, int32_t cells, int32_t depth,
                              int32_t source_step, int32_t target_step)
{
    (void)loop;
    for (int32_t cell = 0; cell < cells; cell++) {
        for (int32_t i = 0; i < depth; i++) {
            target[cell * target_step + i] = source[cell * source_step + (i < (depth & ~3) ? ts_widened_from(i) : i)];
        }
    }
}

TS_INLINE uint32_t ts_dot(const ts_packed_filters *filters, const uint32_t *block, int filter, const void *inputs)
{
    uint32_t sum = 0;
    for (int32_t i = 0; i < 2 * filters->pairs; i++) {
        const int32_t pair = i / 2, at = pair % filters->reuse * filters->next / 2 + pair / filters->reuse * 2 + i % 2;
        const int32_t value = filters->raw ? ((const int8_t *)inputs)[ts_widened_from(i)] : ((const int16_t *)inputs)[at];
        const int16_t both = (int16_t)(block[2 * pair + filter / 2] >> i % 2 * 16);
        const int32_t even = (int8_t)both, odd = (filters->fast ? both - even : both) >> 8;
        sum += (uint32_t)(value * (filter % 2 ? odd : even));
    }
    return sum;
}

TS_INLINE void ts_multiply(const ts_packed_filters *filters, const void *inputs, int8_t *output, int32_t pixels)
{
    const int32_t block_words = 4 + 2 * filters->pairs + (filters->shift ? 0 : 5);
    for (int32_t pixel = 0; pixel < pixels; pixel++) {
        for (int32_t channel = 0; channel < filters->channels; channel++) {
            const uint32_t *block = filters->blocks + channel / 4 * block_words, *finish = block + 4 + 2 * filters->pairs;
            const int filter = channel % 4, scaled = filters->fast && filter % 2;
            const uint32_t bias = scaled ? (uint32_t)((int32_t)(block[filter] - block[filter - 1]) >> 8) : block[filter];
            const uint32_t sum = bias + ts_dot(filters, block + 4, filter, (const char *)inputs + pixel * filters->next);
            if (filters->shift) {
                *output++ = ts_rescale_sum(sum, 2u * (uint32_t)filters->multiplier, filters->shift, filters->output);
            } else if (scaled && filters->output.low >= filters->output.zero_point) {
                *output++ = ts_rescale_sum(sum, 2 * finish[1 + filter], ((const uint8_t *)finish)[filter] - 7, filters->output);
            } else {
                *output++ = ts_rescale_sum(sum, finish[1 + filter], ((const uint8_t *)finish)[filter], filters->output);
            }
        }
    }
}

#endif

#endif
