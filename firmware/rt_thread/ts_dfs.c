#include "ts_dfs.h"

#include <rtthread.h>

/* In 4.1 the POSIX calls became an option, and moved to the standard headers. */
#if defined(RT_USING_DFS) && defined(DFS_USING_POSIX)
#include <fcntl.h>
#include <stdio.h> /* SEEK_SET */
#include <sys/stat.h>
#include <unistd.h>
#define HAS_FILES
#elif defined(RT_USING_DFS) && (!defined(RT_VER_NUM) || RT_VER_NUM < 0x40100)
#include <dfs_posix.h>
#define HAS_FILES
#endif

#ifdef HAS_FILES

#define MOST_BYTES 0x7fffffffL

const char *ts_dfs_open(ts_dfs_file *file, const char *path)
{
    struct stat status;
    file->descriptor = -1;
    if (stat(path, &status) != 0) {
        return "there is no such file. Is the card mounted? Try ls";
    }
    if (!S_ISREG(status.st_mode)) {
        return "it is a folder or a device";
    }
    if (status.st_size == 0) {
        return "it is empty. Copy it again";
    }
    if ((unsigned long long)status.st_size > MOST_BYTES) {
        return "it is over 2 GB";
    }
    file->bytes = file->bytes_left = (size_t)status.st_size;
    file->descriptor = open(path, O_RDONLY, 0);
    return file->descriptor < 0 ? "it would not open. Too many files may be open" : NULL;
}

const char *ts_dfs_read(ts_dfs_file *file, void *target, size_t bytes)
{
    if (bytes > file->bytes_left) {
        return "it is cut short. Copy it again";
    }
    for (char *next = target; bytes;) {
        const long count = (long)read(file->descriptor, next, bytes);
        if (count <= 0) {
            return "reading stopped before its end. Check the card";
        }
        next += count;
        bytes -= (size_t)count;
        file->bytes_left -= (size_t)count;
    }
    return NULL;
}

const char *ts_dfs_rewind(ts_dfs_file *file)
{
    file->bytes_left = file->bytes;
    return lseek(file->descriptor, 0, SEEK_SET) == 0 ? NULL : "its file system cannot seek";
}

void ts_dfs_close(ts_dfs_file *file)
{
    if (file->descriptor >= 0) {
        close(file->descriptor);
    }
    file->descriptor = -1;
}

#else

const char *ts_dfs_rewind(ts_dfs_file *file)
{
    file->bytes = file->bytes_left = 0;
    return "this firmware has no file system.\nTurn on RT_USING_DFS and DFS_USING_POSIX in menuconfig";
}

const char *ts_dfs_open(ts_dfs_file *file, const char *path)
{
    (void)path;
    return ts_dfs_rewind(file);
}

const char *ts_dfs_read(ts_dfs_file *file, void *target, size_t bytes)
{
    (void)target, (void)bytes;
    return ts_dfs_rewind(file);
}

void ts_dfs_close(ts_dfs_file *file) { (void)file; }

#endif
