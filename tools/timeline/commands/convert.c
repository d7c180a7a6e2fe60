#include "runtime/formats/formats.h"
#include "tools/timeline/commands/pprof.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/otlp/conversion.h"
#include "tools/timeline/symbols.h"
#include "tools/timeline/tool.h"

#include <strings.h>
#include <unistd.h>

static bool read_format(const Arguments *arguments, TimelineFormat *format) {
    const char *value = option_value(arguments, "format");
    for (TimelineFormat each = TIMELINE_FORMAT_JSON; value && format_extension(each); each++) {
        if (strcmp(value, format_extension(each) + 1) == 0)
            *format = each;
    }
    if (!value || *format != TIMELINE_FORMAT_AUTO)
        return true;
    fail("--format takes json, json.gz, pftrace, timeline, pprof or otlp, not \"%s\"", value);
    return false;
}

static bool names_format(const Arguments *arguments, const char *path, const char *name) {
    const char *format = option_value(arguments, "format"), *extension = strrchr(path, '.');
    return format ? strcmp(format, name) == 0 : extension && strcasecmp(extension + 1, name) == 0;
}

static ExitStatus run_convert(const Arguments *arguments) {
    const char *path = option_value(arguments, "output");
    if (!path)
        return fail("name the result with -o FILE, or use -o - for standard output");
    TimelineWriteOptions options = {.pretty = option_value(arguments, "pretty") != NULL,
                                    .sources = option_value(arguments, "sources") != NULL};
    bool is_pprof = names_format(arguments, path, "pprof");
    bool is_otlp = names_format(arguments, path, "otlp"), is_trace = !is_pprof && !is_otlp;
    if (!is_pprof && option_value(arguments, "of"))
        return fail("--of is for .pprof; the other formats hold everything");
    if (!is_otlp && option_value(arguments, "only"))
        return fail("--only is for .otlp");
    if ((is_trace && !read_format(arguments, &options.format)) ||
        !output_spares_inputs(path, arguments))
        return EXIT_TROUBLE;
    if (is_trace && options.format == TIMELINE_FORMAT_AUTO && strcmp(path, "-") != 0 &&
        timeline_format_of(path) == TIMELINE_FORMAT_AUTO)
        return fail("%s; convert also writes .pprof and .otlp", timeline_last_error());
    if (strcmp(path, "-") == 0 && (!is_trace || options.format > TIMELINE_FORMAT_JSON) &&
        isatty(STDOUT_FILENO))
        return fail("that format is binary, and standard output is a terminal; use -o FILE");
    if (is_pprof)
        return convert_to_pprof(arguments, path);
    if (is_otlp)
        return convert_to_otlp(arguments, path);
    TimelineTrace *trace = load_traces(arguments->operands, arguments->operand_count, NULL);
    if (!trace)
        return EXIT_TROUBLE;
    if ((options.format ? options.format : format_by_extension(path, &(size_t){0})) ==
        TIMELINE_FORMAT_PERFETTO)
        name_native_frames(trace);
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
        "Whatever cannot be kept is counted and said.\n"
        "A .pprof file is a profile: of the samples, or else of the time in spans.\n"
        "An .otlp file has the operations as OpenTelemetry spans, for `timeline send`.\n",
    .examples = "timeline convert crashes/vm-4182.crash -o last-moments.json\n"
                "timeline convert client.timeline server.timeline -o both.pftrace\n"
                "timeline convert run.timeline --of live -o heap.pprof\n"
                "timeline convert run.timeline -o - | jq '.metadata'\n",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = {{"output", 'o', "OUT", "the file to write; - is standard output"},
                {"format", 0, "FORMAT",
                 "json, json.gz, pftrace, timeline, pprof or otlp,\nwhatever the extension"},
                {"of", 0, "WHAT", "for .pprof: time, samples, allocated or live"},
                {"only", 0, "WHICH", "for .otlp: traced or slow, as for send"},
                {"pretty", 0, NULL, "indent JSON"},
                {"sources", 0, NULL, "give each event its file, line and function as\narguments"}},
    .run = run_convert,
};
