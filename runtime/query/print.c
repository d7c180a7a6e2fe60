#include "runtime/query/print.h"

#include "runtime/base/hints.h"
#include "runtime/base/utf8.h"
#include "runtime/query/tree.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    PRINTER_MAX_PIECE = 256,
    MAX_INDENTED_DEPTH = 32 /* deeper rows show their depth as a number */
};

COLD bool printer_flush(Printer *printer) {
    if (!printer->failed && printer->used != 0)
        printer->failed = !printer->write(printer->buffer, printer->used, printer->context);
    printer->used = 0;
    return !printer->failed;
}

static char *printer_room(Printer *printer) {
    if (printer->used > sizeof printer->buffer - PRINTER_MAX_PIECE)
        printer_flush(printer);
    return printer->buffer + printer->used;
}

TIMELINE_PRINTF_(2, 3) static COLD void printer_add(Printer *printer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(printer_room(printer), PRINTER_MAX_PIECE, format, args);
    va_end(args);
    printer->used += (size_t)length;
}

/* The bytes of the character that starts the text; 0 if it must not be printed. */
static size_t harmless_length(const char *text, size_t length) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    size_t size = utf8_character_length(text, length);
    if (size == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0)
        return 0;
    if (size != 3 || bytes[0] != 0xe2)
        return size;
    unsigned point = 0x2000 | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU);
    return (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ? 0 : size;
}

COLD void printer_add_harmless(Printer *printer, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t size = harmless_length(text + at, length - at);
        if (size == 0)
            printer_add(printer, "\\x%02x", (unsigned char)text[at++]);
        for (char *to = printer_room(printer); size > 0; size--, printer->used++)
            *to++ = text[at++];
    }
}

COLD DurationText duration_text(uint64_t nanoseconds) {
    static const char units[][3] = {"ns", "us", "ms", "s"};
    /* Integers only: printf's %f follows the host's locale. */
    uint64_t divisor = 1;
    unsigned dropped = 0;
    for (; dropped < 9 && nanoseconds / divisor + (nanoseconds % divisor * 2 >= divisor) >= 1000;
         dropped++)
        divisor *= 10;
    uint64_t digits = nanoseconds / divisor + (nanoseconds % divisor * 2 >= divisor);
    int decimals = (int)(9 - dropped) % 3;
    unsigned scale = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    DurationText result;
    (void)snprintf(result.text, sizeof result.text, "%" PRIu64 "%s%.*u %s", digits / scale,
                   decimals != 0 ? "." : "", decimals, (unsigned)(digits % scale),
                   units[(dropped + 2) / 3]);
    return result;
}

COLD void printer_add_name(Printer *printer, const Site *site) {
    printer_add_harmless(printer, site->name.bytes, site->name.length);
    if (site->argument.length != 0)
        printer_add(printer, ": ");
    printer_add_harmless(printer, site->argument.bytes, site->argument.length);
}

COLD void printer_add_place(Printer *printer, const Site *site) {
    printer_add_harmless(printer, site->file.bytes, site->file.length);
    printer_add(printer, ":%" PRIu32, site->line);
}

COLD void printer_add_source(Printer *printer, const Site *site) {
    if (site->stream.length != 0) {
        printer_add(printer, "  [");
        printer_add_harmless(printer, site->stream.bytes, site->stream.length);
        printer_add(printer, "]");
    }
    if (site->file.length != 0) {
        printer_add(printer, "  ");
        printer_add_place(printer, site);
    }
}

COLD void printer_add_open(Printer *printer, uint64_t count, uint64_t nanoseconds) {
    if (count != 0)
        printer_add(printer, "  (%" PRIu64 " still open%s%s)", count, nanoseconds ? ": " : "",
                    nanoseconds ? duration_text(nanoseconds).text : "");
}

COLD void printer_add_indent(Printer *printer, size_t depth) {
    printer_add(printer, "%*s", 2 * (int)LESSER(depth, MAX_INDENTED_DEPTH), "");
    if (depth > MAX_INDENTED_DEPTH)
        printer_add(printer, "(depth %zu) ", depth + 1);
}

static COLD void print_tree_row(Printer *printer, const TimelineProfile *profile,
                                const TimelineProfileNode *node, size_t depth) {
    printer_add(printer, "%10" PRIu64 " %9s %9s %9s  ", node->count,
                duration_text(node->total_ns).text, duration_text(node->self_ns).text,
                duration_text(node->max_ns).text);
    printer_add_indent(printer, depth);
    printer_add_name(printer, tree_site_of(profile, node));
    printer_add_source(printer, tree_site_of(profile, node));
    printer_add_open(printer, tree_node_of(node)->open_count, tree_node_of(node)->open_ns);
    printer_add(printer, "\n");
}

static COLD TimelineStatus print_whole_tree(TimelineProfile *profile, Printer *printer) {
    printer_add(printer, "     count     total      self   longest  span\n");
    size_t depth = 0;
    for (const TimelineProfileNode *node = timeline_profile_root(profile)->first_child;
         node && !printer->failed; node = tree_next(node, &depth))
        print_tree_row(printer, profile, node, depth);
    if (!printer_flush(printer))
        return timeline_fail(TIMELINE_ERROR_IO, "the callback refused the profile's text");
    return TIMELINE_OK;
}

COLD TimelineStatus timeline_profile_print(TimelineProfile *profile, const char *name,
                                           TimelineWriteFn write, void *context) {
    if (!profile || !write)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the profile or the callback is NULL");
    Printer printer = {.write = write, .context = context};
    if (!name)
        return print_whole_tree(profile, &printer);
    TimelineStatus status = TIMELINE_ERROR_MEMORY;
    TimelineProfile *part = tree_create();
    if (part && tree_merge(part, profile, name))
        status = part->nodes.count > 1
                     ? print_whole_tree(part, &printer)
                     : timeline_fail(TIMELINE_ERROR_ARGUMENT, "no span is called \"%.200s\"", name);
    timeline_profile_free(part);
    return status;
}
