/* What the tables of report and diff share. */
#ifndef TIMELINE_TOOL_TABLE_H
#define TIMELINE_TOOL_TABLE_H

#include "runtime/model/samples.h"
#include "runtime/query/print.h"
#include "runtime/query/rows.h"
#include "tools/timeline/command.h"

#include <jansson.h>

/* For a Command's options. */
/* clang-format off */
#define TABLE_OPTIONS                                                                              \
    {"json", 0, NULL, "print JSON, with times in nanoseconds"},                                    \
    {"top", 'n', "N", "show N rows of a table or tree; 0 shows all. The\n"                         \
                      "default is 30 on a terminal, and otherwise all"}
/* clang-format on */

#define MEASURE_NAMES "total, self, count, mean, median, p99 or max"

const char *row_kind_name(RowKind kind);
const char *measure_name(Measure measure);

/* As option_count. */
bool option_measure(const Arguments *arguments, const char *name, Measure *measure);

/* How many rows to show. As option_count. */
bool option_rows(const Arguments *arguments, uint64_t *rows);

/* Says how many of `count` rows were past the limit, if any. */
void print_rest_count(uint64_t count, uint64_t limit);

/* Ends a line with the row's site, its kind if `with_kind`, its threshold and what is open. */
void print_row_name(const Row *row, bool with_kind);

/* By site: whether another has its name, but a different file or line. The caller frees it. */
bool *find_namesakes(const Sites *sites);

/* Prints "NAME", or "NAME (FILE:LINE)". */
void printer_add_label(Printer *printer, const Site *site, bool with_place);

/* An object with a count of samples, and their total and self in nanoseconds or bytes. */
json_t *json_of_sampled(Quantity quantity, uint64_t count, uint64_t total, uint64_t self);

/* Adds a site's members to an object, and returns that. */
json_t *json_with_site(json_t *object, const Site *site);

#endif
