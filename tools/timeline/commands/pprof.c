/* Each site is a function and a location, with its number as the id of both. Each node that has
 * time or bytes of its own is a sample. The fields are those of pprof's profile.proto. */
#include "tools/timeline/commands/pprof.h"

#include "runtime/formats/json/compressor.h"
#include "runtime/formats/perfetto/protobuf.h"
#include "tools/timeline/commands/inquiry.h"
#include "tools/timeline/commands/report.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/tool.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUE = 2,
    ENTRY_ID = 1, /* of a mapping, a location or a function */
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
    FUNCTION_FIRST_LINE = 5,

    ONLY_MAPPING = 1,
    MESSAGE_BYTES = 256,   /* beside any text or stack */
    MAX_PPROF_DEPTH = 1000 /* each sample repeats its stack, so only the innermost frames stay */
};

typedef struct Pprof {
    FILE *to;
    TextNumbering strings;
    OutputBuffer plain, compressed;
    Compressor *compressor;
} Pprof;

/* With nothing to write, it ends the file. */
static void flush_pprof(Pprof *pprof) {
    need(compressor_add(pprof->compressor, &pprof->plain, &pprof->compressed));
    if (pprof->compressed.count != 0)
        write_to_file(pprof->compressed.items, pprof->compressed.count, pprof->to);
    pprof->plain.count = pprof->compressed.count = 0;
}

static char *reserve(Pprof *pprof, size_t bytes) {
    if (pprof->plain.count >= CANVAS_PIECE_BYTES)
        flush_pprof(pprof);
    need(ARRAY_RESERVE(pprof->plain, MESSAGE_BYTES + bytes));
    return pprof->plain.items + pprof->plain.count;
}

static void commit(Pprof *pprof, const char *end) {
    pprof->plain.count = (size_t)(end - pprof->plain.items);
}

/* Its index in the table of strings. */
static uint32_t put_string(Pprof *pprof, TimelineText text) {
    size_t count = pprof->strings.texts.count;
    uint32_t index = need_number(text_numbering_add(&pprof->strings, text.bytes, text.length));
    if (index == count)
        commit(pprof, wire_text(reserve(pprof, (size_t)text.length * PRINT_BYTES_PER_BYTE),
                                PROFILE_STRING, text));
    return index;
}

static void put_sample_type(Pprof *pprof, const char *name, const char *unit) {
    uint32_t name_index = put_string(pprof, text_of(name));
    uint32_t unit_index = put_string(pprof, text_of(unit));
    char *body = wire_open(reserve(pprof, 0), PROFILE_SAMPLE_TYPE);
    char *at = wire_number(wire_number(body, TYPE_NAME, name_index), TYPE_UNIT, unit_index);
    commit(pprof, wire_close(body, at));
}

/* The mapping says that the functions are named, or pprof would look for a binary. */
static void put_header(Pprof *pprof, const Inquiry *inquiry) {
    static const char *const types[] = {[QUANTITY_TIME] = "time",
                                        [QUANTITY_SAMPLES] = "cpu",
                                        [QUANTITY_ALLOCATED] = "alloc_space",
                                        [QUANTITY_LIVE] = "inuse_space"};
    Quantity of = inquiry->query.of;
    put_string(pprof, text_of(""));
    put_sample_type(pprof, of == QUANTITY_TIME ? "calls" : "samples", "count");
    put_sample_type(pprof, types[of], quantity_is_bytes(of) ? "bytes" : "nanoseconds");
    char *body = wire_open(reserve(pprof, 0), PROFILE_MAPPING);
    char *at = wire_number(wire_number(body, ENTRY_ID, ONLY_MAPPING), MAPPING_HAS_FUNCTIONS, true);
    at = wire_close(body, at);
    Interval time = inquiry->model->extent;
    Basis *basis = &inquiry->answer->basis;
    if (of != QUANTITY_TIME) {
        const StreamBasis *stream = basis_of_stream(basis, basis->sampled_stream);
        need(stream != NULL);
        time = stream->bounds;
    }
    const TimelineTrace *trace = inquiry->trace;
    uint32_t isolate = trace->isolates.count != 0 ? trace->isolates.items[0].id : 0;
    at = wire_number(at, PROFILE_TIME, (uint64_t)trace_wall_time(trace, isolate, time.from));
    commit(pprof, wire_number(at, PROFILE_DURATION, interval_length(time)));
}

static bool append_to_buffer(const char *bytes, size_t length, void *context) {
    OutputBuffer *buffer = context;
    need(ARRAY_RESERVE(*buffer, length));
    memcpy(buffer->items + buffer->count, bytes, length);
    buffer->count += length;
    return true;
}

/* pprof adds up functions by name, so one that shares its name says where it is. */
static void put_site(Pprof *pprof, uint32_t id, Site function, uint32_t line, bool has_namesake) {
    OutputBuffer label = {0};
    Printer printer = {.write = append_to_buffer, .context = &label};
    printer_add_label(&printer, &function, has_namesake);
    printer_flush(&printer);
    uint32_t name = put_string(pprof, (TimelineText){label.items, (uint32_t)label.count, false});
    uint32_t file = put_string(pprof, function.file);
    heap_free(label.items);
    char *body = wire_open(reserve(pprof, 0), PROFILE_FUNCTION);
    char *at = wire_number(wire_number(body, ENTRY_ID, id), FUNCTION_NAME, name);
    at = wire_number(wire_number(at, FUNCTION_FILE, file), FUNCTION_FIRST_LINE, function.line);
    body = wire_open(wire_close(body, at), PROFILE_LOCATION);
    at = wire_number(wire_number(body, ENTRY_ID, id), LOCATION_MAPPING, ONLY_MAPPING);
    char *place = wire_open(at, LOCATION_LINE);
    at = wire_number(wire_number(place, LINE_FUNCTION, id), LINE_NUMBER, line);
    commit(pprof, wire_close(body, wire_close(place, at)));
}

static void put_sites(Pprof *pprof, const Answer *answer) {
    const Sites *sites = &answer->tree->sites;
    Sites functions = {0};
    for (size_t i = 0; i < sites->all.count; i++) {
        Site function = sites->all.items[i];
        if (i < answer->first_lines.count && answer->first_lines.items[i] != 0)
            function.line = answer->first_lines.items[i];
        else if (text_is(function.stream, SCRIPT_STREAM) || text_is(function.stream, NATIVE_STREAM))
            function.line = 0;
        PUSH(functions.all, function);
    }
    bool *has_namesake = find_namesakes(&functions);
    for (uint32_t i = 0; i < sites->all.count; i++)
        put_site(pprof, i + 1, functions.all.items[i], sites->all.items[i].line, has_namesake[i]);
    heap_free(has_namesake);
    sites_free(&functions);
}

static void put_node(Pprof *pprof, const TimelineProfileNode *node, Quantity of) {
    uint64_t count = node->count, amount = tree_node_of(node)->own_ns;
    for (const TimelineProfileNode *child = node->first_child; child && of != QUANTITY_TIME;
         child = child->next_sibling)
        count -= child->count;
    if (count == 0 && amount == 0)
        return;
    char *body = wire_open(reserve(pprof, MAX_PPROF_DEPTH * sizeof(uint64_t)), PROFILE_SAMPLE);
    char *stack = wire_open(body, SAMPLE_LOCATIONS), *at = stack;
    for (size_t depth = 0; node->parent && depth < MAX_PPROF_DEPTH; node = node->parent, depth++)
        at = wire_varint(at, tree_node_of(node)->site + 1);
    at = wire_number(wire_number(wire_close(stack, at), SAMPLE_VALUE, count), SAMPLE_VALUE, amount);
    commit(pprof, wire_close(body, at));
}

static void print_pprof(FILE *to, const void *context) {
    const Inquiry *inquiry = context;
    Pprof pprof = {.to = to, .compressor = compressor_open()};
    need(pprof.compressor);
    put_header(&pprof, inquiry);
    put_sites(&pprof, inquiry->answer);
    size_t depth = 0;
    for (const TimelineProfileNode *node =
             timeline_profile_root(inquiry->answer->tree)->first_child;
         node; node = tree_next(node, &depth))
        put_node(&pprof, node, inquiry->query.of);
    if (pprof.plain.count != 0)
        flush_pprof(&pprof);
    flush_pprof(&pprof);
    compressor_close(pprof.compressor);
    text_numbering_free(&pprof.strings);
    heap_free(pprof.plain.items);
    heap_free(pprof.compressed.items);
}

ExitStatus convert_to_pprof(const Arguments *arguments, const char *path) {
    Inquiry inquiry = {
        .needs_model = true,
        .query = {.range = ALL_TIME, .parts_lines = true, .wants_tree = true, .skips_totals = true},
        .prefers_samples = true};
    ExitStatus status = EXIT_TROUBLE;
    if (inquiry_read_quantity(&inquiry, arguments) &&
        inquiry_run(&inquiry, arguments->operands, arguments->operand_count)) {
        if (!inquiry.states_quantity && inquiry.query.of == QUANTITY_TIME)
            note("%s has no samples, so this is of the time in its spans", inquiry.name);
        note_losses_and_thresholds(&inquiry);
        status = output_print(path, print_pprof, &inquiry);
    }
    inquiry_free(&inquiry);
    return status;
}
