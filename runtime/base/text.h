/* Comparing text, and cutting it to a limit. */
#ifndef TIMELINE_RUNTIME_TEXT_H
#define TIMELINE_RUNTIME_TEXT_H

#include <string.h>
#include <timeline/trace.h>

static inline TimelineText text_of(const char *string) {
    return (TimelineText){string, (uint32_t)strlen(string), false};
}

static inline bool text_is(TimelineText text, const char *string) {
    return text.length == strlen(string) && memcmp(text.bytes, string, text.length) == 0;
}

static inline bool text_starts_with(TimelineText text, const char *prefix) {
    return text.length >= strlen(prefix) && memcmp(text.bytes, prefix, strlen(prefix)) == 0;
}

static inline bool string_ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string);
    return length >= strlen(suffix) && strcmp(string + length - strlen(suffix), suffix) == 0;
}

/* Without the spaces and tabs at its ends. */
static inline TimelineText text_trimmed(TimelineText text) {
    for (; text.length != 0 && (*text.bytes == ' ' || *text.bytes == '\t'); text.length--)
        text.bytes++;
    while (text.length != 0 &&
           (text.bytes[text.length - 1] == ' ' || text.bytes[text.length - 1] == '\t'))
        text.length--;
    return text;
}

/* Takes the next item that is not blank from a list with commas, and trims it. False at the end. */
static inline bool list_take(const char **list, TimelineText *item) {
    const char *start = *list + strspn(*list, ", \t");
    *list = start + strcspn(start, ",");
    *item = text_trimmed((TimelineText){start, (uint32_t)(*list - start), false});
    return item->length != 0;
}

/* The value's bytes are NULL if there was no "=". */
typedef struct TextPair {
    TimelineText key, value;
} TextPair;

/* The same for a list such as "release=1.4,zone=b". */
static inline bool list_take_pair(const char **list, TextPair *pair) {
    TimelineText item;
    if (!list_take(list, &item))
        return false;
    uint32_t key = (uint32_t)strcspn(item.bytes, ",=");
    *pair = (TextPair){.key = text_trimmed((TimelineText){item.bytes, key, false})};
    if (key < item.length)
        pair->value =
            text_trimmed((TimelineText){item.bytes + key + 1, item.length - key - 1, false});
    return true;
}

static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

/* The most bytes, up to `limit`, that split no character. The text is longer than `limit`. */
size_t text_cut_length(const char *text, size_t limit);

/* Copies text and its NUL into `room` bytes, at least 4, ending it with an ellipsis if it is cut.
 * Returns its new length. */
size_t text_copy_marked(char *copy, size_t room, const char *text);

#endif
