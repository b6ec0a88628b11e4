/* Operators that only change how values are seen. */
#include "ts_onnx_builder.h"

static int change_shape(tso_builder *builder, tso_view *x, ts_onnx_shape *shape)
{
    if (!tso_count(&builder->report, shape) || shape->count != x->shape.count) {
        return tso_fail(&builder->report, TS_ONNX_MALFORMED, "%d values do not fit the new shape", x->shape.count);
    }
    if (!tso_lies_in(x, tso_file_order)) {
        tso_arrange(builder, x, tso_file_order);
    }
    x->shape = *shape;
    tso_set_strides(x, tso_file_order);
    return 1;
}

/* The node's second input, which must be a constant. */
static int32_t whole_input(tso_builder *builder, int32_t *values)
{
    const tso_value *value = builder->inputs[1];
    if (value->is_float) {
        return tso_fail(&builder->report, TS_ONNX_MALFORMED, "'%n' is not int64", value->name);
    }
    return tso_whole_tensor(&builder->report, value->source, values);
}

int tso_flatten(tso_builder *builder, tso_view *x)
{
    const int32_t rank = x->shape.rank;
    int32_t axis = tso_int(&builder->report, builder->node, "axis", 1);
    if (!tso_axis(builder, &axis, rank, rank + 1)) {
        return 0;
    }
    ts_onnx_shape shape = {2, 0, {tso_product(&x->shape, 0, axis), tso_product(&x->shape, axis, rank)}};
    return change_shape(builder, x, &shape);
}

int tso_reshape(tso_builder *builder, tso_view *x)
{
    const int copies_zeros = !tso_int(&builder->report, builder->node, "allowzero", 0);
    int32_t open = TSO_NONE;
    ts_onnx_shape shape;
    shape.rank = whole_input(builder, shape.sizes);
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        if (shape.sizes[axis] == 0 && copies_zeros && axis < x->shape.rank) {
            shape.sizes[axis] = x->shape.sizes[axis];
        } else if (shape.sizes[axis] == -1 && open == TSO_NONE) {
            shape.sizes[open = axis] = 1;
        }
    }
    if (open != TSO_NONE && tso_count(&builder->report, &shape) && shape.count <= x->shape.count) {
        shape.sizes[open] = x->shape.count / shape.count;
    }
    return change_shape(builder, x, &shape);
}

/* The axes were an attribute before opset 13. Returns how many, or -1 if none are given. */
static int32_t given_axes(tso_builder *builder, int32_t *axes)
{
    if (builder->inputs[1] != NULL) {
        return whole_input(builder, axes);
    }
    return tso_ints(&builder->report, builder->node, "axes", axes, TS_ONNX_MAX_RANK);
}

/* A bit for each axis. */
static int mark_axes(tso_builder *builder, int32_t *axes, int32_t count, int32_t rank, uint32_t *marks)
{
    *marks = 0;
    for (int32_t index = 0; index < count; index++) {
        if (!tso_axis(builder, &axes[index], rank, rank) || *marks >> axes[index] & 1) {
            return tso_fail(&builder->report, TS_ONNX_MALFORMED, "axis %d is given twice", axes[index]);
        }
        *marks |= 1u << axes[index];
    }
    return 1;
}

int tso_squeeze(tso_builder *builder, tso_view *x)
{
    int32_t axes[TS_ONNX_MAX_RANK], kept = 0;
    const int32_t count = given_axes(builder, axes);
    uint32_t marks;
    if (!mark_axes(builder, axes, count, x->shape.rank, &marks)) {
        return 0;
    }
    for (int32_t axis = 0; axis < x->shape.rank; axis++) {
        const int32_t size = x->shape.sizes[axis];
        if (count > 0 ? !(marks >> axis & 1) : size > 1) {
            x->shape.sizes[kept] = size, x->strides[kept++] = x->strides[axis];
        } else if (size > 1) {
            return tso_fail(&builder->report, TS_ONNX_MALFORMED, "axis %d has the size %d, not 1", axis, size);
        }
    }
    x->shape.rank = kept;
    return 1;
}

int tso_unsqueeze(tso_builder *builder, tso_view *x)
{
    int32_t axes[TS_ONNX_MAX_RANK];
    const int32_t count = given_axes(builder, axes), rank = x->shape.rank + count;
    uint32_t marks;
    if (count < 0) {
        return tso_fail(&builder->report, TS_ONNX_MALFORMED, "it has no axes");
    }
    if (rank > TS_ONNX_MAX_RANK) {
        return tso_fail(&builder->report, TS_ONNX_TOO_LARGE, "it gives over %d axes", (int32_t)TS_ONNX_MAX_RANK);
    }
    if (!mark_axes(builder, axes, count, rank, &marks)) {
        return 0;
    }
    for (int32_t axis = 0; axis < rank; axis++) {
        if (marks >> axis & 1) {
            tso_insert_axis(x, axis);
        }
    }
    return 1;
}

int tso_transpose(tso_builder *builder, tso_view *x)
{
    const tso_view before = *x;
    const int32_t rank = x->shape.rank;
    int32_t axes[TS_ONNX_MAX_RANK];
    const int32_t count = tso_ints(&builder->report, builder->node, "perm", axes, rank);
    uint32_t marks;
    if ((count >= 0 && count != rank) || !mark_axes(builder, axes, count, rank, &marks)) {
        return tso_fail(&builder->report, TS_ONNX_MALFORMED, "perm does not list %d axes", rank);
    }
    for (int32_t axis = 0; axis < rank; axis++) {
        const int32_t source = count >= 0 ? axes[axis] : rank - 1 - axis;
        x->shape.sizes[axis] = before.shape.sizes[source], x->strides[axis] = before.strides[source];
    }
    return 1;
}
