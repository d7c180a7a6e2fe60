#include "runtime/formats/cpuprofile/reader.h"

#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "runtime/formats/facts_reader.h"
#include "runtime/trace/stacks.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_PROFILE_MIB = 256,
    MAX_PROFILE_FRAMES = 100000000, /* in all its samples, each of which counts as two more */
    PROFILE_READ_BYTES = 1 << 17,
    PROFILE_OWNER_ID = 1 /* of its one isolate and thread */
};

typedef struct ProfileNode {
    TimelineLabel function; /* 0 for the root */
    uint32_t caller;        /* an index; NO_NUMBER if it has none */
    bool is_idle;
} ProfileNode;

typedef struct ProfileSample {
    uint64_t time;
    uint32_t order, node;
} ProfileSample;

typedef struct ProfileReader {
    Input *input;
    TraceBuilder builder;
    Numbering ids;
    ARRAY_OF(ProfileNode) nodes;
    ARRAY_OF(ProfileSample) samples;
} ProfileReader;

/* Its first key tells it from Chrome's format, whose "samples" are objects. */
bool cpuprofile_recognises(const void *head, size_t length) {
    char text[INPUT_HEAD_BYTES + 1] = "";
    for (size_t i = 0, used = 0; i < LESSER(length, INPUT_HEAD_BYTES); i++) {
        if (!strchr(" \t\r\n" BYTE_ORDER_MARK, ((const char *)head)[i]))
            text[used++] = ((const char *)head)[i];
    }
    static const char *const openings[] = {"{\"nodes\":[",
                                           "{\"startTime\":", "{\"endTime\":", "{\"timeDeltas\":["};
    static const char samples[] = "{\"samples\":[";
    bool is_known = text_starts_with(text_of(text), samples) &&
                    strspn(text + sizeof samples - 1, "0123456789") != 0;
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        is_known |= text_starts_with(text_of(text), openings[i]);
    return is_known && !strstr(text, "\"traceEvents\"");
}

static bool refuse_profile(const ProfileReader *reader, const char *problem) {
    timeline_fail(TIMELINE_ERROR_FORMAT, "%s is a damaged .cpuprofile: %s", reader->input->name,
                  problem);
    return false;
}

static json_t *load_profile(Input *input) {
    Pages text = {0};
    bool ok = true;
    for (size_t length = 1; ok && length != 0; text.used += length) {
        char *room = pages_reserve(&text, PROFILE_READ_BYTES);
        ok = room && input->read(input, room, PROFILE_READ_BYTES, &length);
        if (ok && text.used + length > (size_t)MAX_PROFILE_MIB << 20) {
            timeline_fail(TIMELINE_ERROR_LIMIT, "%s is past the limit of %d MiB for a .cpuprofile",
                          input->name, MAX_PROFILE_MIB);
            ok = false;
        }
    }
    size_t start = ok && text.used >= 3 && memcmp(text.bytes, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *profile =
        ok ? json_loadb(text.bytes + start, text.used - start, JSON_ALLOW_NUL, &error) : NULL;
    if (ok && !profile)
        timeline_fail(TIMELINE_ERROR_FORMAT, "%s: line %d, column %d: bad JSON: %s", input->name,
                      error.line, error.column, error.text);
    pages_free(&text);
    return profile;
}

/* ---- Nodes ---- */

static uint32_t find_profile_node(const ProfileReader *reader, const json_t *id) {
    double number = json_number_value(id);
    return json_is_number(id) && number >= 0 && number < 0x1p63
               ? numbering_find(&reader->ids, (uint64_t)number, 0)
               : NO_NUMBER;
}

static ProfileNode describe_profile_node(TraceBuilder *builder, const json_t *frame) {
    const char *name = facts_string(frame, "functionName"), *url = facts_string(frame, "url");
    if (!*url && strcmp(name, "(root)") == 0)
        return (ProfileNode){.caller = NO_NUMBER};
    /* V8 counts lines from 0, and gives -1 for none. */
    TimelineSource place = {.file = text_starts_with(text_of(url), "file://") ? url + 7 : url,
                            .line = (uint32_t)facts_integer(frame, "lineNumber") + 1};
    return (ProfileNode){builder_label(builder, text_of(*name ? name : "(anonymous)"), &place),
                         NO_NUMBER, !*url && strcmp(name, "(idle)") == 0};
}

static bool read_profile_nodes(ProfileReader *reader, const json_t *nodes) {
    size_t index, at;
    const json_t *node, *child;
    json_array_foreach(nodes, index, node) {
        const json_t *frame = json_object_get(node, "callFrame");
        uint32_t number = numbering_add(&reader->ids, (uint64_t)facts_integer(node, "id"), 0);
        if (number == NO_NUMBER ||
            !ARRAY_PUSH(reader->nodes, describe_profile_node(&reader->builder, frame)))
            return false;
        if (number != index || !json_is_object(frame))
            return refuse_profile(reader, "a node lacks a \"callFrame\" or an \"id\" of its own");
    }
    json_array_foreach(nodes, index, node) {
        uint32_t caller = find_profile_node(reader, json_object_get(node, "parent"));
        if (caller != NO_NUMBER)
            reader->nodes.items[index].caller = caller;
        const json_t *children = json_object_get(node, "children");
        json_array_foreach(children, at, child) {
            uint32_t callee = find_profile_node(reader, child);
            if (callee == NO_NUMBER)
                return refuse_profile(reader, "one of the \"children\" is no node");
            reader->nodes.items[callee].caller = (uint32_t)index;
        }
    }
    return true;
}

/* ---- Samples ---- */

static bool read_microseconds(const json_t *number, int64_t *nanoseconds) {
    double value = json_number_value(number);
    if (!json_is_number(number) || value <= -4e15 || value >= 4e15)
        return false;
    *nanoseconds =
        json_is_integer(number) ? json_integer_value(number) * 1000 : (int64_t)(value * 1000);
    return true;
}

static int compare_profile_samples(const void *left, const void *right) {
    const ProfileSample *a = left, *b = right;
    ORDER_BY(a->time, b->time);
    return COMPARE(a->order, b->order);
}

/* V8 may step back in time from one sample to the next. */
static bool read_profile_samples(ProfileReader *reader, const json_t *profile, int64_t time) {
    const json_t *samples = json_object_get(profile, "samples");
    const json_t *steps = json_object_get(profile, "timeDeltas");
    if (!json_is_array(samples) || json_array_size(samples) != json_array_size(steps))
        return refuse_profile(reader, "it needs \"samples\", and as many \"timeDeltas\"");
    for (uint32_t i = 0; i < json_array_size(samples); i++) {
        uint32_t node = find_profile_node(reader, json_array_get(samples, i));
        if (node == NO_NUMBER)
            return refuse_profile(reader, "one of the \"samples\" is no node");
        int64_t step;
        if (!read_microseconds(json_array_get(steps, i), &step) || (time += step) < 0 ||
            time > INT64_MAX / 2)
            return refuse_profile(reader, "one of the \"timeDeltas\" leads to no time");
        if (!ARRAY_PUSH(reader->samples, (ProfileSample){(uint64_t)time, i, node}))
            return false;
    }
    SORT_INLINE(reader->samples, compare_profile_samples);
    return true;
}

/* Returns how many there are, up to one more than a stack keeps. */
static size_t list_profile_frames(const ProfileReader *reader, uint32_t node,
                                  TimelineScriptFrame frames[TIMELINE_MAX_FRAMES + 1]) {
    size_t count = 0;
    for (; count <= TIMELINE_MAX_FRAMES && node != NO_NUMBER &&
           reader->nodes.items[node].function != 0;
         node = reader->nodes.items[node].caller)
        frames[count++] = (TimelineScriptFrame){reader->nodes.items[node].function, 0};
    return count;
}

static bool profile_is_within_limit(const ProfileReader *reader) {
    TimelineScriptFrame frames[TIMELINE_MAX_FRAMES + 1];
    size_t count = 0;
    for (size_t i = 0; count <= MAX_PROFILE_FRAMES && i < reader->samples.count; i++)
        count += 2 + list_profile_frames(reader, reader->samples.items[i].node, frames);
    if (count > MAX_PROFILE_FRAMES)
        timeline_fail(TIMELINE_ERROR_LIMIT, "%s has over %d frames in its samples",
                      reader->input->name, MAX_PROFILE_FRAMES);
    return count <= MAX_PROFILE_FRAMES;
}

/* A sample lasts until the next, as in Chrome's DevTools. One that found V8 idle used no CPU. */
static bool add_profile_samples(ProfileReader *reader, Interval time) {
    TraceBuilder *builder = &reader->builder;
    uint32_t stream = builder_stream(builder, text_of("Samples"));
    TimelineIsolateInfo isolate = {.id = PROFILE_OWNER_ID};
    for (size_t i = 0; i < reader->samples.count && !builder->failed; i++) {
        const ProfileSample *sample = &reader->samples.items[i];
        time = (Interval){LESSER(time.from, sample->time), GREATER(time.to, sample->time)};
        if (reader->nodes.items[sample->node].is_idle)
            continue;
        TimelineScriptFrame frames[TIMELINE_MAX_FRAMES + 1];
        Slot event[1 + SLOT_MAX_EXTRA];
        Cells cells = {.words = (Word *)(event + 1), .room = SLOT_MAX_CELL_WORDS};
        cells_add_script_stack(&cells, frames, list_profile_frames(reader, sample->node, frames));
        uint64_t until = i + 1 != reader->samples.count ? sample[1].time : time.to;
        event[0] = (Slot){slot_make_head(SLOT_KIND_SAMPLE, stream, 0) |
                              slot_make_extra(cells_pad(cells.words, cells.used)),
                          slot_make_owner(PROFILE_OWNER_ID, PROFILE_OWNER_ID), sample->time,
                          until - sample->time};
        builder_append(builder, event);
        isolate.kept++;
    }
    TimelineTrace *trace = builder->trace;
    trace->moment = time.to;
    return ARRAY_PUSH(trace->isolates, isolate) &&
           ARRAY_PUSH(trace->threads, (ThreadName){.id = PROFILE_OWNER_ID}) &&
           ARRAY_PUSH(trace->periods, (StreamPeriod){time, 0, PROFILE_OWNER_ID, stream, STREAM_ON});
}

static bool read_profile(ProfileReader *reader, const json_t *profile) {
    const json_t *nodes = json_object_get(profile, "nodes");
    int64_t start, end;
    if (!json_is_array(nodes) ||
        !read_microseconds(json_object_get(profile, "startTime"), &start) ||
        !read_microseconds(json_object_get(profile, "endTime"), &end) || start < 0 || end < start) {
        reader->input->is_no_trace = true;
        timeline_fail(TIMELINE_ERROR_FORMAT,
                      "%s is JSON, but no trace: a .cpuprofile has \"nodes\", a \"startTime\" and "
                      "a later \"endTime\"",
                      reader->input->name);
        return false;
    }
    return read_profile_nodes(reader, nodes) && read_profile_samples(reader, profile, start) &&
           profile_is_within_limit(reader) &&
           add_profile_samples(reader, (Interval){(uint64_t)start, (uint64_t)end});
}

TimelineTrace *cpuprofile_read(Input *input) {
    ProfileReader reader = {.input = input};
    if (!builder_start(&reader.builder))
        return NULL;
    json_t *profile = load_profile(input);
    reader.builder.failed |= !profile || !read_profile(&reader, profile);
    json_decref(profile);
    heap_free(reader.ids.keys);
    heap_free(reader.nodes.items);
    heap_free(reader.samples.items);
    return builder_finish(&reader.builder);
}
