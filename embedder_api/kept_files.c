#include "embedder_api/kept_files.h"

#include "runtime/base/heap.h"
#include "runtime/platform/file.h"

#include <string.h>

typedef struct KeptFile {
    struct KeptFile *newer;
    uint64_t bytes, causes;
    char path[];
} KeptFile;

TimelineStatus kept_files_add(KeptFiles *files, const char *path, uint64_t bytes) {
    size_t size = strlen(path) + 1;
    KeptFile *file = heap_allocate_zeroed(1, sizeof *file + size);
    if (!file)
        return TIMELINE_ERROR_MEMORY;
    file->bytes = bytes;
    memcpy(file->path, path, size);
    *(files->oldest ? &files->newest->newer : &files->oldest) = file;
    files->newest = file;
    files->count++;
    files->bytes += bytes;
    return TIMELINE_OK;
}

void kept_files_note_causes(KeptFiles *files, uint64_t causes) {
    files->newest->causes = causes;
}

static void kept_files_forget_oldest(KeptFiles *files) {
    KeptFile *file = files->oldest;
    files->oldest = file->newer;
    files->count--;
    files->bytes -= file->bytes;
    heap_free(file);
}

void kept_files_trim(KeptFiles *files, size_t count, uint64_t bytes) {
    while (files->oldest && (files->count > count || files->bytes > bytes)) {
        file_remove(files->oldest->path); /* whoever collects them may have moved it */
        files->deleted_causes += files->oldest->causes;
        kept_files_forget_oldest(files);
    }
}

void kept_files_forget(KeptFiles *files) {
    while (files->oldest)
        kept_files_forget_oldest(files);
}
