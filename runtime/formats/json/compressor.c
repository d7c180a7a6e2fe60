#include "runtime/formats/json/compressor.h"

#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    GZIP_MEMORY_LEVEL = 7
};

struct Compressor {
    z_stream stream;
};

static voidpf compressor_allocate(voidpf context, uInt count, uInt size) {
    (void)context;
    return heap_allocate((size_t)count * size);
}

static void compressor_release(voidpf context, voidpf memory) {
    (void)context;
    heap_free(memory);
}

Compressor *compressor_open(void) {
    Compressor *compressor = heap_allocate(sizeof *compressor);
    if (!compressor)
        return NULL;
    compressor->stream = (z_stream){.zalloc = compressor_allocate, .zfree = compressor_release};
    if (deflateInit2(&compressor->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK)
        return compressor;
    heap_free(compressor);
    return NULL;
}

bool compressor_add(Compressor *compressor, const OutputBuffer *input, OutputBuffer *out) {
    z_stream *stream = &compressor->stream;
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
    if (compressor)
        (void)deflateEnd(&compressor->stream);
    heap_free(compressor);
}
