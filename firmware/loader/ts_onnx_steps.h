/* A loaded model: a list of kernel calls, at the front of the arena. */
#ifndef TS_ONNX_STEPS_H
#define TS_ONNX_STEPS_H

#include "ts_layers.h"
#include "ts_onnx.h"

#define TSO_LANES 8 /* the most filters that a kernel takes at once */

typedef enum {
    TSO_FUSED, /* into the step before; planning removes it */
    TSO_ARRANGE,
    /* These apply the step's range, */
    TSO_CONV,
    TSO_DENSE,
    TSO_MAX_POOL,
    TSO_AVERAGE_POOL,
    /* these too, and may write over an input, */
    TSO_ADD,
    TSO_SUB,
    TSO_MUL,
    TSO_CLAMP,
    /* and these may only write over it. */
    TSO_SIGMOID,
    TSO_TANH,
    TSO_SOFTMAX,
    TSO_LOG_SOFTMAX
} tso_kind;

enum { TSO_X, TSO_WEIGHTS, TSO_BIAS, TSO_OUTPUT, TSO_SCRATCH, TSO_PLACES };

/* Strides count floats. */
typedef struct {
    int32_t rank;
    int32_t sizes[TS_ONNX_MAX_RANK], strides[TS_ONNX_MAX_RANK];
} tso_walk;

typedef struct {
    ts_window window;
    int32_t groups;
    int32_t lanes;      /* 2, 4 or 8; 0 for the depthwise kernel */
    int32_t at_once;    /* how many filters are packed in the scratch at a time */
    int32_t strides[4]; /* of the weights: filter, channel, row, column */
} tso_conv;

typedef struct {
    ts_matrix matrix;
    int32_t weight_strides[2], bias_strides[2];
    float alpha, beta;
} tso_dense;

typedef struct {
    ts_window window;
    ts_area counted;
} tso_pool;

typedef struct ts_onnx_step {
    /* In the file or the arena. Weights, a bias, and the input of an arrangement may be unaligned. */
    const void *places[TSO_PLACES];
    int16_t blocks[TSO_PLACES]; /* for planning: where each place is to be, or -1 */
    int16_t kind;
    ts_range_f32 range;
    union {
        int32_t count;
        tso_walk walk;
        tso_conv conv;
        tso_dense dense;
        tso_pool pool;
        ts_pairs pairs;
        ts_axis axis;
    } as;
} tso_step;

#endif
