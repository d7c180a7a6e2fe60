#include "tools/timeline/commands/table.h"

#include "runtime/query/print.h"
#include "tools/timeline/json_output.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    ROWS_ON_A_TERMINAL = 30
};

static const char *const measure_names[] = {"total",  "self", "count", "mean",
                                            "median", "p99",  "max"};

const char *row_kind_name(RowKind kind) {
    static const char *const names[] = {"span", "async", "frame", "summary"};
    return names[kind];
}

const char *measure_name(Measure measure) {
    return measure_names[measure];
}

bool option_measure(const Arguments *arguments, const char *name, Measure *measure) {
    const char *value = option_value(arguments, name);
    for (size_t i = 0; value && i < COUNT_OF(measure_names); i++) {
        if (strcmp(value, measure_names[i]) == 0) {
            *measure = (Measure)i;
            return true;
        }
    }
    if (value)
        fail("--%s takes " MEASURE_NAMES ", not \"%s\"", name, value);
    return !value;
}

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

void print_row_name(const Row *row, bool with_kind) {
    Printer printer = {.write = write_to_file, .context = stdout};
    printer_add_name(&printer, &row->site);
    printer_flush(&printer);
    printf("%s", style(STYLE_FAINT));
    printer_add_source(&printer, &row->site);
    printer_add_open(&printer, row->unfinished, row->open_ns);
    printer_flush(&printer);
    if (with_kind && row->kind != ROW_SPAN)
        printf(" (%s)", row_kind_name(row->kind));
    if (row->threshold_ns != 0)
        printf("  (none under %s)", duration_text(row->threshold_ns).text);
    printf("%s\n", style(STYLE_PLAIN));
}

json_t *json_of_sampled(Quantity quantity, uint64_t count, uint64_t total, uint64_t self) {
    bool is_bytes = quantity_is_bytes(quantity);
    return json_pack("{sI sI sI}", "count", json_count(count),
                     is_bytes ? "total_bytes" : "total_ns", json_count(total),
                     is_bytes ? "self_bytes" : "self_ns", json_count(self));
}

json_t *json_with_site(json_t *object, const Site *site) {
    json_t *named = json_pack("{so so so sI so}", "name", json_of_text(site->name), "stream",
                              json_of_text(site->stream), "file", json_of_text(site->file), "line",
                              json_count(site->line), "argument", json_of_text(site->argument));
    need(json_object_update_new(named, object) == 0);
    return named;
}

bool *find_namesakes(const Sites *sites) {
    bool *has_namesake = heap_allocate_zeroed(sites->all.count, sizeof *has_namesake);
    size_t *firsts = heap_allocate_zeroed(sites->all.count, sizeof *firsts); /* by name */
    need(has_namesake && firsts);
    Numbering names = {0};
    for (size_t i = 0; i < sites->all.count; i++) {
        const Site *site = &sites->all.items[i];
        uint32_t known = names.count;
        uint32_t name = need_number(numbering_add(&names, (uintptr_t)site->name.bytes, 0));
        if (name == known)
            firsts[name] = i;
        const Site *first = &sites->all.items[firsts[name]];
        if (first->file.bytes != site->file.bytes || first->line != site->line)
            has_namesake[i] = has_namesake[firsts[name]] = true;
    }
    heap_free(names.keys);
    heap_free(firsts);
    return has_namesake;
}

void printer_add_label(Printer *printer, const Site *site, bool with_place) {
    Site named = *site;
    if (named.name.length == 0)
        named.name = text_of("(unnamed)");
    printer_add_name(printer, &named);
    if (with_place && site->file.length != 0) {
        printer_add_harmless(printer, " (", 2);
        printer_add_place(printer, site);
        printer_add_harmless(printer, ")", 1);
    }
}
