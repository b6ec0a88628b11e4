/* Int8 convolution as a matrix product, two output pixels at a time.
 *
 * Scratch, in words: the two columns (2 x pair_count); two patches, for pixels at the border
 * (pair_count); two pixels' outputs, for when the channels do not fill their blocks
 * (2 x block_count). */
#include "ts_simd.h"
#include "ts_window.h"

/* The kernel rows of one patch, each a whole number of words. */
typedef struct {
    const int8_t *first;
    int32_t step;
} rows;

/* Copies a patch to `spare`, with the zero point where the window is outside the input. */
static void assemble(const ts_conv_dsp_layer *layer, const ts_patch *patch, const int8_t *input,
                     uint32_t *spare, int32_t row_bytes)
{
    const ts_window *window = &layer->window;
    const int32_t depth = window->input_channels;
    const int32_t runs = window->dilation.width == 1 ? 1 : patch->columns;
    const int32_t run_length = window->dilation.width == 1 ? patch->columns * depth : depth;
    const uint32_t zeros = (uint8_t)layer->input_zero_point * 0x01010101u;

    for (int32_t word = 0; word < layer->filters.pair_count / 2; word++) {
        spare[word] = zeros;
    }
    for (int32_t row = 0; row < patch->rows; row++) {
        int8_t *target = (int8_t *)spare + (patch->first_row + row) * row_bytes + patch->first_column * depth;
        const int8_t *source = input + patch->offset + row * ts_row_step(window);
        for (int32_t run = 0; run < runs; run++) {
            ts_copy(target + run * depth, source + run * ts_column_step(window), run_length);
        }
    }
}

/* The patch at `position`: where it lies in the input if whole words can be read there. */
static rows locate(const ts_conv_dsp_layer *layer, const int8_t *input, int32_t position,
                   uint32_t *spare, int32_t row_bytes)
{
    const ts_window *window = &layer->window;
    const ts_patch patch = ts_patch_at(window, position);
    const int32_t size = window->count * window->input.height * window->input.width * window->input_channels;
    const int32_t end = patch.offset + (patch.rows - 1) * ts_row_step(window) + row_bytes;
    const int whole = patch.rows == window->kernel.height && patch.columns == window->kernel.width;

    if (whole && window->dilation.width == 1 && end <= size) {
        return (rows){input + patch.offset, ts_row_step(window)};
    }
    assemble(layer, &patch, input, spare, row_bytes);
    return (rows){(const int8_t *)spare, row_bytes};
}

TS_INLINE void widen(uint32_t *columns, rows a, rows b, int32_t row_count, int32_t row_bytes)
{
    for (int32_t row = 0; row < row_count; row++) {
        const int8_t *from_a = a.first + row * a.step, *from_b = b.first + row * b.step;
        const int8_t *end = from_a + row_bytes;
        do {
            const uint32_t word_a = ts_load4(from_a), word_b = ts_load4(from_b);
            columns[0] = ts_even_bytes(word_a);
            columns[1] = ts_even_bytes(word_b);
            columns[2] = ts_odd_bytes(word_a);
            columns[3] = ts_odd_bytes(word_b);
            columns += 4, from_a += 4, from_b += 4;
        } while (from_a != end);
    }
}

void ts_conv_dsp(const ts_conv_dsp_layer *layer, const int8_t *input, int8_t *output, uint32_t *scratch)
{
    const ts_window *window = &layer->window;
    const ts_packed_filters *filters = &layer->filters;
    const int32_t positions = ts_positions(window), channels = window->output_channels;
    const int32_t row_bytes = 2 * filters->pair_count / window->kernel.height;
    const int pointwise = window->kernel.height * window->kernel.width == 1
        && window->stride.height == 1 && window->stride.width == 1 && row_bytes == window->input_channels
        && positions == window->count * window->input.height * window->input.width;
    uint32_t *spare = scratch + 2 * filters->pair_count;

    for (int32_t first = 0; first < positions; first += 2) {
        const int32_t second = ts_min(first + 1, positions - 1); /* an odd last pixel is done twice */
        if (pointwise) {
            const rows a = {input + first * row_bytes, 0}, b = {input + second * row_bytes, 0};
            widen(scratch, a, b, 1, row_bytes);
        } else {
            const rows a = locate(layer, input, first, spare, row_bytes);
            const rows b = locate(layer, input, second, spare + filters->pair_count / 2, row_bytes);
            widen(scratch, a, b, window->kernel.height, row_bytes);
        }

        if (channels % 4 == 0) {
            layer->multiply(filters, scratch, output + first * channels, output + second * channels);
        } else {
            int8_t *a = (int8_t *)(spare + filters->pair_count), *b = a + 4 * filters->block_count;
            layer->multiply(filters, scratch, a, b);
            ts_copy(output + first * channels, a, channels);
            ts_copy(output + second * channels, b, channels);
        }
    }
}
