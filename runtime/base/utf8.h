/* Telling valid UTF-8 from stray bytes. */
#ifndef TIMELINE_RUNTIME_UTF8_H
#define TIMELINE_RUNTIME_UTF8_H

#include <stddef.h>

/* The bytes of the character that starts the text, whose first byte is not ASCII; 0 if it is cut
 * short, overlong, a surrogate or past U+10FFFF. */
static inline size_t utf8_character_length(const char *text, size_t length) {
    const unsigned char *bytes = (const unsigned char *)text;
    unsigned lead = bytes[0];
    size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (lead < 0xc2 || lead > 0xf4 || size > length || bytes[1] < lowest || bytes[1] > highest)
        return 0;
    for (size_t i = 2; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    }
    return size;
}

#endif
