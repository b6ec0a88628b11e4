/* Int8 dense layer on one row. */
#include "ts_matmul.h"

void ts_dense_dsp(const ts_dense_dsp_layer *layer, const int8_t *input, int8_t *output, int16_t *strip)
{
    if (!layer->filters.raw) {
        ts_widen_cells(layer->widen, input, strip, 1, layer->inputs, 0, 0);
    }
    ts_multiply(&layer->filters, layer->filters.raw ? (const void *)input : strip, output, 1);
}
