/* Int8 dense layer. */
#include "ts_math.h"

void ts_dense_s8(const ts_dense_s8_layer *layer, const int8_t *input, int8_t *output)
{
    const ts_filters_s8 *filters = &layer->filters;
    const ts_matrix matrix = layer->matrix;

    for (int32_t row = 0; row < matrix.rows; row++) {
        const int8_t *values = input + row * matrix.inputs, *weights = filters->weights;
        for (int32_t channel = 0; channel < matrix.outputs; channel++) {
            int32_t sum = 0;
            for (int32_t i = 0; i < matrix.inputs; i++) {
                sum += (values[i] - filters->input_zero_point) * *weights++;
            }
            *output++ = ts_finish_s8(filters, channel, sum);
        }
    }
}
