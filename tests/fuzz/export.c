/* Exports any bytes as a trace's slots. JSON must parse strictly, and protobuf must be framed. */
#include "runtime/formats/otlp/writer.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <timeline.h>

enum {
    FUZZ_LABELS = 4
};

/* The rest of the piece that an export gave last. */
typedef struct Reading {
    TimelineExport *exporter;
    const char *bytes;
    size_t length;
} Reading;

static size_t read_export(void *buffer, size_t room, void *context) {
    Reading *reading = context;
    if (reading->length == 0 &&
        timeline_export_next(reading->exporter, &reading->bytes, &reading->length) != TIMELINE_OK)
        abort();
    size_t length = reading->length < room ? reading->length : room;
    memcpy(buffer, reading->bytes, length);
    reading->bytes += length;
    reading->length -= length;
    return length;
}

static void check_json(Reading *reading) {
    json_t *dump = json_load_callback(read_export, reading, JSON_REJECT_DUPLICATES, NULL);
    if (!dump)
        abort();
    json_decref(dump);
}

static void check_packets(Reading *reading) {
    for (uint8_t byte; read_export(&byte, 1, reading);) {
        if (byte != '\n')
            abort();
        uint64_t length = 0;
        for (int shift = 0; shift == 0 || byte >= 0x80; shift += 7) {
            if (!read_export(&byte, 1, reading))
                abort();
            length |= (uint64_t)(byte & 0x7f) << shift;
        }
        while (length-- != 0) {
            if (!read_export(&byte, 1, reading))
                abort();
        }
    }
}

static bool check_request(OtlpRequests *self, const OutputBuffer *request, uint64_t spans) {
    return self && spans != 0 && request->count <= OTLP_REQUEST_BYTES &&
           otlp_request_is_whole(request->items, request->count);
}

static void check_otlp(const TimelineTrace *trace, TreeChoice choice) {
    static const Attributes none;
    OtlpRequests requests = {.take = check_request};
    if (!otlp_write(trace,
                    &(OtlpOptions){choice, &none, .most_events = choice == TREES_SLOW ? 4 : 0},
                    &requests, &(OtlpCounts){0}) ||
        !otlp_requests_flush(&requests))
        abort();
    otlp_requests_free(&requests);
}

static void add_labels(TimelineTrace *trace) {
    static const TimelineLabel streams[] = {1, 2};
    static const Label *labels[FUZZ_LABELS];
    for (uint32_t id = 1; id < FUZZ_LABELS; id++) {
        Label *label = trace_allocate(trace, label_size_for(3));
        *label = (Label){.id = id, .line = id / 2, .colour = id / 3, .name_length = 1};
        memcpy(label->text, (char[]){"-a\"\xff"[id], 0, 0, 0}, 4);
        labels[id] = label;
    }
    trace->labels = labels;
    trace->label_count = FUZZ_LABELS;
    trace->streams = streams;
    trace->stream_count = 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < sizeof(Slot) + 1)
        return 0;
    TimelineTrace *trace = trace_create();
    size_t count = (size - 1) / sizeof(Slot);
    Slot *slots = memcpy(trace_allocate(trace, count * sizeof(Slot)), data, count * sizeof(Slot));
    if (!ARRAY_PUSH(trace->runs, (SlotRun){.slots = slots, .count = count}))
        abort();
    add_labels(trace);
    uint8_t choices = data[size - 1];
    TimelineWriteOptions options = {
        .format = choices & 1 ? TIMELINE_FORMAT_PERFETTO : TIMELINE_FORMAT_JSON,
        .pretty = choices & 2,
        .sources = choices & 4,
        .window = {(TimelineWindowRule)(choices / 8 % 3), 100, UINT32_MAX}};
    Reading reading = {timeline_export_open(&(const TimelineTrace *){trace}, 1, &options), "", 0};
    (choices & 1 ? check_packets : check_json)(&reading);
    timeline_export_close(reading.exporter);
    check_otlp(trace, choices & 0x80 ? TREES_INTERRUPTED : TREES_ALL);
    timeline_trace_free(trace);
    return 0;
}
