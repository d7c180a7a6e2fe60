/* libdwfl's own search is not used: it would ask debuginfod, and open whatever a path names. */
#include "tools/timeline/symbols/module_files.h"

#include "tools/timeline/tool.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

enum {
    MAX_BUILD_ID_BYTES = 64
};

typedef struct BuildId {
    char hex[2 * MAX_BUILD_ID_BYTES + 1];
} BuildId;

static BuildId build_id_of(const void *bytes, ssize_t length) {
    BuildId id = {""};
    for (ssize_t i = 0; i < LESSER(length, MAX_BUILD_ID_BYTES); i++)
        (void)snprintf(id.hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return id;
}

static bool has_build_id(Elf *elf, const char *build_id) {
    const void *bytes = NULL;
    ssize_t length = dwelf_elf_gnu_build_id(elf, &bytes);
    return length > 0 && strcmp(build_id_of(bytes, length).hex, build_id) == 0;
}

/* A trace may name any path. Opening a pipe could block, and opening a device could act on it. */
__attribute__((format(printf, 2, 3))) static Elf *open_build(const char *build_id,
                                                             const char *format, ...) {
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, sizeof path, format, args);
    va_end(args);
    struct stat file;
    if (length >= PATH_MAX || stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0)
        return NULL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && (!has_build_id(elf, build_id) || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        elf = NULL;
    }
    close(fd);
    return elf;
}

/* Looks in the user's folders and then the system's, by build id and then by name. */
static Elf *search_debug_folders(const char *build_id, const char *name) {
    const char *own = getenv("TIMELINE_DEBUG_PATH");
    const char *const lists[] = {own ? own : "", SYSTEM_DEBUG_FOLDER};
    Elf *elf = NULL;
    for (size_t i = 0; strlen(build_id) > 2 && i < COUNT_OF(lists); i++) {
        for (const char *folder = lists[i]; !elf && *(folder += strspn(folder, ":"));) {
            int length = (int)strcspn(folder, ":");
            elf = open_build(build_id, "%.*s/.build-id/%.2s/%s.debug", length, folder, build_id,
                             build_id + 2);
            elf = elf ? elf : open_build(build_id, "%.*s/%s.debug", length, folder, name);
            elf = elf ? elf : open_build(build_id, "%.*s/%s", length, folder, name);
            folder += length;
        }
    }
    return elf;
}

static Elf *open_debug_file(Elf *binary, const char *path, const char *build_id) {
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash - path) + 1 : 0;
    GElf_Word checksum;
    const char *link = binary ? dwelf_elf_gnu_debuglink(binary, &checksum) : NULL;
    const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {SYSTEM_DEBUG_FOLDER, ""}};
    Elf *elf = NULL;
    for (size_t i = 0; link && !elf && i < COUNT_OF(places); i++)
        elf = open_build(build_id, "%s%.*s%s%s", places[i][0], folder, path, places[i][1], link);
    return elf ? elf : search_debug_folders(build_id, path + folder);
}

/* dwz moves what several modules share to a further file, which libdw must not look for itself. */
static bool open_shared_dwarf(ModuleFiles *files) {
    const char *path;
    const void *bytes;
    ssize_t length = dwelf_dwarf_gnu_debugaltlink(files->dwarf, &path, &bytes);
    if (length <= 0)
        return length == 0;
    BuildId id = build_id_of(bytes, length);
    files->shared_debug = open_build(id.hex, "%s", path);
    if (!files->shared_debug)
        files->shared_debug = open_debug_file(NULL, path, id.hex);
    files->shared_dwarf = dwarf_begin_elf(files->shared_debug, DWARF_C_READ, NULL);
    if (files->shared_dwarf)
        dwarf_setalt(files->dwarf, files->shared_dwarf);
    return files->shared_dwarf != NULL;
}

ModuleFiles module_files_open(const char *path, const char *build_id) {
    elf_version(EV_CURRENT);
    ModuleFiles files = {.binary = open_build(build_id, "%s", path)};
    files.dwarf = files.binary ? dwarf_begin_elf(files.binary, DWARF_C_READ, NULL) : NULL;
    if (!files.dwarf)
        files.debug = open_debug_file(files.binary, path, build_id);
    if (files.debug)
        files.dwarf = dwarf_begin_elf(files.debug, DWARF_C_READ, NULL);
    if (files.dwarf && !open_shared_dwarf(&files)) {
        dwarf_end(files.dwarf);
        files.dwarf = NULL;
    }
    return files;
}

void module_files_close(ModuleFiles *files) {
    dwarf_end(files->dwarf);
    dwarf_end(files->shared_dwarf);
    elf_end(files->shared_debug);
    elf_end(files->debug);
    elf_end(files->binary);
}
