#include "runtime/formats/json/filters.h"

enum {
    INDENT_WIDTH = 2,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    GZIP_MEMORY_LEVEL = 7
};

static char *put_new_line(char *at, size_t depth) {
    *at++ = '\n';
    memset(at, ' ', depth * INDENT_WIDTH);
    return at + depth * INDENT_WIDTH;
}

bool indenter_add(Indenter *indenter, const OutputBuffer *json, OutputBuffer *out) {
    Indenter state = *indenter;
    for (const char *from = json->items, *end = from + json->count; from != end;) {
        /* Enough for one line. */
        if (!ARRAY_RESERVE(*out, 2 * (size_t)(end - from) + state.depth * INDENT_WIDTH + 1))
            return false;
        char *at = out->items + out->count;
        bool opened = state.previous == '{' || state.previous == '[';
        bool closes = !state.quoted && (*from == '}' || *from == ']');
        state.depth -= closes;
        if (opened != closes || state.previous == ',')
            at = put_new_line(at, state.depth);
        do {
            char byte = *at++ = *from++;
            if (state.quoted) {
                state.quoted = state.escaped || byte != '"';
                state.escaped = !state.escaped && byte == '\\';
                continue;
            }
            state.previous = byte;
            state.quoted = byte == '"';
            state.depth += byte == '{' || byte == '[';
            if (byte == ':')
                *at++ = ' ';
            if (byte == ',' || byte == '{' || byte == '[')
                break;
        } while (from != end && (state.quoted || (*from != '}' && *from != ']')));
        out->count = (size_t)(at - out->items);
    }
    *indenter = state;
    return true;
}

static voidpf compressor_allocate(voidpf context, uInt count, uInt size) {
    (void)context;
    return heap_allocate((size_t)count * size);
}

static void compressor_release(voidpf context, voidpf memory) {
    (void)context;
    heap_free(memory);
}

bool compressor_add(Compressor *compressor, const OutputBuffer *input, OutputBuffer *out) {
    z_stream *stream = &compressor->stream;
    if (!compressor->started) {
        stream->zalloc = compressor_allocate;
        stream->zfree = compressor_release;
        if (deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                         Z_DEFAULT_STRATEGY) != Z_OK)
            return false;
        compressor->started = true;
    }
    stream->next_in = (Bytef *)input->items;
    size_t left = input->count;
    do {
        if (!ARRAY_RESERVE(*out, CANVAS_PIECE_BYTES / 2))
            return false;
        stream->avail_in = (uInt)LESSER(left, CANVAS_PIECE_BYTES);
        stream->next_out = (Bytef *)out->items + out->count;
        stream->avail_out = CANVAS_PIECE_BYTES / 2;
        left -= stream->avail_in;
        (void)deflate(stream, input->count == 0 ? Z_FINISH : Z_NO_FLUSH); /* it cannot fail now */
        left += stream->avail_in;
        out->count += CANVAS_PIECE_BYTES / 2 - stream->avail_out;
    } while (left != 0 || stream->avail_out == 0);
    return true;
}

void compressor_close(Compressor *compressor) {
    if (compressor->started)
        (void)deflateEnd(&compressor->stream);
}
