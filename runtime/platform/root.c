#include "runtime/platform/root.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hash.h"
#include "runtime/platform/descriptor.h"
#include "runtime/platform/system.h"

#include <errno.h>
#include <string.h>

enum {
    NOTED_DIRECTORIES = 64,
    NOTED_PATH_BYTES = 512
};

typedef struct NotedDirectory {
    FileIdentity identity;
    uint64_t hash;   /* of its path */
    uint32_t length; /* likewise; 0 until the rest is written */
} NotedDirectory;

static NotedDirectory noted_directories[NOTED_DIRECTORIES];
static uint32_t directories_noted; /* relaxed: it only hands out places */

static uint64_t prefix_hash(const char *path, size_t length) {
    return hash_text((TimelineText){.bytes = path, .length = (uint32_t)length});
}

/* The longest noted directory that `path` starts with. With `identity`, it must be that one. */
static size_t noted_prefix_length(const char *path, const FileIdentity *identity) {
    size_t longest = 0, path_length = strlen(path);
    for (size_t i = 0; i < NOTED_DIRECTORIES; i++) {
        const NotedDirectory *noted = &noted_directories[i];
        size_t length = LOAD_ACQUIRE(noted->length); /* pairs with root_note_path */
        if (length > longest && length <= path_length && (path[length] == '/' || !path[length]) &&
            (!identity || is_same_file(noted->identity, *identity)) &&
            noted->hash == prefix_hash(path, length))
            longest = length;
    }
    return longest;
}

void root_note_path(const char *path) {
    if (!SYSTEM_POSIX) /* nothing else has chroot */
        return;
    int saved = errno;
    char prefix[NOTED_PATH_BYTES];
    for (size_t length = noted_prefix_length(path, NULL);
         path[length] && LOAD_RELAXED(directories_noted) < NOTED_DIRECTORIES;) {
        length += 1 + strcspn(path + length + 1, "/");
        if (length + 1 >= sizeof prefix)
            break;
        memcpy(prefix, path, length);
        memcpy(prefix + length, "/", 2); /* so that only a directory is found */
        FileIdentity identity = path_identity(prefix);
        uint32_t place = identity.inode != 0 ? ADD_RELAXED(directories_noted, 1) : UINT32_MAX;
        if (place >= NOTED_DIRECTORIES)
            break;
        noted_directories[place].identity = identity;
        noted_directories[place].hash = prefix_hash(path, length);
        STORE_RELEASE(noted_directories[place].length,
                      (uint32_t)length); /* pairs with noted_prefix_length */
    }
    errno = saved;
}

size_t root_prefix_length(const char *path) {
    if (!SYSTEM_POSIX)
        return 0;
    int saved = errno;
    FileIdentity root = path_identity("/");
    errno = saved;
    return noted_prefix_length(path, &root);
}
