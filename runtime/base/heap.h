/* The heap, through the embedder's allocator. Each failure sets the last error. Never call these
 * under a Lock: the allocator is the host's code. */
#ifndef TIMELINE_RUNTIME_HEAP_H
#define TIMELINE_RUNTIME_HEAP_H

#include <stdbool.h>
#include <stddef.h>

void *heap_allocate(size_t size);
void *heap_allocate_zeroed(size_t count, size_t size);
char *heap_copy_string(const char *text);
void heap_free(void *memory);

/* A growing array. Zeroed, it is empty; heap_free(array.items) frees it. */
#define ARRAY_OF(Type)                                                                             \
    struct {                                                                                       \
        Type *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        size_t count, room;                                                                        \
    }

/* Makes room for `more` items after the last. False if out of memory. */
#define ARRAY_RESERVE(array, more)                                                                 \
    ((array).room - (array).count >= (more) ||                                                     \
     heap_grow(&(array).items, &(array).room, (array).count, more,                                 \
               sizeof(__typeof__(*(array).items))))

#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, 1) && ((array).items[(array).count++] = (__VA_ARGS__), true))

/* Adds zeroed items until there is one at `index`. False if out of memory. */
#define ARRAY_REACH(array, index)                                                                  \
    ((array).count > (index) ||                                                                    \
     heap_extend(&(array).items, &(array).count, &(array).room, (size_t)(index) + 1,               \
                 sizeof(__typeof__(*(array).items))))

/* `items` is the address of the array's pointer. */
bool heap_extend(void *items, size_t *count, size_t *room, size_t new_count, size_t item_size);
bool heap_grow(void *items, size_t *room, size_t count, size_t more, size_t item_size);

/* Gives an empty array the items of another, which is left empty. */
#define ARRAY_MOVE(to, from) ((to) = (from), (from).items = NULL, (from).count = (from).room = 0)

#endif
