/* Reads a file or a pipe from its start, and undoes its gzip if it has any. */
#ifndef TIMELINE_RUNTIME_PLATFORM_GZIP_FILE_H
#define TIMELINE_RUNTIME_PLATFORM_GZIP_FILE_H

#include <timeline/base.h>
#include <zlib.h>

typedef struct GzipFile {
    gzFile stream;
    const char *name; /* for messages */
    uint64_t size;    /* as it is stored; 0 if unknown */
    bool is_mappable; /* it is a regular file with a path, and is not compressed */
    bool was_cut;     /* its gzip data ended early */
} GzipFile;

/* A NULL path is standard input. These two return false, with the last error set, on failure. */
bool gzip_file_open(GzipFile *file, const char *path, const char *name);

/* Fills `room` unless the file ends first. */
bool gzip_file_read(GzipFile *file, char *bytes, size_t room, size_t *length);

/* How much of `size` has been read. */
uint64_t gzip_file_offset(const GzipFile *file);
void gzip_file_close(GzipFile *file);

#endif
