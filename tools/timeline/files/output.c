#include "tools/timeline/files/output.h"

#include "runtime/base/error.h"
#include "runtime/platform/file.h"
#include "tools/timeline/tool.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool find_regular_file(const char *path, int standard_fd, struct stat *file) {
    int result = strcmp(path, "-") == 0 ? fstat(standard_fd, file) : stat(path, file);
    return result == 0 && S_ISREG(file->st_mode);
}

bool output_spares_inputs(const char *path, const Arguments *arguments) {
    struct stat output;
    struct stat input;
    if (!find_regular_file(path, STDOUT_FILENO, &output))
        return true;
    Paths files = {0};
    for (size_t i = 0; i < arguments->operand_count; i++)
        (void)input_list_files(arguments->operands[i], &files); /* reading reports a failure */
    bool is_input = false;
    for (size_t i = 0; i < files.count; i++)
        is_input |= find_regular_file(files.items[i], STDIN_FILENO, &input) &&
                    input.st_dev == output.st_dev && input.st_ino == output.st_ino;
    paths_free(&files);
    if (is_input)
        fail("%s is also an input, and will not be overwritten",
             strcmp(path, "-") == 0 ? "standard output" : path);
    return !is_input;
}

static TimelineStatus print_to_pending(PendingFile *file, const char *path, PrintFn print,
                                       const void *context) {
    FILE *to = fdopen(dup(file->fd), "w");
    if (!to)
        return error_from_os(errno, "write", path);
    print(to, context);
    bool failed = ferror(to) != 0;
    if (fclose(to) != 0 || failed)
        return error_from_os(errno, "write", path);
    return pending_file_replace(file);
}

ExitStatus output_print(const char *path, PrintFn print, const void *context) {
    if (strcmp(path, "-") == 0) {
        print(stdout, context);
        return EXIT_OK;
    }
    PendingFile file;
    bool written = pending_file_open(&file, path) == TIMELINE_OK &&
                   print_to_pending(&file, path, print, context) == TIMELINE_OK;
    ExitStatus status = written ? EXIT_OK : fail_with_last_error();
    pending_file_close(&file);
    return status;
}

/* Through stdio, so that a closed pipe ends the program as it does any other. */
static TimelineStatus export_to_standard_output(const TimelineTrace *trace,
                                                const TimelineWriteOptions *options) {
    TimelineExport *exporter = timeline_export_open(&trace, 1, options);
    TimelineStatus status = exporter ? TIMELINE_OK : TIMELINE_ERROR_MEMORY;
    const char *bytes;
    for (size_t length = 1; status == TIMELINE_OK && length != 0;) {
        status = timeline_export_next(exporter, &bytes, &length);
        if (status == TIMELINE_OK && length != 0 && !write_to_file(bytes, length, stdout))
            status = error_from_os(errno, "write", "standard output");
    }
    if (exporter)
        timeline_export_close(exporter);
    return status;
}

ExitStatus output_trace(const TimelineTrace *trace, const char *path,
                        const TimelineWriteOptions *options) {
    bool is_standard = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    TimelineStatus status = is_standard ? export_to_standard_output(trace, options)
                                        : timeline_trace_write(trace, path, options);
    return status == TIMELINE_OK ? EXIT_OK : fail_with_last_error();
}

ExitStatus save_trace(const TimelineTrace *trace, const char *path) {
    return output_trace(trace, path, &(TimelineWriteOptions){0});
}
