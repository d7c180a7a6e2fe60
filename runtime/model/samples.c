#include "runtime/model/samples.h"

#include "runtime/base/pacer.h"
#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "runtime/model/events.h"
#include "runtime/trace/allocations.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct TableFilling {
    SampleTable *table;
    const TimelineTrace *trace;
    StackChoice choice;
    ARRAY_OF(uint32_t) native_calls; /* of the sample in hand, innermost first */
} TableFilling;

/* ---- Calls and paths. Each function returns an index, or NO_NUMBER if out of memory. ---- */

static uint32_t add_call(SampleTable *table, uint64_t place, uint32_t key, Call call) {
    uint32_t number = numbering_add(&table->call_numbers, place, key << 2 | call.kind);
    return number != table->calls.count || ARRAY_PUSH(table->calls, call) ? number : NO_NUMBER;
}

static uint32_t add_missing_call(SampleTable *table, bool is_whole_stack) {
    const char *name = is_whole_stack ? "(no stack)" : "(outer frames)";
    return add_call(table, is_whole_stack, 0, (Call){name, "", .kind = CALL_MISSING});
}

static uint32_t add_script_call(const TableFilling *filling, const StackFrame *frame) {
    TimelineSource source = timeline_trace_source(filling->trace, frame_label(frame));
    return add_call(filling->table, frame->place, frame_label(frame),
                    (Call){*source.name ? source.name : "(unnamed)", source.file, source.line,
                           (uint32_t)frame->place, .kind = CALL_SCRIPT});
}

/* The functions through which Lua calls C. Where they have no names, its library stands for them.
 */
static bool is_of_interpreter(const char *function) {
    static const char prefixes[][16] = {"luaD_", "luaV_execute", "precallC", "liblua", "lua5."};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        found |= text_starts_with(text_of(function), prefixes[i]);
    return found;
}

static uint32_t add_unnamed_call(const TableFilling *filling, const StackFrame *frame) {
    SampleTable *table = filling->table;
    uint32_t known =
        numbering_find(&table->call_numbers, frame->place, frame_label(frame) << 2 | CALL_NATIVE);
    if (known != NO_NUMBER)
        return known;
    const char *path = timeline_trace_source(filling->trace, frame_label(frame)).name;
    const char *slash = strrchr(path, '/');
    char name[300];
    (void)snprintf(name, sizeof name, "%.255s%s0x%" PRIx64, slash ? slash + 1 : path,
                   *path ? "+" : "", (uint64_t)frame->place);
    uint32_t text = text_numbering_add(&table->offsets, name, strlen(name));
    if (text == NO_NUMBER)
        return NO_NUMBER;
    return add_call(table, frame->place, frame_label(frame),
                    (Call){table->offsets.texts.items[text].bytes, path, 0, 0, CALL_NATIVE,
                           frame_label(frame), frame->place, is_of_interpreter(name)});
}

/* A named call is known by its symbol's index, under a key that no label has. */
static uint32_t add_named_call(const TableFilling *filling, size_t index) {
    const NativeSymbol *symbol = &filling->trace->symbols.items[index];
    return add_call(filling->table, index, SLOT_MAX_LABEL + 1,
                    (Call){symbol->function, symbol->file, symbol->first_line, symbol->line,
                           CALL_NATIVE, symbol->module, symbol->address,
                           is_of_interpreter(symbol->function)});
}

static uint32_t extend_path(SampleTable *table, uint32_t outer, uint32_t call) {
    if (outer == NO_NUMBER || call == NO_NUMBER)
        return NO_NUMBER;
    uint32_t number = numbering_add(&table->path_numbers, outer, call);
    if (number == NO_NUMBER ||
        (number + 1 == table->paths.count && !ARRAY_PUSH(table->paths, (Path){outer, call})))
        return NO_NUMBER;
    return number + 1;
}

/* ---- Joining stacks ---- */

static bool note_native_call(TableFilling *filling, uint32_t call) {
    return call != NO_NUMBER && ARRAY_PUSH(filling->native_calls, call);
}

/* One frame is several calls where functions were inlined. */
static bool list_native_calls(TableFilling *filling, Stack stack) {
    const TimelineTrace *trace = filling->trace;
    bool ok = true;
    for (size_t i = 0; ok && i < stack.count; i++) {
        size_t count, first = trace_find_symbols(trace, &stack.frames[i], &count);
        if (count == 0)
            ok = note_native_call(filling, add_unnamed_call(filling, &stack.frames[i]));
        for (size_t at = first; ok && at < first + count; at++)
            ok = note_native_call(filling, add_named_call(filling, at));
    }
    return ok && (!stack.cut || note_native_call(filling, add_missing_call(filling->table, false)));
}

/* How many of the listed calls lie inside a script's frame that is a native function. */
static size_t count_calls_inside(const TableFilling *filling, const Call *function) {
    size_t count = 0;
    for (; count < filling->native_calls.count; count++) {
        const Call *call = &filling->table->calls.items[filling->native_calls.items[count]];
        if (call->is_interpreter || strcmp(call->function, function->function) == 0)
            break;
    }
    return count;
}

static uint32_t join_stacks(TableFilling *filling, const Sample *sample) {
    SampleTable *table = filling->table;
    Stack script = filling->choice == STACKS_JOINED ? sample->script : (Stack){0};
    uint32_t path = script.cut ? extend_path(table, 0, add_missing_call(table, false)) : 0;
    for (size_t i = script.count; i-- != 0;)
        path = extend_path(table, path, add_script_call(filling, &script.frames[i]));
    if (path == NO_NUMBER)
        return NO_NUMBER;
    Call last = path != 0 ? table->calls.items[table->paths.items[path].call] : (Call){0};
    table->has_script_calls |= path != 0;
    if (last.first_line != 0 || last.line != 0)
        return path;
    filling->native_calls.count = 0;
    if (!list_native_calls(filling, sample->native))
        return NO_NUMBER;
    size_t count = path != 0 ? count_calls_inside(filling, &last) : filling->native_calls.count;
    while (count != 0)
        path = extend_path(table, path, filling->native_calls.items[--count]);
    return path != 0 ? path : extend_path(table, 0, add_missing_call(table, true));
}

static bool add_to_sample_table(const Sample *sample, void *context) {
    TableFilling *filling = context;
    uint32_t path = join_stacks(filling, sample);
    return path != NO_NUMBER &&
           ARRAY_PUSH(filling->table->samples,
                      (PathSample){slot_make_owner(sample->isolate, sample->thread),
                                   LESSER(sample->time, LATEST_TIME), sample->cpu_ns, path,
                                   (uint16_t)sample->stream, sample->script_is_spans});
}

/* ---- The table ---- */

static int compare_path_samples(const void *left, const void *right) {
    const PathSample *a = left, *b = right;
    ORDER_BY(a->owner, b->owner);
    return COMPARE(a->time, b->time);
}

bool sample_table_fill(SampleTable *table, const TimelineTrace *trace, Quantity quantity,
                       StackChoice choice) {
    TableFilling filling = {.table = table, .trace = trace, .choice = choice};
    bool ok = ARRAY_PUSH(table->paths, (Path){0});
    if (ok && quantity == QUANTITY_SAMPLES)
        ok = trace_each_sample(trace, add_to_sample_table, &filling);
    if (ok && quantity_is_bytes(quantity))
        ok = trace_each_allocation(trace, quantity == QUANTITY_LIVE,
                                   table->live_at != 0 ? table->live_at : NO_END,
                                   add_to_sample_table, &filling);
    heap_free(filling.native_calls.items);
    sort_items(table->samples.items, table->samples.count, sizeof(PathSample),
               compare_path_samples);
    return ok && pacer_step(0); /* a pacer may have ended the passes early */
}

void sample_table_free(SampleTable *table) {
    heap_free(table->samples.items);
    heap_free(table->paths.items);
    heap_free(table->calls.items);
    heap_free(table->path_numbers.keys);
    heap_free(table->call_numbers.keys);
    text_numbering_free(&table->offsets);
}

size_t sample_table_seek(const SampleTable *table, uint64_t owner, uint64_t time) {
    PathSample key = {.owner = owner, .time = time};
    return LOWER_BOUND(table->samples, &key, compare_path_samples);
}
