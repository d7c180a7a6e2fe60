#include "runtime/formats/native/ending.h"

#include "runtime/formats/native/format.h"
#include "runtime/platform/file_system.h"

#include <string.h>

bool native_file_is_unfinished(int fd) {
    NativeHeader header;
    if (!fs_read_at(fd, &header, sizeof header, 0) ||
        memcmp(header.magic, NATIVE_MAGIC, sizeof header.magic) != 0)
        return false;
    struct {
        ChunkHeader chunk;
        Word flags;
    } end;
    FileStatus file;
    return fs_descriptor_status(fd, &file) != 0 ||
           !fs_read_at(fd, &end, sizeof end, file.size - sizeof end) ||
           end.chunk.type != CHUNK_END || end.chunk.size != sizeof end.flags;
}
