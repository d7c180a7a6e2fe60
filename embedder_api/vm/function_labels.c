#include "function_labels.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_ROOM = 64,
    MAX_ROOM = 1 << 17, /* a table that is half full at this size starts afresh */
    MAX_ADDRESSES = 1 << 13,
    ADDRESSES_PER_ROOM = 4
};

uint64_t labels_mix(uint64_t key, uint64_t word) {
    key = (key ^ word) * 0x9e3779b97f4a7c15u;
    return key ^ key >> 32;
}

uint64_t labels_mix_text(uint64_t key, const char *text, size_t length) {
    uint64_t word;
    key = labels_mix(key, length);
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        key = labels_mix(key, word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | (unsigned char)*text++;
    return labels_mix(key, word);
}

static LabelEntry *entry_for(LabelEntry *table, size_t room, uint64_t key) {
    size_t at = (size_t)key & (room - 1);
    while (table[at].label && table[at].key != key)
        at = (at + 1) & (room - 1);
    return &table[at];
}

TimelineLabel labels_look_up(const FunctionLabels *labels, uint64_t key) {
    return labels->by_key ? entry_for(labels->by_key, labels->key_room, key)->label : 0;
}

static void renew_cache(FunctionLabels *labels) {
    size_t room = ADDRESSES_PER_ROOM * labels->key_room;
    room = room < MAX_ADDRESSES ? room : MAX_ADDRESSES;
    free(labels->by_address);
    labels->by_address =
        labels->addresses_watched && room ? calloc(room, sizeof(LabelEntry)) : NULL;
    labels->address_mask = room - 1;
}

static bool make_room(FunctionLabels *labels) {
    bool afresh = labels->key_room == 0 || labels->key_room == MAX_ROOM;
    size_t room = afresh ? FIRST_ROOM : 2 * labels->key_room;
    LabelEntry *table = calloc(room, sizeof *table);
    if (!table)
        return false;
    if (afresh)
        labels->key_count = 0;
    else
        for (size_t i = 0; i < labels->key_room; i++)
            if (labels->by_key[i].label)
                *entry_for(table, room, labels->by_key[i].key) = labels->by_key[i];
    free(labels->by_key);
    labels->by_key = table;
    labels->key_room = room;
    renew_cache(labels);
    return true;
}

void labels_remember(FunctionLabels *labels, uint64_t key, TimelineLabel label) {
    if (!label || (2 * labels->key_count >= labels->key_room && !make_room(labels)))
        return;
    *entry_for(labels->by_key, labels->key_room, key) = (LabelEntry){key, label};
    labels->key_count++;
}

void labels_set_addresses_watched(FunctionLabels *labels, bool watched) {
    labels->addresses_watched = watched;
    renew_cache(labels);
}

void labels_free(FunctionLabels *labels) {
    free(labels->by_address);
    free(labels->by_key);
    *labels = (FunctionLabels){0};
}
