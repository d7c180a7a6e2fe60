/* `timeline ps`. It asks no service, so no process can make it wait. */
#include "runtime/formats/native/process_reader.h"
#include "runtime/platform/identity.h"
#include "runtime/platform/os.h"
#include "tools/timeline/json_output.h"
#include "tools/timeline/remote/http.h"
#include "tools/timeline/remote/remote.h"
#include "tools/timeline/remote/target.h"
#include "tools/timeline/remote/vm.h"
#include "tools/timeline/tool.h"

#include <pwd.h>

enum {
    NAMES_SHOWN = 3,
    COLUMNS = 10
};

/* ---- What is known of one process ---- */

static json_t *json_of_string(const char *text) {
    json_t *string = json_of_text(text_of(text));
    need(string != NULL);
    return string;
}

static void add_streams_that_are_on(json_t *streams, const TimelineTrace *trace) {
    uint64_t on = 0;
    for (size_t i = 0; i < trace->periods.count; i++) {
        const StreamPeriod *period = &trace->periods.items[i];
        if (period->state == STREAM_ON && period->time.to == trace->moment)
            on |= (uint64_t)1 << period->stream;
    }
    for (size_t i = 0; i < trace->stream_count; i++) {
        const Label *label = on >> i & 1 ? trace_find_label(trace, trace->streams[i]) : NULL;
        json_t *name = label ? json_of_string(label->text) : NULL;
        for (size_t known = 0; name && known < json_array_size(streams); known++) {
            if (json_equal(name, json_array_get(streams, known)))
                label = NULL; /* another copy of the library has it too */
        }
        need(!label || json_array_append(streams, name) == 0);
        json_decref(name);
    }
}

/* These members need leave to read the process's memory. Without it they are null. */
static void add_tables(json_t *row, const OtherProcess *process) {
    json_t *isolates = json_array(), *streams = json_array(), *tags = NULL, *trouble = NULL;
    json_t *metrics = NULL;
    for (size_t i = 0; i < process->recorder_count && !trouble; i++) {
        TimelineTrace *trace = process_read(process, i, PROCESS_TABLES);
        if (!trace) {
            trouble = json_of_string(timeline_last_error());
            break;
        }
        for (size_t at = 0; at < trace->isolates.count; at++)
            need(json_array_append_new(isolates, json_of_string(trace->isolates.items[at].name)) ==
                 0);
        add_streams_that_are_on(streams, trace);
        if (!tags && trace->origins.count != 0)
            tags = json_of_string(trace->origins.items[0].tags);
        if (!metrics && trace->metrics_folder[0])
            metrics = json_of_string(trace->metrics_folder);
        timeline_trace_free(trace);
    }
    json_t *tables = json_pack("{sO?sO?so?so?so?}", "isolates", trouble ? NULL : isolates,
                               "streams", trouble ? NULL : streams, "tags", tags, "metrics",
                               metrics, "unreadable", trouble);
    need(json_object_update_new(row, tables) == 0);
    json_decref(isolates);
    json_decref(streams);
}

static json_t *describe(const OtherProcess *process) {
    char command[sizeof((Origin){0}).command], uri[URI_LIMIT], number[12];
    other_process_command(process, command, sizeof command);
    bool has_service = other_process_service(process, uri, sizeof uri);
    if (has_service)
        *uri_path(uri) = '\0';
    const char *address = has_service ? strrchr(uri, '/') : NULL;
    const struct passwd *user = getpwuid(process->user);
    (void)snprintf(number, sizeof number, "%u", process->user);
    json_t *row = json_pack(
        "{sIsIsosIsbso?soso}", "pid", (json_int_t)process->pid, "parent",
        (json_int_t)process->parent, "user", json_of_string(user ? user->pw_name : number),
        "start_ns", (json_int_t)process->start_ns, "stopped", process->is_stopped, "service",
        address ? json_of_string(address + 1) : NULL, "command", json_of_string(command), "copies",
        json_integer((json_int_t)process->recorder_count));
    need(row != NULL);
    add_tables(row, process);
    return row;
}

/* ---- The table ---- */

static json_int_t number_at(const json_t *row, const char *key) {
    return json_integer_value(json_object_get(row, key));
}

static void print_text(FILE *to, const char *text) {
    print_harmless(to, *text ? text : "-", *text ? strlen(text) : 1);
}

static void print_names(FILE *to, const json_t *names, size_t most) {
    size_t count = json_array_size(names);
    if (count == 0)
        print_to(to, json_is_array(names) ? "-" : "?");
    for (size_t i = 0; i < LESSER(count, most); i++) {
        print_to(to, "%s", i != 0 ? "," : "");
        print_text(to, json_string_value(json_array_get(names, i)));
    }
    if (count > most)
        print_to(to, ",+%zu", count - most);
}

static void print_age(FILE *to, int64_t start_ns) {
    static const struct {
        long long seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    long long seconds = (os_wall_offset_ns() + (int64_t)os_monotonic_ns() - start_ns) / 1000000000;
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && seconds < 2 * units[unit].seconds)
        unit++;
    print_to(to, "%lld%c", GREATER(seconds, 0) / units[unit].seconds, units[unit].letter);
}

/* Tabs part the cells, as no harmless text has one. */
static void print_cells(FILE *to, const json_t *row) {
    print_to(to, "%lld\t%lld\t", number_at(row, "pid"), number_at(row, "parent"));
    print_text(to, text_at(row, "user"));
    print_to(to, "\t");
    print_age(to, number_at(row, "start_ns"));
    print_to(to, "\t%s\t", json_is_true(json_object_get(row, "stopped")) ? "stopped" : "running");
    print_text(to, text_at(row, "service"));
    print_to(to, "\t");
    print_text(to, *text_at(row, "unreadable") ? "?" : text_at(row, "metrics"));
    print_to(to, "\t");
    print_names(to, json_object_get(row, "isolates"), NAMES_SHOWN);
    print_to(to, "\t");
    print_names(to, json_object_get(row, "streams"), 2 * NAMES_SHOWN);
    print_to(to, "\t");
    print_text(to, text_at(row, "command"));
    if (*text_at(row, "tags")) {
        print_to(to, "  [");
        print_text(to, text_at(row, "tags"));
        print_to(to, "]");
    }
    print_to(to, "\n");
}

static int count_characters(const char *text, size_t length) {
    int count = 0;
    for (size_t i = 0; i < length; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

/* It goes through the cells twice: to measure them, and to print them. */
static void print_in_columns(const char *cells) {
    int widths[COLUMNS] = {0};
    for (int pass = 0; pass < 2; pass++) {
        size_t column = 0;
        for (const char *cell = cells; *cell; column = (column + 1) % COLUMNS) {
            size_t length = strcspn(cell, "\t\n");
            int width = count_characters(cell, length);
            widths[column] = GREATER(widths[column], width);
            if (pass == 1 && column + 1 == COLUMNS)
                printf("%.*s\n", (int)length, cell);
            else if (pass == 1)
                printf("%.*s%*s", (int)length, cell, widths[column] - width + 2, "");
            cell += length + 1;
        }
    }
}

static void print_table(const json_t *rows) {
    char *cells = NULL;
    size_t length = 0;
    FILE *to = open_memstream(&cells, &length);
    need(to != NULL);
    print_to(to, "PID\tPARENT\tUSER\tAGE\tSTATE\tSERVICE\tMETRICS\tISOLATES\tSTREAMS\tCOMMAND\n");
    const char *trouble = "";
    for (size_t i = 0; i < json_array_size(rows); i++) {
        print_cells(to, json_array_get(rows, i));
        trouble = *trouble ? trouble : text_at(json_array_get(rows, i), "unreadable");
    }
    need(fclose(to) == 0);
    print_in_columns(cells);
    free(cells);
    (void)fflush(stdout);
    if (*trouble)
        note("%s", trouble);
}

static ExitStatus run_ps(const Arguments *arguments) {
    ProcessIds ids = {0};
    ExitStatus status = other_processes_list(&ids) ? EXIT_OK : fail_with_last_error();
    json_t *rows = json_array();
    for (size_t i = 0; i < ids.count; i++) {
        OtherProcess process;
        if (other_process_find(&process, ids.items[i]) == TIMELINE_OK &&
            process.recorder_count != 0)
            need(json_array_append_new(rows, describe(&process)) == 0);
    }
    heap_free(ids.items);
    if (status == EXIT_OK && option_value(arguments, "json")) {
        JsonOutput output = {0};
        json_output_list(&output, "processes");
        for (size_t i = 0; i < json_array_size(rows); i++)
            json_output_item(&output, json_incref(json_array_get(rows, i)));
        json_output_end(&output);
    } else if (json_array_size(rows) != 0) {
        print_table(rows);
    } else if (status == EXIT_OK) {
        note("no process of yours records a timeline");
    }
    json_decref(rows);
    return status;
}

const Command ps_command = {
    .name = "ps",
    .summary = "list your processes that record",
    .operands = "",
    .description =
        "Lists your processes that have made an isolate; for root, everybody's. Each PID\n"
        "can be given to dump, or in place of a file. With a service, it can also be\n"
        "given to streams and record. \"?\" marks what the system does not let you read.\n",
    .examples = "timeline ps --json | jq '.processes[] | select(.service) | .pid'\n",
    .options = {{"json", 0, NULL, "print JSON"}},
    .run = run_ps,
};
