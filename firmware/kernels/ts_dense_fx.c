/* Fixed-point dense layer. */
#include "ts_fixed_math.h"

TS_INLINE void multiply(const ts_dense_fx_layer *layer, const void *input, void *output, int32_t bytes,
                        int32_t weight_bytes)
{
    const ts_filters_fx *filters = &layer->filters;
    const ts_matrix matrix = layer->matrix;
    int32_t written = 0;

    for (int32_t row = 0; row < matrix.rows; row++) {
        for (int32_t channel = 0; channel < matrix.outputs; channel++) {
            ts_sum_fx sum = {0, 0};
            ts_dot_fx(&sum, input, row * matrix.inputs, filters->weights, channel * matrix.inputs,
                      matrix.inputs, bytes, weight_bytes);
            ts_put_fx(output, written++, bytes, ts_finish_fx(filters, channel, sum, weight_bytes));
        }
    }
}

void ts_dense_fx8(const ts_dense_fx_layer *layer, const int8_t *input, int8_t *output)
{
    multiply(layer, input, output, 1, 1);
}

void ts_dense_fx16(const ts_dense_fx_layer *layer, const int16_t *input, int16_t *output)
{
    multiply(layer, input, output, 2, 2);
}

void ts_dense_fx8w16d(const ts_dense_fx_layer *layer, const int16_t *input, int16_t *output)
{
    multiply(layer, input, output, 2, 1);
}
