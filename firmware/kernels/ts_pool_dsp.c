/* Int8 max and average pooling, four channels at a time. */
#include "ts_simd.h"
#include "ts_window.h"

/* Where the channels are no multiple of four, the last word overlaps the one before. */
#define EACH_WORD(channel, channels) \
    for (int32_t channel = 0; channel < channels; channel = channel + 4 == channels ? channels : ts_min(channel + 4, channels - 4))

void ts_max_pool_dsp(const ts_pool_s8_layer *layer, const int8_t *input, int8_t *output)
{
    const ts_window *window = &layer->window;
    const int32_t channels = window->input_channels, row_step = ts_row_step(window);
    const uint32_t lowest = (uint8_t)layer->output.low * 0x01010101u, highest = (uint8_t)layer->output.high * 0x01010101u;

    for (ts_cursor at = ts_before_first_patch(); ts_next_patch(window, &at); output += channels) {
        const int32_t row_bytes = at.patch.columns * channels;
        EACH_WORD(channel, channels) {
            const int8_t *first = input + at.patch.offset + channel;
            uint32_t largest = lowest;
            if (at.patch.rows == 2 && at.patch.columns == 2) {
                const uint32_t a = ts_load4(first), b = ts_load4(first + channels);
                const uint32_t c = ts_load4(first + row_step), d = ts_load4(first + row_step + channels);
                largest = ts_max_bytes(ts_max_bytes(ts_max_bytes(a, b), ts_max_bytes(c, d)), largest);
            } else {
                for (int32_t row = 0; row < at.patch.rows; row++) {
                    for (int32_t i = 0; i < row_bytes; i += channels) {
                        largest = ts_max_bytes(largest, ts_load4(first + row * row_step + i));
                    }
                }
            }
            ts_store4(output + channel, ts_min_bytes(largest, highest));
        }
    }
}

void ts_average_pool_dsp(const ts_pool_s8_layer *layer, const int8_t *input, int8_t *output)
{
    const ts_window *window = &layer->window;
    const ts_output_s8 limits = layer->output;
    const int32_t channels = window->input_channels, row_step = ts_row_step(window);

    for (ts_cursor at = ts_before_first_patch(); ts_next_patch(window, &at); output += channels) {
        const int32_t count = ts_counted_cells(&at.patch, window->kernel, &layer->counted);
        const uint32_t padding = (uint16_t)((count - at.patch.rows * at.patch.columns) * limits.zero_point) * 0x00010001u;
        const int32_t row_bytes = at.patch.columns * channels;
        EACH_WORD(channel, channels) {
            const int8_t *first = input + at.patch.offset + channel;
            uint32_t even = padding, odd = padding;
            for (int32_t row = 0; row < at.patch.rows; row++) {
                for (int32_t i = 0; i < row_bytes; i += channels) {
                    const uint32_t word = ts_load4(first + row * row_step + i);
                    even = ts_even_bytes_plus(word, even);
                    odd = ts_odd_bytes_plus(word, odd);
                }
            }
            for (int lane = 0; lane < 4; lane++) {
                const int32_t total = (int16_t)((lane & 1 ? odd : even) >> (lane & 2) * 8);
                const int32_t mean = (total > 0 ? total + count / 2 : total - count / 2) / count;
                output[channel + lane] = (int8_t)ts_min(ts_max(mean, limits.low), limits.high);
            }
        }
    }
}
