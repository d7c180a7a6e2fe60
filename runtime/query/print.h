/* Text for people, buffered on its way to a callback. */
#ifndef TIMELINE_RUNTIME_QUERY_PRINT_H
#define TIMELINE_RUNTIME_QUERY_PRINT_H

#include "runtime/query/sites.h"

#include <timeline/output.h>

typedef struct Printer {
    TimelineWriteFn write;
    void *context;
    bool failed;
    size_t used;
    char buffer[1024];
} Printer;

/* Prints text so that it cannot drive a terminal or break a line: each byte of a control character
 * or a change of direction, and each that is not UTF-8, appears as \xNN. */
void printer_add_harmless(Printer *printer, const char *text, size_t length);

/* These print "NAME: ARGUMENT", "FILE:LINE" and "  [STREAM]  FILE:LINE", less what a site lacks. */
void printer_add_name(Printer *printer, const Site *site);
void printer_add_place(Printer *printer, const Site *site);
void printer_add_source(Printer *printer, const Site *site);

/* Prints "  (2 still open: 1.50 s)", unless the count is 0. */
void printer_add_open(Printer *printer, uint64_t count, uint64_t nanoseconds);

/* Shows how deep a row of a tree is, from 0. */
void printer_add_indent(Printer *printer, size_t depth);

/* False if any write has failed. */
bool printer_flush(Printer *printer);

typedef struct DurationText {
    char text[24];
} DurationText;

/* With three or more digits and a unit, as in "850 ns", "1.25 ms" or "3600 s". */
DurationText duration_text(uint64_t nanoseconds);

#endif
