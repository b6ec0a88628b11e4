/* Convolutions and pools, in one or two dimensions. A line is an image that is one cell high. */
#include "ts_math.h"
#include "ts_onnx_builder.h"

#define PACKED_FLOATS 1024 /* of filters at a time, unless one block of them takes more */

static const tso_order channels_last = {{0, 2, 3, 1}};

/* Each pair is for the height, then the width. */
typedef struct {
    int32_t axes;
    int32_t kernel[2], stride[2], dilation[2], before[2], after[2], output[2];
} sliding;

/* Fills the last `count` places of a pair, or of each of two pairs, with an attribute's list. */
static int read_pairs(tso_builder *builder, const char *name, int32_t axes, int32_t least, int32_t *first,
                      int32_t *second)
{
    const int32_t wanted = second != NULL ? 2 * axes : axes;
    int32_t values[4];
    const int32_t count = tso_ints(&builder->report, builder->node, name, values, wanted);
    if (count > 0 && count != wanted) {
        return tso_fail(&builder->report, TS_ONNX_MALFORMED, "%s does not have %d values", name, wanted);
    }
    for (int32_t index = 0; index < count; index++) {
        if (values[index] < least || values[index] > TS_ONNX_MAX_ELEMENTS) {
            return tso_fail(&builder->report, TS_ONNX_MALFORMED, "%s cannot hold %d", name, values[index]);
        }
        int32_t *const pair = index < axes ? first : second;
        pair[2 - axes + index % axes] = values[index];
    }
    return builder->report.status == TS_ONNX_OK;
}

/* Makes `x` an image, if it is a line. */
static int start_window(tso_builder *builder, tso_view *x, sliding *window)
{
    /* A kernel whose width is 0 has not been read yet. */
    *window = (sliding){
        .axes = x->shape.rank - 2, .kernel = {1, 0}, .stride = {1, 1}, .dilation = {1, 1}, .output = {1, 1},
    };
    if (window->axes < 1 || window->axes > 2) {
        return tso_fail(&builder->report, window->axes < 1 ? TS_ONNX_MALFORMED : TS_ONNX_UNSUPPORTED,
                        "its input has %d axes, not 3 or 4", x->shape.rank);
    }
    if (window->axes == 1) {
        tso_insert_axis(x, 2);
    }
    return 1;
}

/* Given the kernel, works out the padding and the output's size. */
static int slide(tso_builder *builder, const tso_view *x, sliding *window, int rounds_up)
{
    tso_report *report = &builder->report;
    const tso_span rule = tso_string(report, builder->node, "auto_pad");
    const int lower = tso_is(rule, "SAME_LOWER"), same = lower || tso_is(rule, "SAME_UPPER");
    const int is_explicit = rule.size == 0 || tso_is(rule, "NOTSET");
    if (!same && !is_explicit && !tso_is(rule, "VALID")) {
        return tso_fail(report, TS_ONNX_MALFORMED, "auto_pad cannot be '%n'", rule);
    }
    if (!read_pairs(builder, "strides", window->axes, 1, window->stride, NULL) ||
        !read_pairs(builder, "dilations", window->axes, 1, window->dilation, NULL) ||
        (is_explicit && !read_pairs(builder, "pads", window->axes, 0, window->before, window->after))) {
        return 0;
    }
    for (int32_t axis = 0; axis < 2; axis++) {
        const int32_t size = x->shape.sizes[2 + axis], stride = window->stride[axis];
        if (window->kernel[axis] > TS_ONNX_MAX_ELEMENTS / window->dilation[axis] ||
            window->kernel[axis] > TS_ONNX_MAX_ELEMENTS / window->kernel[1 - axis]) {
            return tso_fail(report, TS_ONNX_TOO_LARGE, "its kernel spans over %d cells", (int32_t)TS_ONNX_MAX_ELEMENTS);
        }
        const int32_t reach = (window->kernel[axis] - 1) * window->dilation[axis] + 1;
        if (same) {
            const int32_t padding = ts_max(0, (size - 1) / stride * stride + reach - size);
            window->before[axis] = (padding + lower) / 2;
            window->after[axis] = padding - window->before[axis];
        }
        const int32_t room = window->before[axis] + size + window->after[axis] - reach;
        const int32_t rounded = room + (rounds_up && !same ? stride - 1 : 0);
        if (rounded < 0) {
            return tso_fail(report, TS_ONNX_MALFORMED, "its kernel of %d is larger than its input", reach);
        }
        /* Rounding up adds no window that would start in the padding. */
        const int32_t last = rounded / stride;
        const int is_outside = last * stride > room && last * stride >= window->before[axis] + size;
        window->output[axis] = is_outside ? last : last + 1;
    }
    return 1;
}

/* Adds the step, and turns `x` into its result. Returns NULL if that is too large. */
static tso_step *add_step(tso_builder *builder, tso_kind kind, tso_view *x, const sliding *slid, int32_t channels)
{
    const int32_t *sizes = x->shape.sizes;
    ts_onnx_shape result = {4, 0, {sizes[0], channels, slid->output[0], slid->output[1]}};
    if (!tso_count(&builder->report, &result)) {
        return NULL;
    }
    tso_prepare(builder, x, channels_last);
    tso_step *step = tso_new_step(builder, kind, x, result.count);
    *(kind == TSO_CONV ? &step->as.conv.window : &step->as.pool.window) = (ts_window){
        sizes[0], {sizes[2], sizes[3]}, {slid->output[0], slid->output[1]}, sizes[1], channels,
        {slid->kernel[0], slid->kernel[1]}, {slid->stride[0], slid->stride[1]},
        {slid->dilation[0], slid->dilation[1]}, slid->before[0], slid->before[1]};
    x->shape = result;
    tso_set_strides(x, channels_last);
    if (slid->axes == 1) {
        x->shape.rank = 3, x->shape.sizes[2] = x->shape.sizes[3], x->strides[2] = x->strides[3];
    }
    return step;
}

/* ---- Convolution ---- */

static void choose_kernel(tso_conv *conv, int32_t filter_floats)
{
    const int32_t filters = conv->window.output_channels, in_group = filters / conv->groups;
    const int is_depthwise = in_group == 1 && conv->groups == conv->window.input_channels && filters >= 4;
    conv->lanes = is_depthwise ? 0 : in_group <= 2 ? 2 : in_group <= 4 ? 4 : TSO_LANES;
    conv->at_once = filters;
    if (conv->groups == 1) {
        conv->at_once = ts_min(filters, TSO_LANES * ts_max(1, PACKED_FLOATS / TSO_LANES / filter_floats));
    }
}

int tso_convolution(tso_builder *builder, tso_view *x)
{
    tso_report *report = &builder->report;
    const int32_t groups = tso_int(report, builder->node, "group", 1);
    tso_view weights, bias = {NULL, TSO_NONE, {0, 0, {0}}, {0}};
    sliding window;
    if (!tso_float_input(builder, 1, &weights) || (builder->inputs[2] != NULL && !tso_float_input(builder, 2, &bias))) {
        return 0;
    }
    if (weights.shape.rank != x->shape.rank) {
        return tso_fail(report, TS_ONNX_MALFORMED, "its weights and its input differ in rank");
    }
    if (!start_window(builder, &weights, &window) || !start_window(builder, x, &window)) {
        return 0;
    }
    const int32_t *sizes = weights.shape.sizes, filters = sizes[0], channels = x->shape.sizes[1];
    if (groups < 1 || channels % groups != 0 || filters % groups != 0 || channels / groups != sizes[1]) {
        return tso_fail(report, TS_ONNX_MALFORMED, "its weights do not fit %d channels in %d groups", channels, groups);
    }
    if (builder->inputs[2] != NULL && (bias.shape.rank != 1 || bias.shape.count != filters)) {
        return tso_fail(report, TS_ONNX_MALFORMED, "its bias does not fit %d filters", filters);
    }
    window.kernel[0] = sizes[2], window.kernel[1] = sizes[3];
    if (!read_pairs(builder, "kernel_shape", window.axes, 1, window.kernel, NULL) || window.kernel[0] != sizes[2] ||
        window.kernel[1] != sizes[3]) {
        return tso_fail(report, TS_ONNX_MALFORMED, "kernel_shape differs from its weights");
    }
    tso_step *step = slide(builder, x, &window, 0) ? add_step(builder, TSO_CONV, x, &window, filters) : NULL;
    if (step == NULL) {
        return 0;
    }
    tso_conv *conv = &step->as.conv;
    conv->groups = groups;
    for (int32_t axis = 0; axis < 4; axis++) {
        conv->strides[axis] = weights.strides[axis];
    }
    const int32_t filter_floats = weights.shape.count / filters;
    choose_kernel(conv, filter_floats);
    tso_use(builder, TSO_WEIGHTS, &weights);
    tso_use(builder, TSO_BIAS, &bias);
    /* A bias for each packed filter, and spare lanes for a kernel to read past the last. */
    step->blocks[TSO_SCRATCH] = tso_new_block(builder, conv->at_once * (1 + filter_floats) + TSO_LANES);
    return 1;
}

/* ---- Pools ---- */

static int add_pool(tso_builder *builder, tso_kind kind, tso_view *x, const sliding *window, int counts_padding)
{
    ts_area area = {0, 0, x->shape.sizes[2], x->shape.sizes[3]};
    if (counts_padding) {
        area.top -= window->before[0], area.bottom += window->after[0];
        area.left -= window->before[1], area.right += window->after[1];
    }
    tso_step *step = add_step(builder, kind, x, window, x->shape.sizes[1]);
    if (step != NULL) {
        step->as.pool.counted = area;
    }
    return step != NULL;
}

static int pool(tso_builder *builder, tso_kind kind, tso_view *x)
{
    tso_report *report = &builder->report;
    sliding window;
    if (!start_window(builder, x, &window) ||
        !read_pairs(builder, "kernel_shape", window.axes, 1, window.kernel, NULL) || window.kernel[1] == 0) {
        return tso_fail(report, TS_ONNX_MALFORMED, "it has no kernel_shape");
    }
    if (!slide(builder, x, &window, tso_int(report, builder->node, "ceil_mode", 0))) {
        return 0;
    }
    for (int32_t axis = 0; axis < 2; axis++) {
        if (window.dilation[axis] != 1) {
            return tso_fail(report, TS_ONNX_UNSUPPORTED, "a pool with dilations is not supported");
        }
        if (ts_max(window.before[axis], window.after[axis]) >= window.kernel[axis]) {
            return tso_fail(report, TS_ONNX_UNSUPPORTED, "its padding is as wide as its kernel");
        }
    }
    return add_pool(builder, kind, x, &window, tso_int(report, builder->node, "count_include_pad", 0));
}

int tso_max_pool(tso_builder *builder, tso_view *x) { return pool(builder, TSO_MAX_POOL, x); }
int tso_average_pool(tso_builder *builder, tso_view *x) { return pool(builder, TSO_AVERAGE_POOL, x); }

int tso_global_average_pool(tso_builder *builder, tso_view *x)
{
    sliding window;
    if (!start_window(builder, x, &window)) {
        return 0;
    }
    window.kernel[0] = x->shape.sizes[2], window.kernel[1] = x->shape.sizes[3];
    return add_pool(builder, TSO_AVERAGE_POOL, x, &window, 0);
}
