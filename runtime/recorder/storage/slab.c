#include "runtime/recorder/storage/slab.h"

#include "runtime/base/atomic.h"

static SlabLinks *slab_links(const Slab *slab, void *item) {
    return (SlabLinks *)((char *)item + slab->links_offset);
}

static void *slab_item(const Slab *slab, SlabLinks *links) {
    return links ? (char *)links - slab->links_offset : NULL;
}

static SlabLinks *slab_make(Slab *slab) {
    if (slab->fresh == slab->fresh_end) {
        size_t size = slab->item_size * slab->items_per_region;
        char *items = region_map(slab->type, slab->item_size, size);
        if (!items)
            return NULL;
        slab->fresh = items;
        slab->fresh_end = items + size;
    }
    SlabLinks *links = slab_links(slab, slab->fresh);
    slab->fresh += slab->item_size;
    links->made_before = slab->newest;
    STORE_RELEASE(slab->newest, links); /* pairs with slab_next */
    slab->counts.made++;
    return links;
}

size_t slab_take_many(Slab *slab, void **items, size_t count) {
    lock_acquire(&storage_lock);
    size_t taken = 0;
    for (; taken < count; taken++) {
        SlabLinks *links = slab->free;
        if (links)
            slab->free = links->next_free;
        else if (!(links = slab_make(slab)))
            break;
        items[taken] = slab_item(slab, links);
    }
    slab->counts.in_use += taken;
    lock_release(&storage_lock);
    return taken;
}

void slab_give_many(Slab *slab, void *const *items, size_t count) {
    lock_acquire(&storage_lock);
    for (size_t i = 0; i < count; i++) {
        SlabLinks *links = slab_links(slab, items[i]);
        links->next_free = slab->free;
        slab->free = links;
    }
    slab->counts.in_use -= count;
    lock_release(&storage_lock);
}

void *slab_take(Slab *slab) {
    void *item = NULL;
    slab_take_many(slab, &item, 1);
    return item;
}

void slab_give(Slab *slab, void *item) {
    slab_give_many(slab, &item, 1);
}

void *slab_next(const Slab *slab, void *item) {
    /* Acquire: pairs with slab_make. */
    return slab_item(slab, item ? slab_links(slab, item)->made_before : LOAD_ACQUIRE(slab->newest));
}

SlabCounts slab_counts(const Slab *slab) {
    lock_acquire(&storage_lock);
    SlabCounts counts = slab->counts;
    lock_release(&storage_lock);
    return counts;
}
