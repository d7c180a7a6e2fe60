/* Telling valid UTF-8 from stray bytes, and mending those. */
#ifndef TIMELINE_RUNTIME_UTF8_H
#define TIMELINE_RUNTIME_UTF8_H

#include <string.h>

#define UTF8_REPLACEMENT "\xef\xbf\xbd" /* U+FFFD */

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

/* Copies the character at `*from`, or U+FFFD for a stray byte, and moves `*from` past it. Returns
 * the place after the copy, where it may have stored one more byte. */
static inline char *utf8_copy_mended(char *at, const char **from, const char *end) {
    const char *start = (*from)++;
    size_t size = *start & 0x80 ? utf8_character_length(start, (size_t)(end - start)) : 1;
    if (size == 0)
        return stpcpy(at, UTF8_REPLACEMENT);
    for (*from = start + size; start != *from;)
        *at++ = *start++;
    return at;
}

#endif
