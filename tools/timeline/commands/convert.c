#include "runtime/formats/formats.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/tool.h"

#include <unistd.h>

static bool read_format(const Arguments *arguments, TimelineFormat *format) {
    const char *value = option_value(arguments, "format");
    for (TimelineFormat each = TIMELINE_FORMAT_JSON; value && format_extension(each); each++) {
        if (strcmp(value, format_extension(each) + 1) == 0)
            *format = each;
    }
    if (!value || *format != TIMELINE_FORMAT_AUTO)
        return true;
    fail("--format takes json, json.gz, pftrace or timeline, not \"%s\"", value);
    return false;
}

static ExitStatus run_convert(const Arguments *arguments) {
    const char *path = option_value(arguments, "output");
    if (!path)
        return fail("name the result with -o FILE, or use -o - for standard output");
    TimelineWriteOptions options = {.pretty = option_value(arguments, "pretty") != NULL,
                                    .sources = option_value(arguments, "sources") != NULL};
    if (!read_format(arguments, &options.format) || !output_spares_inputs(path, arguments))
        return EXIT_TROUBLE;
    if (options.format == TIMELINE_FORMAT_AUTO && strcmp(path, "-") != 0 &&
        timeline_format_of(path) == TIMELINE_FORMAT_AUTO)
        return fail_with_last_error();
    if (strcmp(path, "-") == 0 && options.format > TIMELINE_FORMAT_JSON && isatty(STDOUT_FILENO))
        return fail("that format is binary, and standard output is a terminal; use -o FILE");
    TimelineTrace *trace = load_traces(arguments->operands, arguments->operand_count, NULL);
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
        ".pftrace or .timeline. Several files, or a folder, are merged on one time axis:\n"
        "files of one process join with no event twice, and other processes stay apart.\n"
        "Whatever cannot be kept is counted and said.\n",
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
