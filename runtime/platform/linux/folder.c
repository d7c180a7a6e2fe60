#include "runtime/platform/folder.h"

#include "runtime/base/error.h"
#include "runtime/platform/system.h"

#if SYSTEM_LINUX

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void paths_free(Paths *paths) {
    for (size_t i = 0; i < paths->count; i++)
        heap_free(paths->items[i]);
    heap_free(paths->items);
}

bool folder_exists(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

static bool add_if_regular(const char *folder, const char *name, Paths *paths) {
    size_t size = strlen(folder) + strlen(name) + 2;
    char *path = ARRAY_RESERVE(*paths, 1) ? heap_allocate(size) : NULL;
    if (!path)
        return false;
    (void)snprintf(path, size, "%s%s%s", folder, strrchr(folder, '\0')[-1] == '/' ? "" : "/", name);
    struct stat file;
    if (name[0] != '.' && stat(path, &file) == 0 && S_ISREG(file.st_mode))
        paths->items[paths->count++] = path;
    else
        heap_free(path);
    return true;
}

bool folder_list(const char *folder, Paths *paths) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0) {
        error_from_os(errno, "list", folder);
        return false;
    }
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && add_if_regular(folder, entries[i]->d_name, paths);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

#endif
