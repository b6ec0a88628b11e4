/* Int8 convolution, with any groups, stride, dilation and padding. */
#include "ts_window.h"

void ts_conv_s8(const ts_conv_s8_layer *layer, const int8_t *input, int8_t *output)
{
    const ts_window *window = &layer->window;
    const ts_filters_s8 *filters = &layer->filters;
    const int32_t depth = window->input_channels / layer->groups;
    const int32_t filters_per_group = window->output_channels / layer->groups;
    const int32_t row_step = ts_row_step(window), column_step = ts_column_step(window);
    const int32_t filter_row = window->kernel.width * depth;
    const int32_t filter_size = window->kernel.height * filter_row;
    /* Cells that touch in the input form one run, which makes the inner loop longer. */
    const int touching = layer->groups == 1 && window->dilation.width == 1;

    for (ts_cursor at = ts_before_first_patch(); ts_next_patch(window, &at);) {
        const ts_patch patch = at.patch;
        const int32_t skipped = patch.first_row * filter_row + patch.first_column * depth;
        const int32_t runs = touching ? 1 : patch.columns;
        const int32_t run_length = touching ? patch.columns * depth : depth;

        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            const int32_t first = patch.offset + channel / filters_per_group * depth;
            int32_t sum = 0;
            for (int32_t row = 0; row < patch.rows; row++) {
                const int8_t *weights = filters->weights + channel * filter_size + skipped + row * filter_row;
                for (int32_t run = 0; run < runs; run++) {
                    const int8_t *values = input + first + row * row_step + run * column_step;
                    for (int32_t i = 0; i < run_length; i++) {
                        sum += (values[i] - filters->input_zero_point) * *weights++;
                    }
                }
            }
            *output++ = ts_finish_s8(filters, channel, sum);
        }
    }
}
