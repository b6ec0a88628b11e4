/* The DSP instructions that the C kernels use, each with its meaning in plain C. */
#ifndef TS_SIMD_H
#define TS_SIMD_H

#include "ts_dsp.h"
#include "ts_math.h"

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__) && defined(__GNUC__)
#define TS_HAS_DSP 1

typedef struct __attribute__((packed, may_alias)) {
    uint32_t value;
} ts_unaligned_word;

TS_INLINE uint32_t ts_load4(const int8_t *at) { return ((const ts_unaligned_word *)at)->value; }
TS_INLINE void ts_store4(int8_t *at, uint32_t word) { ((ts_unaligned_word *)at)->value = word; }

#define TS_INSTRUCTION(text, ...)                           \
    uint32_t result;                                        \
    __asm__(text : "=r"(result) : __VA_ARGS__);             \
    return result

TS_INLINE uint32_t ts_even_bytes(uint32_t word) { TS_INSTRUCTION("sxtb16 %0, %1", "r"(word)); }
TS_INLINE uint32_t ts_odd_bytes(uint32_t word) { TS_INSTRUCTION("sxtb16 %0, %1, ror #8", "r"(word)); }

TS_INLINE uint32_t ts_even_bytes_plus(uint32_t word, uint32_t halves)
{
    TS_INSTRUCTION("sxtab16 %0, %1, %2", "r"(halves), "r"(word));
}

TS_INLINE uint32_t ts_odd_bytes_plus(uint32_t word, uint32_t halves)
{
    TS_INSTRUCTION("sxtab16 %0, %1, %2, ror #8", "r"(halves), "r"(word));
}

TS_INLINE uint32_t ts_mac_low(uint32_t a, uint32_t b, uint32_t sum)
{
    TS_INSTRUCTION("smlabb %0, %1, %2, %3", "r"(a), "r"(b), "r"(sum));
}

TS_INLINE uint32_t ts_mac_high(uint32_t a, uint32_t b, uint32_t sum)
{
    TS_INSTRUCTION("smlatt %0, %1, %2, %3", "r"(a), "r"(b), "r"(sum));
}

TS_INLINE int8_t ts_rescale_doubled(uint32_t sum, int32_t multiplier, int32_t shift, int32_t zero_point)
{
    __asm__("smmulr %0, %0, %1\n\t"
            "add %0, %0, %0, asr #31\n\t"
            "asrs %0, %0, %2\n\t"
            "adc %0, %0, %3\n\t"
            "ssat %0, #8, %0"
            : "+&r"(sum)
            : "r"(multiplier), "r"(shift), "r"(zero_point)
            : "cc");
    return (int8_t)sum;
}

#else

TS_INLINE uint32_t ts_load4(const int8_t *at)
{
    const uint8_t *bytes = (const uint8_t *)at;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

TS_INLINE void ts_store4(int8_t *at, uint32_t word)
{
    for (int byte = 0; byte < 4; byte++) {
        at[byte] = (int8_t)(word >> 8 * byte);
    }
}

TS_INLINE uint32_t ts_even_bytes_plus(uint32_t word, uint32_t halves)
{
    const uint16_t low = (uint16_t)(halves + (uint32_t)(int8_t)word);
    return low | ((halves >> 16) + (uint32_t)(int8_t)(word >> 16)) << 16;
}

TS_INLINE uint32_t ts_odd_bytes_plus(uint32_t word, uint32_t halves) { return ts_even_bytes_plus(word >> 8, halves); }
TS_INLINE uint32_t ts_even_bytes(uint32_t word) { return ts_even_bytes_plus(word, 0); }
TS_INLINE uint32_t ts_odd_bytes(uint32_t word) { return ts_odd_bytes_plus(word, 0); }

TS_INLINE uint32_t ts_mac_low(uint32_t a, uint32_t b, uint32_t sum)
{
    return sum + (uint32_t)((int16_t)a * (int16_t)b);
}

TS_INLINE uint32_t ts_mac_high(uint32_t a, uint32_t b, uint32_t sum) { return ts_mac_low(a >> 16, b >> 16, sum); }

TS_INLINE int8_t ts_rescale_doubled(uint32_t sum, int32_t multiplier, int32_t shift, int32_t zero_point)
{
    const ts_rescale by = {multiplier, -shift};
    const ts_output_s8 output = {zero_point, INT8_MIN, INT8_MAX};
    return ts_store_s8(ts_rescaled((int32_t)sum / 2, by), output);
}

#endif

TS_INLINE int8_t ts_finish_one_of_4(const ts_finish4 *finish, int channel, uint32_t sum, int32_t zero_point)
{
    const uint32_t doubled = 2 * sum + (uint32_t)finish->channels[channel].doubled_bias;
    return ts_rescale_doubled(doubled, finish->channels[channel].multiplier, finish->shifts[channel], zero_point);
}

TS_INLINE void ts_copy(int8_t *target, const int8_t *source, int32_t count)
{
    for (; count >= 4; count -= 4, source += 4, target += 4) {
        ts_store4(target, ts_load4(source));
    }
    /* Spelt out: a loop here would be turned into a call of the C library's memcpy. */
    if (count > 0) {
        target[0] = source[0];
        target[count / 2] = source[count / 2];
        target[count - 1] = source[count - 1];
    }
}

#endif
