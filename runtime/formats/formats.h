/* The one table of formats. */
#ifndef TIMELINE_RUNTIME_FORMATS_FORMATS_H
#define TIMELINE_RUNTIME_FORMATS_FORMATS_H

#include <timeline/output.h>

/* A row has a format's constant, its extension, its writer in export.c, the test of a file's first
 * bytes, and its reader (reader.h). It is a macro so that export.c and input.c can each take their
 * own columns, and the core links no importer. A file goes to the first row that recognises it,
 * after gzip is undone. V8's .cpuprofile is only read, so input.c alone lists it. */
#define FORMATS(ROW)                                                                               \
    ROW(NATIVE, ".timeline", next_native_piece, native_recognises, read_native)                    \
    ROW(JSON, ".json", next_json_piece, json_recognises, json_read)                                \
    ROW(PERFETTO, ".pftrace", next_perfetto_piece, perfetto_recognises, perfetto_read)             \
    ROW(JSON_GZIP, ".json.gz", next_compressed_piece, NULL, NULL)

#define FORMAT_EXTENSIONS ".json, .json.gz, .pftrace or .timeline"

/* It starts with its dot. TIMELINE_FORMAT_AUTO has JSON's; what is no format has NULL. */
const char *format_extension(TimelineFormat format);

/* The format that a path's extension names, in any letter case; else AUTO, with no error set. */
TimelineFormat format_by_extension(const char *path, size_t *extension_length);

#endif
