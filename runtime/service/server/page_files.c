#include "runtime/service/server/page_files.h"

#include <string.h>

#define SCRIPT "text/javascript; charset=utf-8"

#define PAGE_FILES(X)                                                                              \
    X(index, "html", "text/html; charset=utf-8")                                                   \
    X(style, "css", "text/css; charset=utf-8")                                                     \
    X(icon, "svg", "image/svg+xml")                                                                \
    X(main, "js", SCRIPT)                                                                          \
    X(address, "js", SCRIPT)                                                                       \
    X(clock, "js", SCRIPT)                                                                         \
    X(details, "js", SCRIPT)                                                                       \
    X(flame, "js", SCRIPT)                                                                         \
    X(overview, "js", SCRIPT)                                                                      \
    X(query, "js", SCRIPT)                                                                         \
    X(units, "js", SCRIPT)                                                                         \
    X(rows, "js", SCRIPT)                                                                          \
    X(scan, "js", SCRIPT)                                                                          \
    X(search, "js", SCRIPT)                                                                        \
    X(slowest, "js", SCRIPT)                                                                       \
    X(connection, "js", SCRIPT)                                                                    \
    X(costs, "js", SCRIPT)                                                                         \
    X(dom, "js", SCRIPT)                                                                           \
    X(drawing, "js", SCRIPT)                                                                       \
    X(format, "js", SCRIPT)                                                                        \
    X(isolates, "js", SCRIPT)                                                                      \
    X(layout, "js", SCRIPT)                                                                        \
    X(perfetto, "js", SCRIPT)                                                                      \
    X(picture, "js", SCRIPT)                                                                       \
    X(streams, "js", SCRIPT)

#define EMBED(stem, extension, type)                                                               \
    __asm__(".pushsection .rodata\n"                                                               \
            "page_" #stem "_start:\n"                                                              \
            ".incbin \"runtime/service/page/" #stem "." extension "\"\n"                           \
            "page_" #stem "_end:\n"                                                                \
            ".popsection");                                                                        \
    extern const char page_##stem##_start[] __attribute__((visibility("hidden")));                 \
    extern const char page_##stem##_end[] __attribute__((visibility("hidden")));
PAGE_FILES(EMBED)

const PageFile *page_file(const char *name) {
    static const PageFile files[] = {
#define LIST(stem, extension, type)                                                                \
    {#stem "." extension, type, page_##stem##_start, page_##stem##_end},
        PAGE_FILES(LIST)};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        if (strcmp(files[i].name, name) == 0)
            return &files[i];
    }
    return NULL;
}
