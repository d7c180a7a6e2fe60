/* dl_iterate_phdr takes the loader's lock, so a handler that called it could deadlock with a thread
 * in dlopen. _dl_find_object is made for signal handlers. */
#include "modules.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PATH_ROOM = 1024,
    MAX_BUILD_ID = 64
};

typedef ElfW(Phdr) Segment;

typedef struct Image {
    const Segment *segments;
    size_t count;
    uintptr_t bias;
} Image;

typedef struct BuildId {
    const uint8_t *bytes;
    size_t length;
} BuildId;

static char program_path[PATH_ROOM];

__attribute__((constructor)) static void find_program_path(void) {
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        (void)snprintf(program_path, sizeof program_path, "%s",
                       (const char *)getauxval(AT_EXECFN)); /* NOLINT(performance-no-int-to-ptr) */
}

/* The program has no name, and what is found of it may be just one segment. */
static Image image_of(const struct dl_find_object *found) {
    uintptr_t bias = found->dlfo_link_map->l_addr;
    if (found->dlfo_link_map->l_name[0] == '\0') /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        return (Image){(const Segment *)getauxval(AT_PHDR), getauxval(AT_PHNUM), bias};
    const ElfW(Ehdr) *header = found->dlfo_map_start;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(Segment) > getauxval(AT_PAGESZ))
        return (Image){NULL, 0, bias};
    return (Image){(const Segment *)((const char *)header + header->e_phoff), header->e_phnum,
                   bias};
}

static BuildId build_id_of(Image image) {
    for (const Segment *segment = image.segments; image.count-- > 0; segment++) {
        size_t mask = segment->p_align == 8 ? 7 : 3;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const uint8_t *notes = (const uint8_t *)(image.bias + segment->p_vaddr);
        for (size_t at = 0;
             segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= segment->p_filesz;) {
            const ElfW(Nhdr) *note = (const void *)(notes + at);
            size_t body = (at + sizeof *note + note->n_namesz + mask) & ~mask;
            at = (body + note->n_descsz + mask) & ~mask;
            if (at <= segment->p_filesz + mask && note->n_type == NT_GNU_BUILD_ID &&
                note->n_namesz == 4 && memcmp(note + 1, "GNU", 4) == 0 &&
                note->n_descsz <= MAX_BUILD_ID)
                return (BuildId){notes + body, note->n_descsz};
        }
    }
    return (BuildId){NULL, 0};
}

static uint64_t end_of(Image image) {
    uint64_t end = 0;
    for (size_t i = 0; i < image.count; i++) {
        if (image.segments[i].p_type == PT_LOAD)
            end = image.segments[i].p_vaddr + image.segments[i].p_memsz;
    }
    return end;
}

static uint64_t hash_on(uint64_t hash, const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

static TimelineLabel label_for(const char *name, Image image, BuildId id,
                               TimelineInternFn_ intern) {
    char path[PATH_ROOM], hex[2 * MAX_BUILD_ID + 1] = "";
    size_t length = strlen(name);
    /* The C library's getcwd may allocate. The count includes the NUL. */
    long folder = name[0] != '/' && strchr(name, '/') && length < sizeof path
                      ? syscall(SYS_getcwd, path, sizeof path - length - 1)
                      : 0;
    if (folder > 0) {
        path[folder - 1] = '/';
        memcpy(path + folder, name, length + 1);
        name = path;
    }
    for (size_t i = 0; i < 2 * id.length; i++)
        hex[i] = "0123456789abcdef"[id.bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    uint64_t end = end_of(image);
    return intern(&(TimelineSource){.name = length != 0 ? name : program_path,
                                    .function = hex,
                                    .line = end < UINT32_MAX ? (uint32_t)end : UINT32_MAX});
}

static Module *modules_add(Modules *modules, Module module) {
    size_t kept = 0;
    for (size_t i = 0; i < modules->count && modules->count < MAX_KNOWN_MODULES; i++) {
        if (modules->known[i].end <= module.start || modules->known[i].start >= module.end)
            modules->known[kept++] = modules->known[i];
    }
    modules->has_forgotten |= kept != modules->count;
    modules->known[kept] = module;
    modules->count = kept + 1;
    return &modules->known[kept];
}

/* Another module may have taken the place of one that is known, so each sample checks again, but
 * for the program and the C library. */
const Module *modules_find(Modules *modules, uintptr_t address, TimelineInternFn_ intern) {
    Module *module = modules->known, *end = module + modules->count;
    while (module != end && (address < module->start || address >= module->end))
        module++;
    if (module != end && module->checked_in >= modules->sample)
        return module;
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0) /* NOLINT(performance-no-int-to-ptr) */
        return NULL;
    const char *name = found.dlfo_link_map->l_name;
    Image image = image_of(&found);
    BuildId id = build_id_of(image);
    Module loaded = {(uintptr_t)found.dlfo_map_start,
                     (uintptr_t)found.dlfo_map_end,
                     image.bias,
                     found.dlfo_eh_frame,
                     hash_on(hash_on(1, name, strlen(name)), id.bytes, id.length),
                     0,
                     0};
    if (module == end || memcmp(module, &loaded, offsetof(Module, checked_in)) != 0)
        module = modules_add(modules, loaded);
    if (module->label == 0)
        module->label = label_for(name, image, id, intern);
    bool stays_loaded =
        name[0] == '\0' || (uintptr_t)getauxval - module->start < module->end - module->start;
    module->checked_in = stays_loaded && module->label != 0 ? UINT64_MAX : modules->sample;
    return module;
}
