#include "tools/timeline/commands/table.h"

#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    ROWS_ON_A_TERMINAL = 30
};

bool option_rows(const Arguments *arguments, uint64_t *rows) {
    *rows = !option_value(arguments, "json") && isatty(STDOUT_FILENO) ? ROWS_ON_A_TERMINAL : 0;
    bool ok = option_count(arguments, "top", rows);
    if (*rows == 0)
        *rows = UINT64_MAX;
    return ok;
}

void print_rest_count(uint64_t count, uint64_t limit) {
    if (count > limit)
        printf("%s  ... and %" PRIu64 " more; --top 0 shows all%s\n", style(STYLE_FAINT),
               count - limit, style(STYLE_PLAIN));
}

void print_name_and_stream(TimelineText name, TimelineText stream) {
    print_harmless(stdout, name.bytes, name.length);
    if (stream.length == 0)
        return;
    printf("  %s[", style(STYLE_FAINT));
    print_harmless(stdout, stream.bytes, stream.length);
    printf("]%s", style(STYLE_PLAIN));
}
