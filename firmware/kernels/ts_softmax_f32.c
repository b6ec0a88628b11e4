/* Float softmax. It needs no maths library. */
#include "ts_math.h"

/* e^x for x <= 0, as 2^k x e^r with |r| <= ln(2) / 2. */
static float exp_of_negative(float x)
{
    if (!(x > -87.0f)) {
        return x < 0.0f ? 0.0f : x; /* NaN stays NaN */
    }
    const int32_t k = (int32_t)(x * 1.44269504f - 0.5f);
    /* ln(2) is split in two so that the first product is exact. */
    const float r = x - (float)k * 0.693359375f + (float)k * 2.12194440e-4f;
    const union {
        uint32_t bits;
        float value;
    } power_of_two = {(uint32_t)(k + 127) << 23};
    const float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    return power_of_two.value * (1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * tail))));
}

static void softmax_line(const float *input, float *output, int32_t end, int32_t step, float beta)
{
    float largest = input[0], sum = 0.0f;
    for (int32_t i = step; i < end; i += step) {
        largest = input[i] > largest ? input[i] : largest;
    }
    for (int32_t i = 0; i < end; i += step) {
        output[i] = exp_of_negative((input[i] - largest) * beta);
        sum += output[i];
    }
    for (int32_t i = 0; i < end; i += step) {
        output[i] /= sum;
    }
}

void ts_softmax_f32(const ts_softmax_f32_layer *layer, const float *input, float *output)
{
    const int32_t step = layer->axis.inner, block = layer->axis.length * step;
    for (int32_t outer = 0; outer < layer->axis.outer; outer++) {
        for (int32_t first = outer * block; first < outer * block + step; first++) {
            softmax_line(input + first, output + first, block, step, layer->beta);
        }
    }
}
