/* An ONNX file from RT-Thread's file system, loaded on its heap.
 *
 *     ts_onnx_file file;
 *     const char *problem = ts_onnx_open(&file, "/model.onnx");
 *     if (!problem) {
 *         fill(file.model.inputs[0].values);
 *         ts_onnx_run(&file.model);
 *         use(file.model.outputs[0].values);
 *         ts_onnx_close(&file);
 *     }
 */
#ifndef TS_ONNX_FILE_H
#define TS_ONNX_FILE_H

#include "ts_onnx.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    ts_onnx_model model;
    void *contents, *arena;
    size_t file_bytes, arena_bytes;
} ts_onnx_file;

/* Returns null, or why it failed; that text may lie in `file`. A failure keeps no memory. */
const char *ts_onnx_open(ts_onnx_file *file, const char *path);

void ts_onnx_close(ts_onnx_file *file);

#ifdef __cplusplus
}
#endif

#endif
