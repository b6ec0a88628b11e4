/* Int8 addition as one linear form, which was checked on every pair of inputs. */
#include "ts_simd.h"

TS_INLINE int8_t sum(const ts_add_dsp_layer *form, int32_t a, int32_t b, int limited)
{
    const int32_t value = ts_mac(a, form->a_factor, ts_mac(b, form->b_factor, form->offset)) >> form->shift;
    return limited ? (int8_t)ts_min(ts_max(value, form->low), form->high) : ts_saturate8(value);
}

TS_INLINE void add(const ts_add_dsp_layer *layer, const int8_t *a, const int8_t *b, int8_t *output, int limited)
{
    const ts_add_dsp_layer form = *layer;

    for (const int8_t *end = a + (form.count & ~3); a != end; a += 4, b += 4, output += 4) {
        const int32_t a0 = a[0], b0 = b[0], a1 = a[1], b1 = b[1];
        output[0] = sum(&form, a0, b0, limited);
        output[1] = sum(&form, a1, b1, limited);
        const int32_t a2 = a[2], b2 = b[2], a3 = a[3], b3 = b[3];
        output[2] = sum(&form, a2, b2, limited);
        output[3] = sum(&form, a3, b3, limited);
    }
    for (int32_t i = 0; i < (layer->count & 3); i++) {
        output[i] = sum(&form, a[i], b[i], limited);
    }
}

void ts_add_dsp(const ts_add_dsp_layer *layer, const int8_t *a, const int8_t *b, int8_t *output)
{
    add(layer, a, b, output, 0);
}

void ts_add_limited_dsp(const ts_add_dsp_layer *layer, const int8_t *a, const int8_t *b, int8_t *output)
{
    add(layer, a, b, output, 1);
}
