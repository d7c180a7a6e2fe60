#include "runtime/query/match.h"

#include "runtime/base/sort.h"
#include "runtime/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Sites that have no partner yet are tried again with less of their file. */
typedef enum FileLikeness {
    SAME_PATH,
    SAME_FILE_NAME,
    ANY_FILE
} FileLikeness;

typedef struct Candidate {
    Site key; /* what a partner must share */
    const Site *site;
    uint32_t number;
    bool is_new, is_matched;
} Candidate;

typedef struct Candidates {
    Candidate *items;
    size_t count;
} Candidates;

/* A function with no name of its own is called by its place, as in "function <a.lua:12>". */
static Site key_of(const Site *site, FileLikeness likeness) {
    Site key = *site;
    char ending[16];
    uint32_t length = (uint32_t)snprintf(ending, sizeof ending, ":%" PRIu32 ">", site->line);
    if (string_ends_with(key.name.bytes, ending))
        key.name.length -= length;
    const char *slash = strrchr(key.file.bytes, '/');
    if (likeness == ANY_FILE || (likeness == SAME_FILE_NAME && slash))
        key.file = text_of(likeness == ANY_FILE ? "" : slash + 1);
    key.line = 0;
    return key;
}

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left;
    const Candidate *b = right;
    int order = site_compare(&a->key, &b->key);
    order = order != 0 ? order : COMPARE(a->is_new, b->is_new);
    order = order != 0 ? order : compare_texts(a->site->file, b->site->file);
    return order != 0 ? order : COMPARE(a->site->line, b->site->line);
}

static int64_t lines_between(const Candidate *from, const Candidate *to) {
    return (int64_t)to->site->line - from->site->line;
}

/* Functions keep their order in a file, and neighbours move by much the same number of lines. So
 * each of `few` takes the one of `many` that has moved most as the one before it did, the first by
 * `shift`. Returns how much the shifts differed. With no `partners`, it only tries. */
static int64_t align(Candidates few, Candidates many, int64_t shift, uint32_t *partners) {
    int64_t differences = 0;
    for (size_t i = 0, at = 0; i < few.count; i++, at++) {
        Candidate *one = &few.items[i];
        while (many.count - at > few.count - i &&
               llabs(lines_between(one, &many.items[at + 1]) - shift) <
                   llabs(lines_between(one, &many.items[at]) - shift))
            at++;
        Candidate *other = &many.items[at];
        differences += i != 0 ? llabs(lines_between(one, other) - shift) : 0;
        shift = lines_between(one, other);
        if (partners) {
            partners[(one->is_new ? other : one)->number] = (one->is_new ? one : other)->number;
            one->is_matched = other->is_matched = true;
        }
    }
    return differences;
}

/* The first may have stayed where it was, or have moved as far as the last. */
static void match_namesakes(Candidates old, Candidates new, uint32_t *partners) {
    Candidates few = old.count <= new.count ? old : new;
    Candidates many = old.count <= new.count ? new : old;
    if (few.count == 0)
        return;
    int64_t shift = lines_between(&few.items[few.count - 1], &many.items[many.count - 1]);
    bool has_moved = align(few, many, shift, NULL) < align(few, many, 0, NULL);
    align(few, many, has_moved ? shift : 0, partners);
}

/* Leaves only the candidates that find no partner. */
static void match_by(Candidates *all, FileLikeness likeness, uint32_t *partners) {
    Candidate *items = all->items;
    for (size_t i = 0; i < all->count; i++)
        items[i].key = key_of(items[i].site, likeness);
    sort_items_inline(items, all->count, sizeof *items, compare_candidates);
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        size_t old = 0;
        for (; end < all->count && site_compare(&items[first].key, &items[end].key) == 0; end++)
            old += !items[end].is_new;
        match_namesakes((Candidates){items + first, old},
                        (Candidates){items + first + old, end - first - old}, partners);
    }
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (!items[i].is_matched)
            items[kept++] = items[i];
    }
    all->count = kept;
}

uint32_t *sites_match(const Sites *old, const Sites *new) {
    Candidates all = {heap_allocate_zeroed(old->all.count + new->all.count, sizeof(Candidate)), 0};
    uint32_t *partners = all.items ? heap_allocate_zeroed(old->all.count, sizeof *partners) : NULL;
    for (uint32_t i = 0; partners && i < old->all.count; i++) {
        all.items[all.count++] = (Candidate){.site = &old->all.items[i], .number = i};
        partners[i] = NO_NUMBER;
    }
    for (uint32_t i = 0; partners && i < new->all.count; i++)
        all.items[all.count++] =
            (Candidate){.site = &new->all.items[i], .number = i, .is_new = true};
    for (FileLikeness likeness = SAME_PATH; partners && likeness <= ANY_FILE; likeness++)
        match_by(&all, likeness, partners);
    heap_free(all.items);
    return partners;
}
