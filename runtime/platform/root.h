/* After chroot, an absolute path that was noted before still names its place if that lies inside
 * the new root. No directory is held open, since that would be a way out. A signal handler may make
 * these calls. */
#ifndef TIMELINE_RUNTIME_PLATFORM_ROOT_H
#define TIMELINE_RUNTIME_PLATFORM_ROOT_H

#include <stddef.h>

/* Remembers which directories an absolute path goes through. */
void root_note_path(const char *path);

/* How many of a path's first bytes name the directory that has since become the root; often 0. */
size_t root_prefix_length(const char *path);

static inline const char *path_from_root(const char *path) {
    const char *rest = path + root_prefix_length(path);
    return rest == path || *rest ? rest : "/";
}

#endif
