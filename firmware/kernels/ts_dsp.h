/* Int8 kernels for cores with the Arm DSP extension (Cortex-M4, M7). They read words at any
 * address, so the core must not trap unaligned access. Elsewhere they build as plain C, with the
 * same results, so that an export can be tested on a little-endian PC. */
#ifndef TS_DSP_H
#define TS_DSP_H

#include "ts_kernels.h"

/* How four channels' sums become outputs. Sums are doubled, so that one SMMULR rounds them. */
typedef struct {
    struct {
        int32_t doubled_bias, multiplier;
    } channels[4];
    uint8_t shifts[4]; /* to the right, 1 to 31 */
} ts_finish4;

/* Filters in blocks of four. A block has two words for each pair of inputs, then a ts_finish4.
 * Each half of a word holds one input's weights for two filters: 0 and 1 in the first word, 2 and
 * 3 in the second, the odd filter's in the high byte. Of four inputs, the pairs are (0, 2) and
 * (1, 3), which is how SXTB16 splits a word. */
typedef struct {
    const uint32_t *blocks;
    int32_t block_count;
    int32_t pair_count; /* even */
    int32_t output_zero_point;
} ts_packed_filters;

/* Multiplies filters by columns of int16 inputs, and writes four bytes for each block. The `2`
 * kernels take two columns, interleaved pair by pair; the `1` kernels ignore `second`.
 *
 * In the `fast` kernels a half-word is 256 x odd + even, and is multiplied as it is. That leaves
 * 256 x the odd filter's sum once the even one's is taken off, so that sum must fit 24 bits. The
 * `wide` kernels unpack both bytes, and have no such limit. */
typedef void ts_matmul(const ts_packed_filters *filters, const uint32_t *columns, int8_t *first, int8_t *second);
ts_matmul ts_matmul1_fast, ts_matmul1_wide, ts_matmul2_fast, ts_matmul2_wide;

/* Each kernel row is padded with zero weights to a multiple of four inputs. */
typedef struct {
    ts_window window;
    int32_t input_zero_point;
    ts_packed_filters filters;
    ts_matmul *multiply;
} ts_conv_dsp_layer;

typedef struct {
    int32_t inputs, outputs;
    ts_packed_filters filters;
    ts_matmul *multiply;
} ts_dense_dsp_layer;

/* Blocks of four channels: a word of weights for each kernel cell, then a ts_finish4. Where the
 * channels are no multiple of four, the last block is that of the last four. */
typedef struct {
    ts_window window;
    int32_t input_zero_point, output_zero_point;
    const uint32_t *blocks;
} ts_depthwise_dsp_layer;

void ts_conv_dsp(const ts_conv_dsp_layer *layer, const int8_t *input, int8_t *output, uint32_t *scratch);
/* May write over its input. */
void ts_dense_dsp(const ts_dense_dsp_layer *layer, const int8_t *input, int8_t *output, uint32_t *scratch);
void ts_depthwise_dsp(const ts_depthwise_dsp_layer *layer, const int8_t *input, int8_t *output);

#endif
