#include "runtime/formats/drawing/print.h"

#include "runtime/base/hints.h"
#include "runtime/base/utf8.h"

/* Not 0 if any of the eight bytes is other than ASCII that JSON takes as it is. */
static inline uint64_t special_bytes(uint64_t word) {
    const uint64_t ones = 0x0101010101010101U;
    uint64_t quotes = word ^ '"' * ones, backslashes = word ^ '\\' * ones;
    return (word | (word - ' ' * ones) | (quotes - ones) | (backslashes - ones)) & 0x80 * ones;
}

/* Copies text, and returns whether that was all there was to do. It reads no byte beyond it. */
static inline bool copy_if_plain(char *at, const char *text, size_t length) {
    uint64_t word, special = 0;
    if (length >= 8) {
        for (size_t done = 0; done < length - 8; done += 8) {
            memcpy(&word, text + done, 8);
            memcpy(at + done, &word, 8);
            special |= special_bytes(word);
        }
        memcpy(&word, text + length - 8, 8);
        memcpy(at + length - 8, &word, 8);
    } else if (length >= 4) {
        uint32_t halves[2];
        memcpy(&halves[0], text, 4);
        memcpy(&halves[1], text + length - 4, 4);
        memcpy(at, &halves[0], 4);
        memcpy(at + length - 4, &halves[1], 4);
        word = halves[0] | (uint64_t)halves[1] << 32;
    } else {
        word = 0x2020202020202020U;
        for (size_t i = 0; i < length; i++)
            word = word << 8 | (unsigned char)(at[i] = text[i]);
    }
    return (special | special_bytes(word)) == 0;
}

/* Prints the character at `*from`, and moves that past it. */
ALWAYS_INLINE char *print_character(char *at, const char **from, const char *end, bool for_json) {
    unsigned char byte = (unsigned char)**from;
    if (byte >= 0x80)
        return utf8_copy_mended(at, from, end);
    ++*from;
    if (byte == 0)
        return PRINT_LITERAL(at, UTF8_REPLACEMENT);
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

static NEVER_INLINE char *print_special_text(char *at, TimelineText text, bool for_json) {
    for (const char *from = text.bytes, *end = from + text.length; from != end;) {
        size_t step = LESSER((size_t)(end - from), 8);
        if (!PREFERS_SIZE && step == 8 && copy_if_plain(at, from, 8)) {
            at += 8;
            from += 8;
            continue;
        }
        for (const char *stop = from + step; from < stop;)
            at = print_character(at, &from, end, for_json);
    }
    return text.cut ? PRINT_LITERAL(at, "\xe2\x80\xa6") : at;
}

char *print_text(char *at, TimelineText text, bool for_json) {
    if (!PREFERS_SIZE && LIKELY(!text.cut && copy_if_plain(at, text.bytes, text.length)))
        return at + text.length;
    return print_special_text(at, text, for_json);
}

/* The character at `*from` as it would be printed, in a number. Moves `*from` past it. */
static COLD NEVER_INLINE uint32_t take_character(const char **from, const char *end) {
    char bytes[4] = {0};
    uint32_t character;
    print_character(bytes, from, end, false);
    memcpy(&character, bytes, sizeof character);
    return character;
}

bool print_texts_match(TimelineText a, TimelineText b) {
    const char *a_end = a.bytes + a.length, *b_end = b.bytes + b.length;
    while (a.bytes != a_end && b.bytes != b_end) {
        if (take_character(&a.bytes, a_end) != take_character(&b.bytes, b_end))
            return false;
    }
    return a.bytes == a_end && b.bytes == b_end && a.cut == b.cut;
}
