/* Reading a file through RT-Thread's file system. A call returns null, or why it failed. */
#ifndef TS_DFS_H
#define TS_DFS_H

#include <stddef.h>

typedef struct {
    int descriptor;
    size_t bytes, bytes_left;
} ts_dfs_file;

const char *ts_dfs_open(ts_dfs_file *file, const char *path);
const char *ts_dfs_read(ts_dfs_file *file, void *target, size_t bytes);
const char *ts_dfs_rewind(ts_dfs_file *file);

/* Harmless after an open that failed. */
void ts_dfs_close(ts_dfs_file *file);

#endif
