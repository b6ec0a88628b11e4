/* The table of operators, and those that need no file of their own. */
#include "ts_math.h"
#include "ts_onnx_builder.h"

/* ---- One input, element by element ---- */

static tso_step *elementwise(tso_builder *builder, tso_kind kind, tso_view *x)
{
    tso_prepare(builder, x, tso_order_of(x));
    tso_step *step = tso_new_step(builder, kind, x, x->shape.count);
    step->as.count = x->shape.count;
    return step;
}

static int sigmoid(tso_builder *builder, tso_view *x) { return elementwise(builder, TSO_SIGMOID, x) != NULL; }
static int hyperbolic_tangent(tso_builder *builder, tso_view *x) { return elementwise(builder, TSO_TANH, x) != NULL; }

static int relu(tso_builder *builder, tso_view *x)
{
    elementwise(builder, TSO_CLAMP, x)->range.low = 0.0f;
    return 1;
}

/* An attribute before opset 11, and an input since. */
static int read_bound(tso_builder *builder, const char *name, int32_t index, float *bound)
{
    tso_view given;
    *bound = tso_float(&builder->report, builder->node, name, *bound);
    if (builder->inputs[index] == NULL) {
        return 1;
    }
    if (!tso_float_input(builder, index, &given) || given.bytes == NULL || given.shape.count != 1) {
        return tso_fail(&builder->report, TS_ONNX_UNSUPPORTED, "%s is not one constant", name);
    }
    *bound = tso_float_of(tso_word_at(given.bytes));
    return 1;
}

static int clip(tso_builder *builder, tso_view *x)
{
    ts_range_f32 *range = &elementwise(builder, TSO_CLAMP, x)->range;
    if (!read_bound(builder, "min", 1, &range->low) || !read_bound(builder, "max", 2, &range->high)) {
        return 0;
    }
    range->low = range->low > range->high ? range->high : range->low;
    return 1;
}

static int dropout(tso_builder *builder, tso_view *x)
{
    const tso_value *mode = builder->inputs[2];
    int32_t training[TS_ONNX_MAX_RANK];
    (void)x;
    if (mode == NULL) {
        return 1;
    }
    if (mode->is_float || tso_whole_tensor(&builder->report, mode->source, training) != 1 || training[0]) {
        return tso_fail(&builder->report, TS_ONNX_UNSUPPORTED, "it is in training mode");
    }
    return 1;
}

/* Before opset 13, it takes the axis and all later ones together. */
static int along_axis(tso_builder *builder, tso_kind kind, tso_view *x)
{
    const int32_t rank = x->shape.rank, is_old = builder->opset < 13;
    int32_t axis = tso_int(&builder->report, builder->node, "axis", is_old ? 1 : -1);
    if (!tso_axis(builder, &axis, rank, rank)) {
        return 0;
    }
    tso_prepare(builder, x, is_old ? tso_file_order : tso_order_of(x));
    const int32_t length = tso_product(&x->shape, axis, is_old ? rank : axis + 1);
    const int32_t inner = is_old ? 1 : ts_max(1, x->strides[axis]);
    tso_step *step = tso_new_step(builder, kind, x, x->shape.count);
    step->as.axis = (ts_axis){x->shape.count / length / inner, length, inner};
    return 1;
}

static int softmax(tso_builder *builder, tso_view *x) { return along_axis(builder, TSO_SOFTMAX, x); }
static int log_softmax(tso_builder *builder, tso_view *x) { return along_axis(builder, TSO_LOG_SOFTMAX, x); }

/* ---- Two inputs, with broadcasting ---- */

/* Walks the result's axes in their order, and joins those that both inputs run straight through. */
static void pair_up(ts_pairs *pairs, const tso_view *a, const tso_view *b, const ts_onnx_shape *result, tso_order order)
{
    *pairs = (ts_pairs){.rows = 1, .length = 1, .a_step = 1, .b_step = 1};
    for (int32_t place = 0; place < result->rank; place++) {
        const int32_t axis = order.axes[place], size = result->sizes[axis];
        if (size == 1) {
            continue;
        }
        const int joins = pairs->a_step == a->strides[axis] * size && pairs->b_step == b->strides[axis] * size;
        if (pairs->length > 1 && !joins) {
            pairs->sizes[pairs->rank] = pairs->length;
            pairs->a_strides[pairs->rank] = pairs->a_step, pairs->b_strides[pairs->rank++] = pairs->b_step;
            pairs->rows *= pairs->length, pairs->length = 1;
        }
        pairs->length *= size, pairs->a_step = a->strides[axis], pairs->b_step = b->strides[axis];
    }
}

static int binary(tso_builder *builder, tso_kind kind, tso_view *a)
{
    tso_view b;
    if (!tso_float_input(builder, 1, &b)) {
        return 0;
    }
    while (a->shape.rank != b.shape.rank) {
        tso_insert_axis(a->shape.rank < b.shape.rank ? a : &b, 0);
    }
    ts_onnx_shape result = a->shape;
    for (int32_t axis = 0; axis < result.rank; axis++) {
        const int32_t left = a->shape.sizes[axis], right = b.shape.sizes[axis];
        if (left != right && left != 1 && right != 1) {
            return tso_fail(&builder->report, TS_ONNX_MALFORMED, "its inputs have %d and %d along axis %d",
                            left, right, axis);
        }
        result.sizes[axis] = ts_max(left, right);
    }
    if (!tso_count(&builder->report, &result)) {
        return 0;
    }
    /* The larger input keeps its layout, and an activation comes before a constant. */
    const int follows_b = b.shape.count > a->shape.count || (b.shape.count == a->shape.count && a->bytes != NULL);
    const tso_order order = tso_order_of(follows_b ? &b : a);
    tso_prepare(builder, a, order);
    tso_prepare(builder, &b, order);
    tso_step *step = tso_new_step(builder, kind, a, result.count);
    pair_up(&step->as.pairs, a, &b, &result, order);
    tso_use(builder, TSO_WEIGHTS, &b);
    a->shape = result;
    tso_set_strides(a, order);
    return 1;
}

static int add(tso_builder *builder, tso_view *x) { return binary(builder, TSO_ADD, x); }
static int subtract(tso_builder *builder, tso_view *x) { return binary(builder, TSO_SUB, x); }
static int multiply(tso_builder *builder, tso_view *x) { return binary(builder, TSO_MUL, x); }

/* ---- Dense layers ---- */

/* Multiplies the last axis of `x` by a matrix. Returns NULL if they do not fit. */
static tso_dense *dense(tso_builder *builder, tso_view *x, const tso_view *weights)
{
    const int32_t last = x->shape.rank - 1, inputs = x->shape.sizes[last], outputs = weights->shape.sizes[1];
    ts_onnx_shape result = x->shape;
    result.sizes[last] = outputs;
    if (weights->shape.sizes[0] != inputs || !tso_count(&builder->report, &result)) {
        tso_fail(&builder->report, TS_ONNX_MALFORMED, "its weights take %d values, not %d",
                 weights->shape.sizes[0], inputs);
        return NULL;
    }
    tso_prepare(builder, x, tso_file_order);
    tso_step *step = tso_new_step(builder, TSO_DENSE, x, result.count);
    step->as.dense = (tso_dense){
        .matrix = {result.count / outputs, inputs, outputs},
        .weight_strides = {weights->strides[0], weights->strides[1]},
        .alpha = 1.0f,
        .beta = 1.0f,
    };
    tso_use(builder, TSO_WEIGHTS, weights);
    x->shape = result;
    tso_set_strides(x, tso_file_order);
    return &step->as.dense;
}

static int matmul(tso_builder *builder, tso_view *x)
{
    tso_view weights;
    if (!tso_float_input(builder, 1, &weights)) {
        return 0;
    }
    const int32_t rank = weights.shape.rank;
    if (x->shape.rank == 0 || rank == 0 || rank > 2) {
        return tso_fail(&builder->report, rank > 2 ? TS_ONNX_UNSUPPORTED : TS_ONNX_MALFORMED,
                        "its inputs have %d and %d axes", x->shape.rank, rank);
    }
    if (rank == 1) {
        tso_insert_axis(&weights, 1);
    }
    if (dense(builder, x, &weights) == NULL) {
        return 0;
    }
    x->shape.rank -= rank == 1;
    return 1;
}

static void transpose_if(tso_builder *builder, const char *flag, tso_view *matrix)
{
    if (tso_int(&builder->report, builder->node, flag, 0)) {
        const int32_t rows = matrix->shape.sizes[0], row_stride = matrix->strides[0];
        matrix->shape.sizes[0] = matrix->shape.sizes[1], matrix->strides[0] = matrix->strides[1];
        matrix->shape.sizes[1] = rows, matrix->strides[1] = row_stride;
    }
}

static int gemm(tso_builder *builder, tso_view *x)
{
    tso_view weights, bias;
    if (!tso_float_input(builder, 1, &weights) || x->shape.rank != 2 || weights.shape.rank != 2) {
        return tso_fail(&builder->report, TS_ONNX_UNSUPPORTED, "its inputs are not matrices");
    }
    transpose_if(builder, "transA", x);
    transpose_if(builder, "transB", &weights);
    tso_dense *layer = dense(builder, x, &weights);
    if (layer == NULL) {
        return 0;
    }
    layer->alpha = tso_float(&builder->report, builder->node, "alpha", 1.0f);
    layer->beta = tso_float(&builder->report, builder->node, "beta", 1.0f);
    if (builder->inputs[2] == NULL || layer->beta == 0.0f) {
        return 1;
    }
    if (!tso_float_input(builder, 2, &bias)) {
        return 0;
    }
    while (bias.shape.rank < 2) {
        tso_insert_axis(&bias, 0);
    }
    for (int32_t axis = 0; axis < 2; axis++) {
        if (bias.shape.rank > 2 || (bias.shape.sizes[axis] != 1 && bias.shape.sizes[axis] != x->shape.sizes[axis])) {
            return tso_fail(&builder->report, TS_ONNX_MALFORMED, "its bias does not fit its output");
        }
        layer->bias_strides[axis] = bias.strides[axis];
    }
    tso_use(builder, TSO_BIAS, &bias);
    return 1;
}

/* ---- The table ---- */

/* The most steps are the operator's own, and one to arrange each input that a kernel reads. */
static const tso_operator operators[] = {
    {"Add", add, 2, 2, 3},
    {"AveragePool", tso_average_pool, 1, 1, 2},
    {"Clip", clip, 1, 3, 2},
    {"Constant", NULL, 0, 0, 0},
    {"Conv", tso_convolution, 2, 3, 2},
    {"Dropout", dropout, 1, 3, 0},
    {"Flatten", tso_flatten, 1, 1, 1},
    {"Gemm", gemm, 2, 3, 2},
    {"GlobalAveragePool", tso_global_average_pool, 1, 1, 2},
    {"Identity", NULL, 1, 1, 0},
    {"LogSoftmax", log_softmax, 1, 1, 2},
    {"MatMul", matmul, 2, 2, 2},
    {"MaxPool", tso_max_pool, 1, 1, 2},
    {"Mul", multiply, 2, 2, 3},
    {"Relu", relu, 1, 1, 2},
    {"Reshape", tso_reshape, 2, 2, 1},
    {"Sigmoid", sigmoid, 1, 1, 2},
    {"Softmax", softmax, 1, 1, 2},
    {"Squeeze", tso_squeeze, 1, 2, 0},
    {"Sub", subtract, 2, 2, 3},
    {"Tanh", hyperbolic_tangent, 1, 1, 2},
    {"Transpose", tso_transpose, 1, 1, 0},
    {"Unsqueeze", tso_unsqueeze, 1, 2, 0},
};

const tso_operator *tso_operator_of(tso_report *report, tso_span node)
{
    const tso_span name = tso_bytes(report, node, TSO_NODE_OPERATOR);
    for (size_t index = 0; index < sizeof operators / sizeof *operators; index++) {
        if (tso_is(name, operators[index].name)) {
            return tso_is_standard(tso_bytes(report, node, TSO_NODE_DOMAIN)) ? &operators[index] : NULL;
        }
    }
    return NULL;
}
