#include "runtime/recorder/storage/arena.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/platform/beacon.h"
#include "runtime/platform/os.h"

#include <errno.h>
#include <string.h>

enum {
    /* Each new arena adds a quarter to those of its kind, so a terabyte takes about 60. */
    SMALLEST_ARENA = 1 << 20,
    LONE_REGION_BYTES = 64 << 20,
    MOST_COPIED_ARENAS = 64,
    ARENA_HEADER_BYTES = sizeof(RegionHeader) + sizeof(StoredArena)
};

/* It is kept apart from the mapping, which a forked child shares with its parent at first. */
typedef struct Arena {
    char *start;
    size_t size, used;
    ArenaUse use;
    bool in_file;
    bool alone; /* made for one region */
    /* For records in the file: where a forked child's copy is made. It is mapped in advance, as a
     * fork cannot be refused. */
    char *shadow;
} Arena;

static Arena arenas[MAX_ARENAS];
static size_t arena_count;
static MappedFile *arena_file;
static bool arena_file_takes_rings;
static ArenaDirectory arena_directory;

void arenas_show_beacon(void) {
    static bool is_shown;
    is_shown = IS_MINIMAL || is_shown || beacon_map_recorder(&arena_directory);
}

static void directory_replace(ArenaUse use, const char *old_start, const char *new_start) {
    if (IS_MINIMAL || use == ARENA_PRIVATE)
        return;
    Word *place = use == ARENA_RINGS ? arena_directory.rings : arena_directory.records;
    while (*place != (uintptr_t)old_start)
        place++;
    STORE_RELEASE(*place, (uintptr_t)new_start); /* pairs with the reads in process_image.c */
}

MappedFile *arenas_file(ArenaUse use) {
    /* Relaxed: it is set before any other thread records. */
    bool is_taken =
        use == ARENA_RINGS ? LOAD_RELAXED(arena_file_takes_rings) : use == ARENA_RECORDS;
    return IS_MINIMAL || !is_taken ? NULL : LOAD_RELAXED(arena_file);
}

void region_header_write(RegionHeader *region, RegionType type, size_t size) {
    region->version = CRASH_VERSION;
    region->type = type;
    region->size = size;
    FENCE_COMPILER();
    memcpy(region->magic, CRASH_MAGIC, sizeof region->magic);
    FENCE_COMPILER();
}

static void arena_set_used(Arena *arena, size_t used) {
    arena->used = used;
    ((StoredArena *)((RegionHeader *)arena->start + 1))->used = used;
}

static void note_file_size(void) {
    stored_file_of(arena_file)->size = arena_file->mapped;
    mapped_file_rearm(arena_file);
}

/* These two return an errno value, or 0. */
static int arena_map_in_file(Arena *arena) {
    if (arena->use == ARENA_RECORDS && !(arena->shadow = os_pages_map(arena->size)))
        return ENOMEM;
    int code = mapped_file_extend(arena_file, arena->size, &arena->start);
    if (code != 0 && arena->shadow)
        os_pages_unmap(arena->shadow, arena->size);
    return code;
}

static int arena_map(Arena *arena) {
    if (!IS_MINIMAL && arena->in_file)
        return arena_map_in_file(arena);
    arena->start = os_pages_map(arena->size);
    if (arena->start && !arena->alone)
        os_pages_will_be_sparse(arena->start, arena->size);
    return arena->start ? 0 : ENOMEM;
}

static Arena *arena_add(ArenaUse use, bool in_file, size_t region_size, size_t size_of_kind) {
    size_t least = os_page_round(ARENA_HEADER_BYTES + region_size);
    bool alone = region_size >= LONE_REGION_BYTES && arena_count < MAX_ARENAS / 2;
    Arena arena = {.use = use, .in_file = in_file, .alone = alone};
    int code = ENOMEM;
    size_t wanted = alone ? least : GREATER(size_of_kind / 4, SMALLEST_ARENA);
    /* Under a limit on address space or file size, a smaller one may still fit. */
    for (; code != 0 && arena.size != least && arena_count != MAX_ARENAS; wanted /= 4) {
        arena.size = GREATER(os_page_round(wanted), least);
        code = arena_map(&arena);
    }
    if (code != 0) {
        errno = code;
        return NULL;
    }
    arena_set_used(&arena, ARENA_HEADER_BYTES);
    region_header_write((RegionHeader *)arena.start, REGION_ARENA, arena.size);
    if (!IS_MINIMAL && in_file)
        note_file_size();
    directory_replace(use, NULL, arena.start);
    arenas[arena_count] = arena;
    return &arenas[arena_count++];
}

static Arena *arena_with_room(ArenaUse use, bool in_file, size_t size) {
    size_t size_of_kind = 0;
    for (size_t i = arena_count; i-- > 0;) {
        Arena *arena = &arenas[i];
        if (arena->use != use || arena->in_file != in_file || arena->alone)
            continue;
        if (arena->size - arena->used >= size)
            return arena;
        size_of_kind += arena->size;
    }
    return arena_add(use, in_file, size, size_of_kind);
}

RegionHeader *arena_carve(ArenaUse use, bool in_file, size_t size, size_t needed) {
    Arena *arena = arena_with_room(use, in_file, size);
    if (!arena)
        return NULL;
    RegionHeader *region = (RegionHeader *)(arena->start + arena->used);
    int code = !IS_MINIMAL && in_file ? mapped_file_reserve(region, needed) : 0;
    if (code != 0) {
        arena->alone = false; /* so that the next try finds it */
        errno = code;
        return NULL;
    }
    region_header_write(region, REGION_UNUSED, size);
    arena_set_used(arena, arena->used + size);
    return region;
}

static void arena_unmap(Arena *arena) {
    directory_replace(arena->use, arena->start, NULL);
    os_pages_unmap(arena->start, arena->size);
    *arena = arenas[--arena_count];
}

bool arena_unmap_if_alone(RegionHeader *region) {
    for (size_t i = 0; i < arena_count && region->size >= LONE_REGION_BYTES; i++) {
        Arena *arena = &arenas[i];
        if (arena->alone && !arena->in_file &&
            arena->start + ARENA_HEADER_BYTES == (char *)region) {
            arena_unmap(arena);
            return true;
        }
    }
    return false;
}

/* ---- Moving to the crash file ---- */

int arena_file_create(MappedFile *file, char *directory, const char *stem, const char *extension) {
    int code = mapped_file_create(file, directory, stem, extension);
    if (code != 0)
        return code;
    *stored_file_of(file) = (StoredFile){.identity = file->identity, .size = file->mapped};
    region_header_write((RegionHeader *)file->first_page, REGION_FILE, (size_t)file->mapped);
    return 0;
}

static Arena *next_records(Arena *arena) {
    for (arena = arena ? arena + 1 : arenas; arena != arenas + arena_count; arena++) {
        if (arena->use == ARENA_RECORDS)
            return arena;
    }
    return NULL;
}

static int reserve_for_records(char *place) {
    int code = 0;
    for (Arena *arena = NULL; code == 0 && (arena = next_records(arena)); place += arena->size)
        code = mapped_file_reserve(place, arena->used);
    return code;
}

int arenas_move_to_file(MappedFile *file, bool takes_rings) {
    size_t total = 0;
    for (Arena *arena = NULL; (arena = next_records(arena));)
        total += arena->size;
    char *shadows = os_pages_map(total), *place = NULL;
    if (!shadows)
        return ENOMEM;
    int code = mapped_file_extend(file, total, &place);
    if (code == 0 && (code = reserve_for_records(place)) != 0)
        os_pages_unmap(place, total);
    if (code != 0) {
        os_pages_unmap(shadows, total);
        return code;
    }
    for (Arena *arena = NULL; (arena = next_records(arena));) {
        os_copy_in_use(place, arena->start, arena->used);
        os_pages_move(place, arena->size, arena->start);
        arena->in_file = true;
        if (arena->shadow)
            os_pages_unmap(arena->shadow, arena->size);
        arena->shadow = shadows;
        place += arena->size;
        shadows += arena->size;
    }
    STORE_RELAXED(arena_file, file);
    STORE_RELAXED(arena_file_takes_rings, takes_rings);
    note_file_size();
    return 0;
}

static void copy_blocks_again(char *copy, const char *arena, size_t used) {
    for (size_t at = ARENA_HEADER_BYTES; at < used;) {
        const RegionHeader *region = (const RegionHeader *)(copy + at);
        size_t size = (size_t)region->size;
        if (region->type == REGION_BLOCKS)
            os_copy_in_use(copy + at, arena + at, size);
        at += size != 0 ? size : used;
    }
}

/* Other threads may still record. The blocks are copied last, so that no event is both in one and
 * in the metrics. */
int arenas_copy_to_file(MappedFile *file) {
    const char *starts[MOST_COPIED_ARENAS];
    size_t count = 0, total = 0;
    for (; count != MOST_COPIED_ARENAS; count++) {
        /* Acquire: pairs with directory_replace. */
        uintptr_t start = (uintptr_t)LOAD_ACQUIRE(arena_directory.records[count]);
        if (!(starts[count] = (const char *)start)) /* NOLINT(performance-no-int-to-ptr) */
            break;
        total += (size_t)((const RegionHeader *)starts[count])->size;
    }
    char *copies = NULL;
    int code = mapped_file_extend(file, total, &copies);
    for (int pass = 0; pass < 2; pass++) {
        char *copy = copies;
        for (size_t i = 0; code == 0 && i < count; i++) {
            const RegionHeader *arena = (const RegionHeader *)starts[i];
            StoredArena *copied = (StoredArena *)((RegionHeader *)copy + 1);
            size_t used = (size_t)LOAD_RELAXED(((const StoredArena *)(arena + 1))->used);
            if (pass == 1) {
                copy_blocks_again(copy, starts[i], (size_t)copied->used);
            } else if ((code = mapped_file_reserve(copy, used)) == 0) {
                os_copy_in_use(copy, arena, used);
                copied->used = used;
            }
            copy += arena->size;
        }
    }
    if (copies)
        os_pages_unmap(copies, total);
    stored_file_of(file)->size = file->mapped;
    return code;
}

/* ---- Forks ---- */

static bool arena_has_shadow(const Arena *arena) {
    return !IS_MINIMAL && arena->shadow;
}

/* The parent goes on writing to the file, so the child's copy must be made now. */
void arenas_before_fork(void) {
    for (Arena *arena = NULL; (arena = next_records(arena));) {
        if (arena_has_shadow(arena))
            os_copy_in_use(arena->shadow, arena->start, arena->used);
    }
}

static void arena_leave_parent(Arena *arena) {
    if (arena_has_shadow(arena))
        os_pages_move(arena->shadow, arena->size, arena->start);
    arena->shadow = NULL;
    arena->in_file = false;
    if (arena->use == ARENA_RINGS)
        arena_unmap(arena);
}

void arenas_after_fork(bool child) {
    for (size_t i = arena_count; i-- > 0;) {
        if (child)
            arena_leave_parent(&arenas[i]);
        else if (arena_has_shadow(&arenas[i]))
            os_pages_discard(arenas[i].shadow, os_page_round(arenas[i].used));
    }
    if (child)
        arena_file = NULL;
}
