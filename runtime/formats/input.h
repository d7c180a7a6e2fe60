/* Opens files and folders of any format as one trace. */
#ifndef TIMELINE_RUNTIME_FORMATS_INPUT_H
#define TIMELINE_RUNTIME_FORMATS_INPUT_H

#include "runtime/formats/reader.h"
#include "runtime/platform/folder.h"

typedef struct ReadOptions {
    /* NULL keeps everything. Otherwise the trace is only for figures: an import saves memory by
     * leaving out arrows and unneeded arguments, and warns only of what would change a figure. */
    NeedsArgumentsFn needs_arguments;

    /* Only the trace's facts will be read, so it may lack events. */
    bool may_skip_events;

    const char *name; /* what messages call a lone file; NULL for its path */

    /* It may be NULL. Else it has an entry for each path, and one that is not NULL is the trace
     * that the path stands for. Those are taken over, even on failure. */
    TimelineTrace *const *opened;

    /* It may be NULL. `total_bytes` is 0 if the file's size is unknown. */
    void (*show_progress)(uint64_t bytes, uint64_t total_bytes);
} ReadOptions;

/* Reads at least one path and merges them all (trace/merge.h). "-" is standard input, and a folder
 * stands for the traces directly in it. Returns NULL, with the last error set, on failure. */
TimelineTrace *traces_open(const char *const *paths, size_t count, const ReadOptions *options,
                           Warnings *warnings);

/* Reads one file, and looks for no other. On failure, `*is_no_trace` says whether it is something
 * else altogether. */
TimelineTrace *input_open_file(const char *path, const ReadOptions *options, Warnings *warnings,
                               bool *is_no_trace);

/* Appends the files that a path stands for. Returns false, with the last error set, on failure. */
bool input_list_files(const char *path, Paths *files);

/* What messages call a path. */
const char *input_name(const char *path);

#endif
