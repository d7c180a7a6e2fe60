/* What the tables of report and diff share. */
#ifndef TIMELINE_TOOL_TABLE_H
#define TIMELINE_TOOL_TABLE_H

#include "tools/timeline/command.h"

/* For a Command's options. */
/* clang-format off */
#define TABLE_OPTIONS                                                                              \
    {"json", 0, NULL, "print JSON, with times in nanoseconds"},                                    \
    {"top", 'n', "N", "show N rows of a table or tree; 0 shows all. The\n"                         \
                      "default is 30 on a terminal, and otherwise all"}
/* clang-format on */

/* How many rows to show. As option_count. */
bool option_rows(const Arguments *arguments, uint64_t *rows);

/* Says how many of `count` rows were past the limit, if any. */
void print_rest_count(uint64_t count, uint64_t limit);

/* Prints "NAME  [STREAM]". */
void print_name_and_stream(TimelineText name, TimelineText stream);

#endif
