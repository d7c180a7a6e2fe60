#include "tools/timeline/otlp/conversion.h"

#include "runtime/platform/identity.h"
#include "runtime/platform/os.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool read_choice(const Arguments *arguments, TreeChoice *choice) {
    const char *value = option_value(arguments, "only");
    *choice = !value ? TREES_ALL : strcmp(value, "slow") == 0 ? TREES_SLOW : TREES_TRACED;
    if (*choice != TREES_TRACED || strcmp(value, "traced") == 0)
        return true;
    fail("--only takes traced or slow, not \"%s\"", value);
    return false;
}

bool conversion_open(Conversion *conversion, const Arguments *arguments, const char *const *paths,
                     size_t count) {
    *conversion = (Conversion){.options.resource = &conversion->resource.attributes};
    if (!read_choice(arguments, &conversion->options.choice) ||
        !resource_from_environment(&conversion->resource))
        return false;
    struct stat file;
    conversion->options.undated_end_ns = stat(paths[0], &file) == 0
                                             ? (int64_t)file.st_mtime * 1000000000
                                             : os_wall_offset_ns() + (int64_t)os_monotonic_ns();
    conversion->trace = load_traces(paths, count, NULL);
    return conversion->trace != NULL;
}

void conversion_close(Conversion *conversion) {
    timeline_trace_free(conversion->trace);
    decoded_pairs_free(&conversion->resource);
}

bool conversion_write(const Conversion *conversion, OtlpRequests *requests) {
    OtlpCounts counts;
    TreeChoice choice = conversion->options.choice;
    if (!otlp_write(conversion->trace, &conversion->options, requests, &counts))
        return false;
    if (counts.spans == 0)
        note("there is no operation%s", choice == TREES_SLOW     ? " that fired a trigger"
                                        : choice == TREES_TRACED ? " with a traceparent"
                                                                 : "");
    if (counts.undated_spans != 0)
        note("%" PRIu64 " span%s had no date, so the trace ends when its file was written",
             counts.undated_spans, plural(counts.undated_spans));
    if (counts.bad_traceparents != 0)
        note("ignored %" PRIu64 " traceparent%s not of the form 00-TRACE-SPAN-FLAGS",
             counts.bad_traceparents, plural(counts.bad_traceparents));
    if (counts.lone_points != 0 && choice == TREES_ALL)
        note("left out %" PRIu64 " event%s: counters, allocations, or instants outside any span",
             counts.lone_points, plural(counts.lone_points));
    if (counts.dropped != 0)
        note("left out %" PRIu64 " of the instants and arguments of spans that were full",
             counts.dropped);
    return true;
}

typedef struct RequestFile {
    OtlpRequests requests;
    FILE *to;
} RequestFile;

/* The file's errors are checked when it is finished. */
static bool write_request(OtlpRequests *self, const OutputBuffer *request, uint64_t spans) {
    (void)spans;
    write_to_file(request->items, request->count, ((RequestFile *)self)->to);
    return true;
}

/* Ending the program leaves no file. */
static void print_requests(FILE *to, const void *conversion) {
    RequestFile file = {{.take = write_request}, to};
    if (!conversion_write(conversion, &file.requests) || !otlp_requests_flush(&file.requests))
        _Exit((int)fail_with_last_error());
    otlp_requests_free(&file.requests);
}

ExitStatus convert_to_otlp(const Arguments *arguments, const char *path) {
    Conversion conversion;
    ExitStatus status =
        conversion_open(&conversion, arguments, arguments->operands, arguments->operand_count)
            ? output_print(path, print_requests, &conversion)
            : EXIT_TROUBLE;
    conversion_close(&conversion);
    return status;
}
