/* What the commands that read files share, beyond command.h. */
#ifndef TIMELINE_TOOL_TOOL_H
#define TIMELINE_TOOL_TOOL_H

#include "runtime/base/heap.h"
#include "runtime/base/hints.h"
#include "runtime/base/numbering.h"
#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "tools/timeline/command.h"

#include <string.h>

extern const Command slowest_command, report_command, flame_command, diff_command, convert_command;
extern const Command send_command, agent_command;

/* ---- Memory. Unlike the library, the program simply ends when there is none. ---- */

_Noreturn void exit_for_lack_of_memory(void);

static inline void need(bool allocated) {
    if (UNLIKELY(!allocated))
        exit_for_lack_of_memory();
}

static inline uint32_t need_number(uint32_t number) {
    need(number != NO_NUMBER);
    return number;
}

#define PUSH(array, ...) need(ARRAY_PUSH(array, __VA_ARGS__))

#define SORT(array, compare)                                                                       \
    ((array).count > 1 ? qsort((array).items, (array).count, sizeof *(array).items, compare)       \
                       : (void)0)

/* ---- The terminal ---- */

typedef enum Style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_BAD,
    STYLE_GOOD
} Style;

/* What to print on standard output for a style: "" unless it is a terminal that wants colour. */
const char *style(Style which);

/* fprintf, for a file whose errors are checked once, when it is finished. */
void print_to(FILE *to, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A TimelineWriteFn whose context is a FILE. */
bool write_to_file(const char *bytes, size_t length, void *file);

#endif
