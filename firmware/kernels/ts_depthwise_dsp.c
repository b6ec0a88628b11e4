/* Int8 depthwise convolution with one filter a channel, four channels at a time. */
#include "ts_simd.h"
#include "ts_window.h"

typedef struct {
    uint32_t c0, c1, c2, c3;
} sums;

TS_INLINE void add_cell(sums *sum, const int8_t *values, uint32_t weights, uint32_t offsets)
{
    const uint32_t word = ts_load4(values);
    const uint32_t even = ts_even_bytes_plus(word, offsets), even_weights = ts_even_bytes(weights);
    sum->c0 = ts_mac_low(even, even_weights, sum->c0);
    sum->c2 = ts_mac_high(even, even_weights, sum->c2);
    const uint32_t odd = ts_odd_bytes_plus(word, offsets), odd_weights = ts_odd_bytes(weights);
    sum->c1 = ts_mac_low(odd, odd_weights, sum->c1);
    sum->c3 = ts_mac_high(odd, odd_weights, sum->c3);
}

/* `columns` is passed apart from the patch so that a constant unrolls the inner loop. */
TS_INLINE void one_pixel(const ts_depthwise_dsp_layer *layer, const ts_patch *patch, int32_t columns,
                         const int8_t *input, int8_t *output)
{
    const ts_window *window = &layer->window;
    const int32_t channels = window->input_channels, width = window->kernel.width;
    const int32_t cells = window->kernel.height * width;
    const int32_t skipped = patch->first_row * width + patch->first_column;
    const int32_t row_step = ts_row_step(window), column_step = ts_column_step(window);
    const uint32_t offsets = (uint16_t)-layer->input_zero_point * 0x00010001u;
    const uint32_t *block = layer->blocks;

    for (int32_t done = 0; done < channels; done += 4) {
        const int32_t channel = ts_min(done, channels - 4);
        sums sum = {block[0], block[1], block[2], block[3]};
        for (int32_t row = 0; row < patch->rows; row++) {
            const int8_t *values = input + patch->offset + channel + row * row_step;
            const uint32_t *weights = block + 4 + skipped + row * width;
            if (columns == 3) {
                add_cell(&sum, values, weights[0], offsets);
                add_cell(&sum, values + column_step, weights[1], offsets);
                add_cell(&sum, values + 2 * column_step, weights[2], offsets);
                continue;
            }
            for (int32_t column = 0; column < columns; column++) {
                add_cell(&sum, values + column * column_step, weights[column], offsets);
            }
        }
        const uint32_t *finish = block + 4 + cells;
        const uint8_t *shifts = (const uint8_t *)finish;
        const ts_output_s8 limits = layer->output;
        output[channel + 0] = ts_rescale_sum(sum.c0, finish[1], shifts[0], limits);
        output[channel + 1] = ts_rescale_sum(sum.c1, finish[2], shifts[1], limits);
        output[channel + 2] = ts_rescale_sum(sum.c2, finish[3], shifts[2], limits);
        output[channel + 3] = ts_rescale_sum(sum.c3, finish[4], shifts[3], limits);
        block = finish + 5;
    }
}

void ts_depthwise_dsp(const ts_depthwise_dsp_layer *layer, const int8_t *input, int8_t *output)
{
    for (ts_cursor at = ts_before_first_patch(); ts_next_patch(&layer->window, &at);) {
        const ts_patch patch = at.patch;
        if (patch.columns == 3) {
            one_pixel(layer, &patch, 3, input, output);
        } else {
            one_pixel(layer, &patch, patch.columns, input, output);
        }
        output += layer->window.output_channels;
    }
}
