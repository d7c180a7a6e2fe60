#include "runtime/export/print.h"

#include "runtime/base/hints.h"
#include "runtime/base/utf8.h"

#include <jansson.h>
#include <stdlib.h>

/* Viewers parse by recursion. */
enum {
    PRINT_MAX_JSON_DEPTH = 64
};

/* Whether all eight bytes are ASCII that JSON takes as it is. */
static inline bool word_is_plain(uint64_t word) {
    const uint64_t ones = 0x0101010101010101U;
    uint64_t quotes = word ^ '"' * ones, backslashes = word ^ '\\' * ones;
    return ((word | (word - ' ' * ones) | (quotes - ones) | (backslashes - ones)) & 0x80 * ones) ==
           0;
}

/* Prints the character at `*from`, and moves that past it. */
ALWAYS_INLINE char *print_character(char *at, const char **from, const char *end, bool for_json) {
    const char *start = (*from)++;
    unsigned char byte = (unsigned char)*start;
    if (byte >= 0x80 || byte == 0) {
        size_t size = utf8_character_length(start, (size_t)(end - start));
        if (size == 0)
            return PRINT_LITERAL(at, "\xef\xbf\xbd");
        for (*from = start + size; start != *from;)
            *at++ = *start++;
        return at;
    }
    if (for_json && (byte < ' ' || byte == '"' || byte == '\\')) {
        *at++ = '\\';
        if (byte == '\n' || byte == '\t') {
            byte = byte == '\n' ? 'n' : 't';
        } else if (byte < ' ') {
            at = PRINT_LITERAL(at, "u00");
            *at++ = (char)('0' + byte / 16);
            byte = (unsigned char)"0123456789abcdef"[byte % 16];
        }
    }
    *at++ = (char)byte;
    return at;
}

char *print_text(char *at, TimelineText text, bool for_json) {
    const char *from = text.bytes, *end = from + text.length;
    while (from != end) {
        uint64_t word;
        size_t left = (size_t)(end - from), step = LESSER(left, sizeof word);
        if (text.length >= sizeof word) {
            /* The last word is read so that it ends with the text. */
            memcpy(&word, from + step - sizeof word, sizeof word);
            if (word_is_plain(word)) {
                word >>= 8 * (sizeof word - step);
                memcpy(at, &word, sizeof word);
                at += step;
                from += step;
                continue;
            }
        }
        for (const char *stop = from + step; from < stop;)
            at = print_character(at, &from, end, for_json);
    }
    return text.cut ? PRINT_LITERAL(at, "\xe2\x80\xa6") : at;
}

bool print_texts_match(TimelineText a, TimelineText b) {
    const char *from[] = {a.bytes, b.bytes}, *end[] = {a.bytes + a.length, b.bytes + b.length};
    while (from[0] != end[0] && from[1] != end[1]) {
        char printed[2][4] = {{0}};
        for (size_t side = 0; side < 2; side++)
            print_character(printed[side], &from[side], end[side], false);
        if (memcmp(printed[0], printed[1], sizeof printed[0]) != 0)
            return false;
    }
    return from[0] == end[0] && from[1] == end[1] && a.cut == b.cut;
}

static uint32_t escaped_code(const char *escape) {
    char digits[5] = {0};
    memcpy(digits, escape + 2, 4);
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* Newer versions of Perfetto refuse an escaped surrogate pair. */
static char *print_surrogates(char *at, const char *escapes) {
    uint32_t code =
        0x10000 + ((escaped_code(escapes) & 0x3ff) << 10 | (escaped_code(escapes + 6) & 0x3ff));
    *at++ = (char)(0xf0 | code >> 18);
    for (int shift = 12; shift >= 0; shift -= 6)
        *at++ = (char)(0x80 | (code >> shift & 0x3f));
    return at;
}

char *print_checked_json(char *at, TimelineText json) {
    /* jansson reads past a NUL that follows a number. */
    if (json.cut || json.length == 0 || memchr(json.bytes, 0, json.length))
        return NULL;
    json_t *parsed =
        json_loadb(json.bytes, json.length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    if (!parsed)
        return NULL;
    json_decref(parsed);
    int depth = 0;
    bool quoted = false;
    for (const char *from = json.bytes; from != json.bytes + json.length; from++) {
        if (*from == '\\' && from[1] == 'u' && escaped_code(from) >> 10 == 0xd800 >> 10) {
            at = print_surrogates(at, from);
            from += 11;
            continue;
        }
        if (*from == '\\')
            *at++ = *from++;
        else if (*from == '"')
            quoted = !quoted;
        else if (!quoted)
            depth += (*from == '[' || *from == '{') - (*from == ']' || *from == '}');
        if (depth > PRINT_MAX_JSON_DEPTH)
            return NULL;
        if (quoted || (unsigned char)*from > ' ')
            *at++ = *from;
    }
    return at;
}
