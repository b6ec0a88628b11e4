/* What a load works with. Its tables borrow the part of the arena that activations take later. */
#ifndef TS_ONNX_BUILDER_H
#define TS_ONNX_BUILDER_H

#include "ts_onnx_file.h"
#include "ts_onnx_steps.h"

#define TSO_MAX_INPUTS 3
#define TSO_NONE (-1)

/* Floats that lie side by side, with their axes in any order. So a transpose moves nothing, and
 * images stay channels-last from one kernel to the next. An axis of size 1 has the stride 0. */
typedef struct {
    const uint8_t *bytes; /* in the file, or else */
    int32_t block;        /* in the arena */
    ts_onnx_shape shape;
    int32_t strides[TS_ONNX_MAX_RANK];
} tso_view;

/* Axes, from the slowest to the fastest in memory. */
typedef struct {
    uint8_t axes[TS_ONNX_MAX_RANK];
} tso_order;

/* Room in the arena, from step `first` to step `last`, both included. Inputs start at -1. */
typedef struct {
    int32_t floats, offset;
    int16_t first, last;
    int16_t owner; /* itself, or the block that it writes over */
    int16_t above; /* the placed block with the next higher offset */
} tso_block;

typedef enum { TSO_INITIALIZER, TSO_RESULT, TSO_FURTHER_RESULT, TSO_WAITING, TSO_READY } tso_state;

/* A name in the graph. */
typedef struct {
    tso_span name;
    tso_span source;          /* its tensor or node; once it is ready, its tensor if it is not float */
    int16_t chain, same_hash; /* the first value whose hash is this one's index, and the next */
    int16_t wanted_by;
    uint8_t state, is_float;
    tso_view view;
} tso_value;

typedef struct {
    tso_report report;
    int32_t opset;
    tso_step *steps;
    tso_block *blocks;
    tso_value *values;
    int32_t step_count, block_count, value_count, value_room;

    /* The node in hand. An input that is left out is NULL. */
    tso_span node;
    const tso_value *inputs[TSO_MAX_INPUTS];
} tso_builder;

/* Turns the node in hand into steps. `x` is its first input, and becomes its result. */
typedef int tso_converter(tso_builder *builder, tso_view *x);

typedef struct {
    const char *name;
    tso_converter *convert; /* NULL for Constant and Identity, which give any type */
    uint8_t least_inputs, most_inputs, most_steps;
} tso_operator;

/* ts_onnx_operators.c, ts_onnx_shapes.c and ts_onnx_windows.c */
const tso_operator *tso_operator_of(tso_report *report, tso_span node);
tso_converter tso_flatten, tso_reshape, tso_squeeze, tso_transpose, tso_unsqueeze;
tso_converter tso_convolution, tso_max_pool, tso_average_pool, tso_global_average_pool;

/* ts_onnx_graph.c */
tso_value *tso_find(const tso_builder *builder, tso_span name);
tso_value *tso_declare(tso_builder *builder, tso_span name, tso_span source, tso_state state);
/* Builds all that the name depends on, in whatever order the file lists it. */
const tso_value *tso_resolve(tso_builder *builder, tso_span name);

/* ts_onnx_views.c */
extern const tso_order tso_file_order;
int tso_float_input(tso_builder *builder, int32_t index, tso_view *view);
/* Makes a negative axis positive. Fails unless it is below `end`. */
int tso_axis(tso_builder *builder, int32_t *axis, int32_t rank, int32_t end);
int32_t tso_product(const ts_onnx_shape *shape, int32_t first, int32_t end);
void tso_set_strides(tso_view *view, tso_order order);
void tso_insert_axis(tso_view *view, int32_t axis);
tso_order tso_order_of(const tso_view *view);
int tso_lies_in(const tso_view *view, tso_order order);
int16_t tso_new_block(tso_builder *builder, int32_t floats);
/* Adds a step that reads `x`, then points `x` at its output, whose shape and strides it keeps. */
tso_step *tso_new_step(tso_builder *builder, tso_kind kind, tso_view *x, int32_t output_floats);
void tso_use(tso_builder *builder, int32_t place, const tso_view *view);
/* Copies the view into the arena, in this order. */
void tso_arrange(tso_builder *builder, tso_view *view, tso_order order);
/* Likewise, unless a kernel can read it where it is. */
void tso_prepare(tso_builder *builder, tso_view *view, tso_order order);

/* ts_onnx_plan.c: gives each block an offset, and returns the floats that they take together. */
int32_t tso_plan(tso_builder *builder);
float *tso_address(const tso_builder *builder, int32_t block, float *activations);
void tso_finish_steps(tso_builder *builder, float *activations);

#endif
