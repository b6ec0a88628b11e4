/* Fixed-point convolution, with any groups, stride, dilation and padding. */
#include "ts_fixed_math.h"
#include "ts_window.h"

TS_INLINE void convolve(const ts_conv_fx_layer *layer, const void *input, void *output, int32_t bytes,
                        int32_t weight_bytes)
{
    const ts_window *window = &layer->window;
    const ts_filters_fx *filters = &layer->filters;
    const ts_conv_steps steps = ts_conv_steps_of(window, layer->groups);
    int32_t written = 0;

    for (int32_t position = 0; position < ts_positions(window); position++) {
        const ts_patch patch = ts_patch_at(window, position);
        const int32_t skipped = patch.first_row * steps.filter_row + patch.first_column * steps.depth;
        const int32_t runs = steps.touching ? 1 : patch.columns;
        const int32_t run_length = steps.touching ? patch.columns * steps.depth : steps.depth;

        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            const int32_t first = patch.offset + channel / steps.filters_per_group * steps.depth;
            ts_sum_fx sum = {0, 0};
            for (int32_t row = 0; row < patch.rows; row++) {
                const int32_t first_weight = channel * steps.filter_size + skipped + row * steps.filter_row;
                for (int32_t run = 0; run < runs; run++) {
                    ts_dot_fx(&sum, input, first + row * steps.row_step + run * steps.column_step, filters->weights,
                              first_weight + run * steps.depth, run_length, bytes, weight_bytes);
                }
            }
            ts_put_fx(output, written++, bytes, ts_finish_fx(filters, channel, sum, weight_bytes));
        }
    }
}

void ts_conv_fx8(const ts_conv_fx_layer *layer, const int8_t *input, int8_t *output)
{
    convolve(layer, input, output, 1, 1);
}

void ts_conv_fx16(const ts_conv_fx_layer *layer, const int16_t *input, int16_t *output)
{
    convolve(layer, input, output, 2, 2);
}

void ts_conv_fx8w16d(const ts_conv_fx_layer *layer, const int16_t *input, int16_t *output)
{
    convolve(layer, input, output, 2, 1);
}
