/* Float dense layer. */
#include "ts_math.h"

void ts_dense_f32(const ts_dense_f32_layer *layer, const float *input, float *output)
{
    const ts_filters_f32 *filters = &layer->filters;
    const ts_matrix matrix = layer->matrix;

    for (int32_t row = 0; row < matrix.rows; row++) {
        const float *values = input + row * matrix.inputs, *weights = filters->weights;
        for (int32_t channel = 0; channel < matrix.outputs; channel++) {
            float sum = 0;
            for (int32_t i = 0; i < matrix.inputs; i++) {
                sum += values[i] * *weights++;
            }
            *output++ = ts_limit_f32(sum + filters->bias[channel], filters->range);
        }
    }
}
