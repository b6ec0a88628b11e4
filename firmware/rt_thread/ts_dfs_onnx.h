/* An ONNX file from RT-Thread's file system, loaded on its heap.
 *
 *     ts_dfs_onnx file;
 *     const char *problem = ts_dfs_onnx_open(&file, "/model.onnx");
 *     if (!problem) {
 *         fill(file.model.inputs[0].values);
 *         ts_onnx_run(&file.model);
 *         use(file.model.outputs[0].values);
 *         ts_dfs_onnx_close(&file);
 *     }
 */
#ifndef TS_DFS_ONNX_H
#define TS_DFS_ONNX_H

#include "ts_onnx.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    ts_onnx_model model;
    void *contents, *arena;
    size_t file_bytes, arena_bytes;
} ts_dfs_onnx;

/* Returns null, or why it failed; that text may lie in `file`. A failure keeps no memory. */
const char *ts_dfs_onnx_open(ts_dfs_onnx *file, const char *path);

void ts_dfs_onnx_close(ts_dfs_onnx *file);

#ifdef __cplusplus
}
#endif

#endif
