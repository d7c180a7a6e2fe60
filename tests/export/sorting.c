#include "runtime/base/sort.h"
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

typedef struct Item {
    uint32_t key, double_key, inverse;
} Item;

static int compare_items(const void *a, const void *b) {
    uint32_t first = ((const Item *)a)->key, second = ((const Item *)b)->key;
    return (first > second) - (first < second);
}

TEST(sorting_in_place_agrees_with_qsort) {
    Item ours[200], theirs[200];
    uint32_t state = 1;
    sort_items(NULL, 0, sizeof(Item), compare_items);
    for (uint32_t round = 0; round < 800; round++) {
        uint32_t count = round / 4;
        for (uint32_t i = 0; i < count; i++) {
            state = state * 1664525 + 1013904223;
            uint32_t keys[] = {i, count - i, state >> 8, state >> 29}, key = keys[round % 4];
            ours[i] = theirs[i] = (Item){key, 2 * key, ~key};
        }
        sort_items(ours, count, sizeof(Item), compare_items);
        qsort(theirs, count, sizeof(Item), compare_items);
        ck_assert_int_eq(memcmp(ours, theirs, count * sizeof(Item)), 0);
    }
}
END_TEST
