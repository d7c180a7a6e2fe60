/* The pull interface, on which every other way of writing a trace stands. */
#include "runtime/formats/export.h"

#include "runtime/base/error.h"
#include "runtime/base/features.h"
#include "runtime/formats/formats.h"
#include "runtime/formats/json/compressor.h"
#include "runtime/formats/json/indenter.h"
#include "runtime/formats/json/writer.h"
#include "runtime/formats/native/writer.h"
#include "runtime/formats/perfetto/writer.h"

struct TimelineExport {
    TimelineWriteOptions options;
    bool failed, ended;
    NativeWriter *native;
    JsonWriter json;
    PerfettoWriter perfetto;
    Indenter indenter;
    Compressor *compressor;
    OutputBuffer indented, compressed;
    Canvas canvas;
    const TimelineTrace *traces[];
};

TimelineStatus export_check_options(const TimelineWriteOptions *options) {
    if (!format_extension(options->format))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "unknown format %u", options->format);
    if (IS_MINIMAL && options->format != TIMELINE_FORMAT_AUTO &&
        options->format != TIMELINE_FORMAT_JSON)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the minimal build writes only .json");
    if ((unsigned)options->window.rule > TIMELINE_WINDOW_FINISHED)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "unknown window rule %u",
                             options->window.rule);
    return TIMELINE_OK;
}

static TimelineStatus check_traces(const TimelineTrace *const *traces, size_t count) {
    if (count > LAYOUT_MAX_TRACES)
        return timeline_fail(TIMELINE_ERROR_LIMIT, "too many traces to export as one");
    for (size_t i = 0; i < count; i++) {
        if (!traces || !traces[i])
            return timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is no trace to export");
    }
    return TIMELINE_OK;
}

static void note_finished_window(Layout *layout, const TimelineWindow *window) {
    if (window->rule == TIMELINE_WINDOW_FINISHED) {
        layout->joinable = true;
        layout->salt = hash_mix(layout->salt + 1, window->from);
    }
}

TimelineExport *timeline_export_open(const TimelineTrace *const *traces, size_t count,
                                     const TimelineWriteOptions *options) {
    TimelineWriteOptions chosen = options ? *options : (TimelineWriteOptions){0};
    if (export_check_options(&chosen) != TIMELINE_OK || check_traces(traces, count) != TIMELINE_OK)
        return NULL;
    TimelineExport *exporter = heap_allocate_zeroed(1, sizeof *exporter + count * sizeof *traces);
    if (!exporter)
        return NULL;
    if (IS_MINIMAL || chosen.format == TIMELINE_FORMAT_AUTO)
        chosen.format = TIMELINE_FORMAT_JSON;
    exporter->options = chosen;
    exporter->canvas.sources = chosen.sources;
    Layout *layout = &exporter->canvas.layout;
    *layout = (Layout){.traces = exporter->traces, .trace_count = count, .window = chosen.window};
    for (size_t i = 0; i < count; i++)
        exporter->traces[i] = traces[i];
    if (chosen.format == TIMELINE_FORMAT_PERFETTO) {
        layout->limits_depth = true;
        note_finished_window(layout, &chosen.window);
        for (size_t i = 0; i < count; i++)
            note_finished_window(layout, &traces[i]->window);
    }
    if (chosen.format == TIMELINE_FORMAT_NATIVE)
        exporter->native = native_writer_open(exporter->traces, count, chosen.window);
    if (chosen.format == TIMELINE_FORMAT_NATIVE ? exporter->native != NULL
                                                : canvas_open(&exporter->canvas))
        return exporter;
    timeline_export_close(exporter);
    return NULL;
}

/* ---- The writers of formats.h. Each gives the next piece, which is empty at the end. ---- */

typedef TimelineStatus (*NextPieceFn)(TimelineExport *exporter, const char **bytes, size_t *length);

/* `piece` is NULL if memory ran out. */
static TimelineStatus hand_out(TimelineExport *exporter, const OutputBuffer *piece,
                               const char **bytes, size_t *length) {
    exporter->failed = !piece;
    if (!piece)
        return error_out_of_memory();
    *bytes = piece->items;
    *length = piece->count;
    return TIMELINE_OK;
}

static TimelineStatus next_native_piece(TimelineExport *exporter, const char **bytes,
                                        size_t *length) {
    return native_writer_next(exporter->native, bytes, length);
}

static TimelineStatus next_perfetto_piece(TimelineExport *exporter, const char **bytes,
                                          size_t *length) {
    Canvas *canvas = &exporter->canvas;
    canvas->piece.count = 0;
    return hand_out(exporter,
                    perfetto_writer_fill(&exporter->perfetto, canvas) ? &canvas->piece : NULL,
                    bytes, length);
}

static const OutputBuffer *fill_json_piece(TimelineExport *exporter) {
    Canvas *canvas = &exporter->canvas;
    canvas->piece.count = exporter->indented.count = 0;
    if (!json_writer_fill(&exporter->json, canvas))
        return NULL;
    if (!exporter->options.pretty)
        return &canvas->piece;
    return indenter_add(&exporter->indenter, &canvas->piece, &exporter->indented)
               ? &exporter->indented
               : NULL;
}

static TimelineStatus next_json_piece(TimelineExport *exporter, const char **bytes,
                                      size_t *length) {
    return hand_out(exporter, fill_json_piece(exporter), bytes, length);
}

static TimelineStatus next_compressed_piece(TimelineExport *exporter, const char **bytes,
                                            size_t *length) {
    OutputBuffer *out = &exporter->compressed;
    out->count = 0;
    if (!exporter->compressor && !(exporter->compressor = compressor_open()))
        return hand_out(exporter, NULL, bytes, length);
    while (!exporter->ended && out->count < CANVAS_PIECE_BYTES / 2) {
        const OutputBuffer *plain = fill_json_piece(exporter);
        if (!plain || !compressor_add(exporter->compressor, plain, out))
            return hand_out(exporter, NULL, bytes, length);
        exporter->ended = plain->count == 0;
    }
    return hand_out(exporter, out, bytes, length);
}

TimelineStatus timeline_export_next(TimelineExport *exporter, const char **bytes, size_t *length) {
#define WRITER_COLUMN(constant, extension, writer, ...) [TIMELINE_FORMAT_##constant] = writer,
    static const NextPieceFn writers[] = {FORMATS(WRITER_COLUMN)};
    if (!exporter || !bytes || !length)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is no export to read");
    *bytes = "";
    *length = 0;
    TimelineFormat format = IS_MINIMAL ? TIMELINE_FORMAT_JSON : exporter->options.format;
    return exporter->failed ? error_out_of_memory() : writers[format](exporter, bytes, length);
}

TimelineWindow timeline_export_extent(const TimelineExport *exporter) {
    TimelineWindow extent = {TIMELINE_WINDOW_OVERLAP, 0, 0};
    if (!exporter)
        return extent;
    Layout layout = exporter->canvas.layout;
    /* A native file is written with no layout, so it gets one only now. */
    bool is_native = !IS_MINIMAL && exporter->native;
    if (!is_native || layout_build(&layout, NULL)) {
        extent.from = layout.first;
        extent.to = layout.last;
    }
    if (is_native)
        layout_free(&layout);
    return extent;
}

void timeline_export_close(TimelineExport *exporter) {
    if (!exporter)
        return;
    native_writer_close(exporter->native);
    json_writer_close(&exporter->json);
    perfetto_writer_close(&exporter->perfetto);
    compressor_close(exporter->compressor);
    heap_free(exporter->indented.items);
    heap_free(exporter->compressed.items);
    canvas_close(&exporter->canvas);
    heap_free(exporter);
}
