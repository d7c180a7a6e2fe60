#include "tools/timeline/files/input.h"

#include "runtime/base/error.h"
#include "runtime/formats/native/reader.h"
#include "tools/timeline/files/pages.h"
#include "tools/timeline/import/import.h"
#include "tools/timeline/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    READ_BYTES = 1 << 17,
    HEAD_BYTES = 256
};

/* zlib passes through a file that is not compressed. */
typedef struct FileSource {
    ByteSource source;
    gzFile file;
    const char *name;
    uint64_t size; /* 0 if unknown */
    bool was_cut;
    char head[HEAD_BYTES]; /* read ahead, to tell the format */
    size_t head_length;
    bool head_is_taken;
} FileSource;

static bool read_through_zlib(FileSource *from, char *bytes, size_t room, size_t *length) {
    int got = gzread(from->file, bytes, (unsigned)LESSER(room, (size_t)INT32_MAX));
    int code;
    const char *message = gzerror(from->file, &code);
    from->was_cut |= code == Z_BUF_ERROR;
    *length = (size_t)GREATER(got, 0);
    progress_show("Reading", (uint64_t)GREATER(gzoffset(from->file), 0), from->size);
    if (code == Z_OK || code == Z_BUF_ERROR)
        return true;
    const char *reason = strstr(message, ": "); /* after zlib's name for the descriptor */
    timeline_fail(TIMELINE_ERROR_IO, "cannot read %s: %s%s", from->name,
                  code == Z_DATA_ERROR ? "its gzip data is damaged: " : "",
                  reason ? reason + 2 : message);
    return false;
}

static bool read_source(ByteSource *self, char *bytes, size_t room, size_t *length) {
    FileSource *from = (FileSource *)self;
    if (from->head_is_taken)
        return read_through_zlib(from, bytes, room, length);
    from->head_is_taken = true;
    *length = from->head_length;
    memcpy(bytes, from->head, *length);
    return true;
}

static TimelineTrace *read_native_stream(FileSource *from) {
    Pages pages = {0};
    for (size_t length = 1; length != 0; pages.used += length) {
        if (!read_source(&from->source, pages_reserve(&pages, READ_BYTES), READ_BYTES, &length)) {
            pages_free(&pages);
            return NULL;
        }
    }
    return native_read(pages_memory(&pages), pages.used, from->name);
}

/* Why a file that starts so cannot be JSON, or NULL. */
static const char *describe_foreign_format(const char *head, size_t length) {
    if (length == 0)
        return "is empty";
    if (length >= 2 && (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0))
        return "is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`";
    bool is_binary = false;
    for (size_t i = 0; i < length; i++)
        is_binary |=
            (unsigned char)head[i] < ' ' && (head[i] == '\0' || !strchr("\t\n\r", head[i]));
    if (!is_binary || head[0] == '[' || head[0] == '{')
        return NULL;
    if (head[0] == '\n') /* the tag of Trace.packet */
        return "is in Perfetto's protobuf format, which timeline writes but does not read; use the "
               ".timeline or .json form of the trace, or open this one in Perfetto";
    return "is not a trace: expected a .timeline file, a crash file or Chrome JSON, gzipped or not";
}

static void read_by_format(Input *input, FileSource *from, const char *path, InputDetail detail) {
    if (!read_through_zlib(from, from->head, sizeof from->head, &from->head_length))
        return;
    if (from->head_length != 0 &&
        native_recognises(from->head, LESSER(from->head_length, NATIVE_MAGIC_BYTES))) {
        bool can_be_mapped = from->size != 0 && gzdirect(from->file) && strcmp(path, "-") != 0;
        input->trace = can_be_mapped ? timeline_trace_read(path) : read_native_stream(from);
        return;
    }
    const char *problem = describe_foreign_format(from->head, from->head_length);
    if (problem) {
        timeline_fail(TIMELINE_ERROR_FORMAT, "%s %s", input->name,
                      from->was_cut ? "was cut short inside its gzip header" : problem);
        return;
    }
    Import import = {.name = input->name, .keeps_arguments = detail == INPUT_WHOLE};
    input->trace = import_json(&import, &from->source);
    input->unreadable_events = import.unreadable_events;
    input->epoch_ns = import.epoch_ns;
}

bool input_load(Input *input, const char *path, InputDetail detail) {
    bool is_standard = strcmp(path, "-") == 0;
    *input = (Input){.name = is_standard ? "standard input" : path};
    int fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0) {
        error_from_os(errno, "open", input->name);
        fail_with_last_error();
        return false;
    }
    FileSource from = {.source = {read_source},
                       .file = gzdopen(fd, "rb"),
                       .name = input->name,
                       .size = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0};
    need(from.file && gzbuffer(from.file, READ_BYTES / 2) == 0);
    read_by_format(input, &from, path, detail);
    gzclose(from.file);
    progress_end();
    if (!input->trace) {
        fail_with_last_error();
        return false;
    }
    input->trace->was_cut |= from.was_cut;
    if (input->trace->was_cut)
        note("%s was cut short; its whole events were read", input->name);
    return true;
}

TimelineTrace *load_trace(const char *path) {
    Input input;
    return input_load(&input, path, INPUT_WHOLE) ? input.trace : NULL;
}

bool inputs_are_distinct(const Arguments *arguments) {
    size_t standard = 0;
    for (size_t i = 0; i < arguments->operand_count; i++)
        standard += strcmp(arguments->operands[i], "-") == 0;
    if (standard > 1)
        fail("only one file can be standard input");
    return standard <= 1;
}
