#include "runtime/formats/formats.h"

#include "runtime/base/hints.h"

#include <string.h>

#define EXTENSION_COLUMN(constant, extension, ...) [TIMELINE_FORMAT_##constant] = extension,
static const char *const format_extensions[] = {[TIMELINE_FORMAT_AUTO] = ".json",
                                                FORMATS(EXTENSION_COLUMN)};

const char *format_extension(TimelineFormat format) {
    return (size_t)format < COUNT_OF(format_extensions) ? format_extensions[format] : NULL;
}

TimelineFormat format_by_extension(const char *path, size_t *extension_length) {
    size_t length = strlen(path);
    for (TimelineFormat format = TIMELINE_FORMAT_JSON; format_extension(format); format++) {
        const char *extension = format_extensions[format];
        size_t size = strlen(extension), same = 0;
        while (same < size && size <= length &&
               (path[length - size + same] | (extension[same] == '.' ? 0 : 0x20)) ==
                   extension[same])
            same++;
        *extension_length = size;
        if (same == size)
            return format;
    }
    *extension_length = 0;
    return TIMELINE_FORMAT_AUTO;
}
