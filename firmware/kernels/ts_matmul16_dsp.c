/* The matrix product of 16-bit weights, whose sums need 64 bits: two filters by two pixels. */
#include "ts_simd.h"

/* Rounds as ts_round_to_even in ts_asm.h does. */
TS_INLINE int16_t finish(int64_t sum, int32_t shift, ts_output_s8 limits)
{
    sum += (uint32_t)sum >> shift & 1;
    const int32_t top = (int32_t)(sum >> 32);
    const int32_t value = (int32_t)((uint32_t)sum >> shift | (uint32_t)top << (32 - shift));
    const int32_t saturated = top >> (shift - 1) == value >> 31 ? value : (top >> 31) ^ INT32_MAX;
    return (int16_t)ts_min(ts_max(saturated, limits.low), limits.high);
}

TS_INLINE void multiply(const ts_packed_filters *filters, const int8_t *inputs, int16_t *output, int pixels)
{
    const int32_t channels = filters->channels, next = filters->next;
    const uint32_t *words = filters->blocks;

    for (int32_t channel = 0; channel < channels; channel += 2) {
        int64_t a0 = (int64_t)((uint64_t)words[1] << 32 | words[0]), b0 = a0;
        int64_t a1 = (int64_t)((uint64_t)words[3] << 32 | words[2]), b1 = a1;
        const int8_t *at = inputs;
        words += 4;
        for (const uint32_t *end = words + 2 * filters->pairs; words != end; words += 2, at += 4) {
            const uint32_t a = ts_load4(at), b = pixels > 1 ? ts_load4(at + next) : 0, w0 = words[0], w1 = words[1];
            a0 = ts_dot_wide(a, w0, a0), a1 = ts_dot_wide(a, w1, a1);
            if (pixels > 1) {
                b0 = ts_dot_wide(b, w0, b0), b1 = ts_dot_wide(b, w1, b1);
            }
        }
        const int32_t second = ts_min(channel + 1, channels - 1); /* if there is none, it is written over */
        output[second] = finish(a1, filters->shift, filters->output);
        output[channel] = finish(a0, filters->shift, filters->output);
        if (pixels > 1) {
            output[channels + second] = finish(b1, filters->shift, filters->output);
            output[channels + channel] = finish(b0, filters->shift, filters->output);
        }
    }
}

void ts_matmul16_dsp(const ts_packed_filters *filters, const void *inputs, void *output, int32_t pixels)
{
    int32_t done = 0;
    for (; done + 1 < pixels; done += 2) {
        multiply(filters, (const int8_t *)inputs + done * filters->next, (int16_t *)output + done * filters->channels, 2);
    }
    if (done < pixels) {
        multiply(filters, (const int8_t *)inputs + done * filters->next, (int16_t *)output + done * filters->channels, 1);
    }
}
