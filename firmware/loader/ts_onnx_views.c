/* Views, and the steps and blocks that they lead to. */
#include "ts_onnx_builder.h"

const tso_order tso_file_order = {{0, 1, 2, 3, 4, 5}};

int tso_float_input(tso_builder *builder, int32_t index, tso_view *view)
{
    const tso_value *value = builder->inputs[index];
    *view = value->view;
    return value->is_float || tso_fail(&builder->report, TS_ONNX_UNSUPPORTED, "'%n' is not float32", value->name);
}

int tso_axis(tso_builder *builder, int32_t *axis, int32_t rank, int32_t end)
{
    if (*axis < -rank || *axis >= end) {
        return tso_fail(&builder->report, TS_ONNX_MALFORMED, "there is no axis %d", *axis);
    }
    *axis += *axis < 0 ? rank : 0;
    return 1;
}

int32_t tso_product(const ts_onnx_shape *shape, int32_t first, int32_t end)
{
    int32_t product = 1;
    while (first < end) {
        product *= shape->sizes[first++];
    }
    return product;
}

void tso_set_strides(tso_view *view, tso_order order)
{
    for (int32_t place = view->shape.rank - 1, stride = 1; place >= 0; place--) {
        const int32_t size = view->shape.sizes[order.axes[place]];
        view->strides[order.axes[place]] = size > 1 ? stride : 0;
        stride *= size;
    }
}

void tso_insert_axis(tso_view *view, int32_t axis)
{
    for (int32_t later = view->shape.rank++; later > axis; later--) {
        view->shape.sizes[later] = view->shape.sizes[later - 1];
        view->strides[later] = view->strides[later - 1];
    }
    view->shape.sizes[axis] = 1, view->strides[axis] = 0;
}

/* The larger stride comes first, and of two axes of size 1, the earlier. */
tso_order tso_order_of(const tso_view *view)
{
    tso_order order = tso_file_order;
    for (int32_t axis = 0; axis < view->shape.rank; axis++) {
        int32_t place = 0;
        for (int32_t other = 0; other < view->shape.rank; other++) {
            const int32_t excess = view->strides[other] - view->strides[axis];
            place += excess > 0 || (excess == 0 && other < axis);
        }
        order.axes[place] = (uint8_t)axis;
    }
    return order;
}

int tso_lies_in(const tso_view *view, tso_order order)
{
    tso_view wanted = *view;
    tso_set_strides(&wanted, order);
    for (int32_t axis = 0; axis < view->shape.rank; axis++) {
        if (wanted.strides[axis] != view->strides[axis]) {
            return 0;
        }
    }
    return 1;
}

int16_t tso_new_block(tso_builder *builder, int32_t floats)
{
    const int16_t index = (int16_t)builder->block_count++, now = (int16_t)(builder->step_count - 1);
    builder->blocks[index] = (tso_block){floats, TSO_NONE, now, now, index, TSO_NONE};
    return index;
}

void tso_use(tso_builder *builder, int32_t place, const tso_view *view)
{
    tso_step *step = &builder->steps[builder->step_count - 1];
    step->places[place] = view->bytes;
    step->blocks[place] = (int16_t)view->block;
    if (view->block != TSO_NONE) {
        builder->blocks[view->block].last = (int16_t)(builder->step_count - 1);
    }
}

tso_step *tso_new_step(tso_builder *builder, tso_kind kind, tso_view *x, int32_t output_floats)
{
    tso_step *step = &builder->steps[builder->step_count++];
    for (int32_t place = 0; place < TSO_PLACES; place++) {
        step->places[place] = NULL, step->blocks[place] = TSO_NONE;
    }
    step->kind = (int16_t)kind;
    step->range.high = tso_float_of(0x7f800000), step->range.low = -step->range.high;
    tso_use(builder, TSO_X, x);
    x->bytes = NULL;
    x->block = step->blocks[TSO_OUTPUT] = tso_new_block(builder, output_floats);
    return step;
}

void tso_arrange(tso_builder *builder, tso_view *view, tso_order order)
{
    tso_walk *walk = &tso_new_step(builder, TSO_ARRANGE, view, view->shape.count)->as.walk;
    walk->rank = 0, walk->sizes[0] = 1, walk->strides[0] = 0;
    for (int32_t place = 0; place < view->shape.rank; place++) {
        if (view->shape.sizes[order.axes[place]] > 1) {
            walk->sizes[walk->rank] = view->shape.sizes[order.axes[place]];
            walk->strides[walk->rank++] = view->strides[order.axes[place]];
        }
    }
    walk->rank += walk->rank == 0;
    tso_set_strides(view, order);
}

void tso_prepare(tso_builder *builder, tso_view *view, tso_order order)
{
    if ((uintptr_t)view->bytes % sizeof(float) != 0 || !tso_lies_in(view, order)) {
        tso_arrange(builder, view, order);
    }
}
