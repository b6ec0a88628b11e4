/* Loads a float ONNX file from memory and runs it. There is no heap and no global state.
 *
 *     ts_onnx_model model;
 *     if (ts_onnx_load(&model, file, file_bytes, arena, sizeof arena) != TS_ONNX_OK) {
 *         puts(model.message);
 *     } else {
 *         fill(model.inputs[0].values, model.inputs[0].shape.count);
 *         ts_onnx_run(&model);
 *         use(model.outputs[0].values, model.outputs[0].shape.count);
 *     }
 */
#ifndef TS_ONNX_H
#define TS_ONNX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TS_ONNX_MAX_FILE_BYTES (1ul << 28)
#define TS_ONNX_MAX_NAMES 2048 /* nodes, weights, inputs and outputs together */
#define TS_ONNX_MAX_ELEMENTS (1l << 24)
#define TS_ONNX_MAX_RANK 6
#define TS_ONNX_MESSAGE_BYTES 160

typedef enum {
    TS_ONNX_OK,
    TS_ONNX_MALFORMED,       /* not ONNX, cut short, or at odds with itself */
    TS_ONNX_UNSUPPORTED,     /* an operator, a setting or a number type that the loader lacks */
    TS_ONNX_TOO_LARGE,       /* past one of the limits above */
    TS_ONNX_ARENA_TOO_SMALL, /* see arena_needed */
    TS_ONNX_NOT_FOUND,       /* no weight has that name */
    TS_ONNX_NOT_LOADED       /* a run of a model whose load failed */
} ts_onnx_status;

/* Bytes of the file, with no terminating zero. They need not be valid UTF-8. */
typedef struct {
    const char *text;
    uint32_t length;
} ts_onnx_name;

typedef struct {
    int32_t rank, count;
    int32_t sizes[TS_ONNX_MAX_RANK];
} ts_onnx_shape;

/* An input or an output, in the file's own layout. An open first axis has the size 1. */
typedef struct {
    ts_onnx_name name;
    ts_onnx_shape shape;
    float *values;
} ts_onnx_tensor;

typedef struct {
    const ts_onnx_tensor *inputs, *outputs;
    int32_t input_count, output_count;
    size_t arena_needed;
    char message[TS_ONNX_MESSAGE_BYTES]; /* one line of printable text, if the load failed */

    /* Private. */
    const struct ts_onnx_step *steps;
    int32_t step_count;
} ts_onnx_model;

/* The file is only read, may lie in flash at any address, and must outlive the model. The arena
 * belongs to the model from here on. Unless it is aligned like a pointer, its first bytes are lost.
 *
 * After TS_ONNX_OK, arena_needed is the least arena that loads this file at this address. Planning
 * itself takes some of the arena, so after TS_ONNX_ARENA_TOO_SMALL it is the size to try next: from
 * no arena at all (NULL, 0), the third call at the latest succeeds or gives another error. */
ts_onnx_status ts_onnx_load(ts_onnx_model *model, const void *file, size_t file_bytes, void *arena,
                            size_t arena_bytes);

/* Inputs and outputs share the arena, so write the inputs before each run, after the last outputs
 * have been read. */
ts_onnx_status ts_onnx_run(const ts_onnx_model *model);

/* What a status means, in a few words. */
const char *ts_onnx_describe(ts_onnx_status status);

/* ---- For layers wired by hand. These need no load, and no arena. ---- */

typedef struct {
    ts_onnx_shape shape;
    const float *values; /* in the file; NULL if they are not aligned there, so copy them */
    const uint8_t *bytes;
} ts_onnx_weight;

/* Finds a float initializer, or the value of a Constant node. */
ts_onnx_status ts_onnx_find_weight(const void *file, size_t file_bytes, const char *name,
                                   ts_onnx_weight *weight);

/* Writes shape.count floats, in the file's order. */
void ts_onnx_copy_weight(const ts_onnx_weight *weight, float *values);

#ifdef __cplusplus
}
#endif

#endif
