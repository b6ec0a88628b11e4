/* Int8 dense layer on one row.
 *
 * Scratch, in words: the column (pair_count); the outputs, if they do not fill their blocks
 * (block_count). */
#include "ts_simd.h"

void ts_dense_dsp(const ts_dense_dsp_layer *layer, const int8_t *input, int8_t *output, uint32_t *scratch)
{
    uint32_t *column = scratch;

    for (int32_t left = layer->inputs; left > 0; left -= 4) {
        uint32_t word = 0;
        if (left >= 4) {
            word = ts_load4(input + layer->inputs - left);
        } else {
            for (int32_t byte = 1; byte <= left; byte++) {
                word = word << 8 | (uint8_t)input[layer->inputs - byte];
            }
        }
        *column++ = ts_even_bytes(word);
        *column++ = ts_odd_bytes(word);
    }

    if (layer->outputs % 4 == 0) {
        layer->multiply(&layer->filters, scratch, output, NULL);
    } else {
        layer->multiply(&layer->filters, scratch, (int8_t *)column, NULL);
        ts_copy(output, (const int8_t *)column, layer->outputs);
    }
}
