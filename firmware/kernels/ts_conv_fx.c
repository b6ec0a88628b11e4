/* Fixed-point convolution, with any groups, stride, dilation and padding. */
#include "ts_fixed_math.h"
#include "ts_window.h"

TS_INLINE void convolve(const ts_conv_fx_layer *layer, const void *input, void *output, int32_t bytes,
                        int32_t weight_bytes)
{
    const ts_window *window = &layer->window;
    const ts_filters_fx *filters = &layer->filters;
    const int32_t depth = window->input_channels / layer->groups;
    const int32_t filters_per_group = window->output_channels / layer->groups;
    const int32_t row_step = ts_row_step(window), column_step = ts_column_step(window);
    const int32_t filter_row = window->kernel.width * depth;
    const int32_t filter_size = window->kernel.height * filter_row;
    const int touching = layer->groups == 1 && window->dilation.width == 1;
    int32_t written = 0;

    for (int32_t position = 0; position < ts_positions(window); position++) {
        const ts_patch patch = ts_patch_at(window, position);
        const int32_t skipped = patch.first_row * filter_row + patch.first_column * depth;
        const int32_t runs = touching ? 1 : patch.columns;
        const int32_t run_length = touching ? patch.columns * depth : depth;

        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            const int32_t first = patch.offset + channel / filters_per_group * depth;
            ts_sum_fx sum = {0, 0};
            for (int32_t row = 0; row < patch.rows; row++) {
                const int32_t first_weight = channel * filter_size + skipped + row * filter_row;
                for (int32_t run = 0; run < runs; run++) {
                    ts_dot_fx(&sum, input, first + row * row_step + run * column_step, filters->weights,
                              first_weight + run * depth, run_length, bytes, weight_bytes);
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
