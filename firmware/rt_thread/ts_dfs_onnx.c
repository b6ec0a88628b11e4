#include "ts_dfs_onnx.h"

#include <rtthread.h>

#include "ts_dfs.h"

#ifdef RT_USING_HEAP
#define allocate rt_malloc
#define release rt_free
#else
#define allocate(bytes) NULL
#define release(memory) (void)0
#endif

static const char *lacks_memory(ts_dfs_onnx *file, size_t bytes, const char *purpose)
{
    rt_snprintf(file->model.message, sizeof file->model.message, "the heap has no block of %lu bytes for %s",
                (unsigned long)bytes, purpose);
    return file->model.message;
}

static const char *read_contents(ts_dfs_onnx *file, const char *path)
{
    ts_dfs_file source;
    const char *problem = ts_dfs_open(&source, path);
    if (!problem) {
        file->file_bytes = source.bytes;
        file->contents = allocate(source.bytes);
        problem = file->contents ? ts_dfs_read(&source, file->contents, source.bytes)
                                 : lacks_memory(file, source.bytes, "the file");
    }
    ts_dfs_close(&source);
    return problem;
}

static const char *load(ts_dfs_onnx *file)
{
    for (;;) {
        const ts_onnx_status status =
            ts_onnx_load(&file->model, file->contents, file->file_bytes, file->arena, file->arena_bytes);
        if (status != TS_ONNX_ARENA_TOO_SMALL || file->model.arena_needed <= file->arena_bytes) {
            return status == TS_ONNX_OK ? NULL : file->model.message;
        }
        release(file->arena);
        file->arena_bytes = file->model.arena_needed;
        file->arena = allocate(file->arena_bytes);
        if (!file->arena) {
            return lacks_memory(file, file->arena_bytes, "its layers");
        }
    }
}

const char *ts_dfs_onnx_open(ts_dfs_onnx *file, const char *path)
{
    rt_memset(file, 0, sizeof *file);
    const char *problem = read_contents(file, path);
    if (problem || (problem = load(file)) != NULL) {
        ts_dfs_onnx_close(file);
    }
    return problem;
}

void ts_dfs_onnx_close(ts_dfs_onnx *file)
{
    release(file->arena);
    release(file->contents);
    file->arena = file->contents = NULL;
}
