/* Int8 convolution, with any groups, stride, dilation and padding. */
#include "ts_window.h"

void ts_conv_s8(const ts_conv_s8_layer *layer, const int8_t *input, int8_t *output)
{
    const ts_window *window = &layer->window;
    const ts_filters_s8 *filters = &layer->filters;
    const ts_conv_steps steps = ts_conv_steps_of(window, layer->groups);

    for (ts_cursor at = ts_before_first_patch(); ts_next_patch(window, &at);) {
        const ts_patch patch = at.patch;
        const int32_t skipped = patch.first_row * steps.filter_row + patch.first_column * steps.depth;
        const int32_t runs = steps.touching ? 1 : patch.columns;
        const int32_t run_length = steps.touching ? patch.columns * steps.depth : steps.depth;

        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            const int32_t first = patch.offset + channel / steps.filters_per_group * steps.depth;
            int32_t sum = 0;
            for (int32_t row = 0; row < patch.rows; row++) {
                const int8_t *weights = filters->weights + channel * steps.filter_size + skipped + row * steps.filter_row;
                for (int32_t run = 0; run < runs; run++) {
                    const int8_t *values = input + first + row * steps.row_step + run * steps.column_step;
                    for (int32_t i = 0; i < run_length; i++) {
                        sum += (values[i] - filters->input_zero_point) * *weights++;
                    }
                }
            }
            *output++ = ts_finish_s8(filters, channel, sum);
        }
    }
}
