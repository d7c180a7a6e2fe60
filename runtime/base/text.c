#include "runtime/base/text.h"

#include <string.h>

size_t text_cut_length(const char *text, size_t limit) {
    for (size_t back = 0; back <= 3 && back <= limit; back++) {
        if (((unsigned char)text[limit - back] & 0xc0) != 0x80)
            return limit - back;
    }
    return limit; /* not UTF-8, so there is no character to split */
}

size_t text_copy_marked(char *copy, size_t room, const char *text) {
    static const char ellipsis[] = "\xe2\x80\xa6";
    size_t length = strnlen(text, room);
    if (length < room) {
        memcpy(copy, text, length + 1);
        return length;
    }
    length = text_cut_length(text, room - sizeof ellipsis);
    memcpy(copy, text, length);
    memcpy(copy + length, ellipsis, sizeof ellipsis);
    return length + sizeof ellipsis - 1;
}
