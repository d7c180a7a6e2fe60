#include "tools/timeline/files/merge.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/tool.h"

#include <unistd.h>

static bool read_format(const Arguments *arguments, TimelineFormat *format) {
    static const char *const names[] = {[TIMELINE_FORMAT_JSON] = "json",
                                        [TIMELINE_FORMAT_JSON_GZIP] = "json.gz",
                                        [TIMELINE_FORMAT_PERFETTO] = "pftrace",
                                        [TIMELINE_FORMAT_NATIVE] = "timeline"};
    const char *value = option_value(arguments, "format");
    for (size_t i = TIMELINE_FORMAT_JSON; value && i < COUNT_OF(names); i++) {
        if (strcmp(value, names[i]) == 0)
            *format = (TimelineFormat)i;
    }
    if (!value || *format != TIMELINE_FORMAT_AUTO)
        return true;
    fail("--format takes json, json.gz, pftrace or timeline, not \"%s\"", value);
    return false;
}

static TimelineTrace *load_as_one(const Arguments *arguments) {
    size_t count = arguments->operand_count;
    if (count == 1)
        return load_trace(arguments->operands[0]);
    Input *inputs = heap_allocate_zeroed(count, sizeof *inputs);
    need(inputs);
    size_t loaded = 0;
    while (loaded < count && input_load(&inputs[loaded], arguments->operands[loaded], INPUT_WHOLE))
        loaded++;
    TimelineTrace *merged = loaded == count ? merge_inputs(inputs, count) : NULL;
    for (size_t i = 0; i < loaded; i++)
        timeline_trace_free(inputs[i].trace);
    heap_free(inputs);
    return merged;
}

static ExitStatus run_convert(const Arguments *arguments) {
    const char *path = option_value(arguments, "output");
    if (!path)
        return fail("name the result with -o FILE, or use -o - for standard output");
    TimelineWriteOptions options = {.pretty = option_value(arguments, "pretty") != NULL,
                                    .sources = option_value(arguments, "sources") != NULL};
    if (!read_format(arguments, &options.format) || !inputs_are_distinct(arguments) ||
        !output_spares_inputs(path, arguments))
        return EXIT_TROUBLE;
    if (options.format == TIMELINE_FORMAT_AUTO && strcmp(path, "-") != 0 &&
        timeline_format_of(path) == TIMELINE_FORMAT_AUTO)
        return fail_with_last_error();
    if (strcmp(path, "-") == 0 && options.format > TIMELINE_FORMAT_JSON && isatty(STDOUT_FILENO))
        return fail("that format is binary, and standard output is a terminal; use -o FILE");
    TimelineTrace *trace = load_as_one(arguments);
    if (!trace)
        return EXIT_TROUBLE;
    ExitStatus status = output_trace(trace, path, &options);
    timeline_trace_free(trace);
    return status;
}

const Command convert_command = {
    .name = "convert",
    .summary = "change a trace's format, or merge several traces",
    .operands = "FILE... -o OUT",
    .description =
        "Writes a trace in the format that OUT's extension names: .json, .json.gz,\n"
        ".pftrace or .timeline. Several traces are merged on one time axis, with their\n"
        "isolates and threads kept apart. Whatever cannot be kept is counted and said.\n",
    .examples = "timeline convert crashes/vm-4182.crash -o last-moments.json\n"
                "timeline convert client.timeline server.timeline -o both.pftrace\n"
                "timeline convert run.timeline -o - | jq '.metadata'\n",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = {{"output", 'o', "OUT", "the file to write; - is standard output"},
                {"format", 0, "FORMAT",
                 "json, json.gz, pftrace or timeline, whatever the\nextension"},
                {"pretty", 0, NULL, "indent JSON"},
                {"sources", 0, NULL, "give each event its file, line and function as\narguments"}},
    .run = run_convert,
};
