#include "runtime/formats/native/ending.h"

#include "runtime/formats/native/format.h"

#include <string.h>
#include <unistd.h>

bool native_file_is_unfinished(int fd) {
    NativeHeader header;
    if (pread(fd, &header, sizeof header, 0) != (ssize_t)sizeof header ||
        memcmp(header.magic, NATIVE_MAGIC, sizeof header.magic) != 0)
        return false;
    struct {
        ChunkHeader chunk;
        Word flags;
    } end;
    off_t last = lseek(fd, 0, SEEK_END) - (off_t)sizeof end;
    return pread(fd, &end, sizeof end, last) != (ssize_t)sizeof end ||
           end.chunk.type != CHUNK_END || end.chunk.size != sizeof end.flags;
}
