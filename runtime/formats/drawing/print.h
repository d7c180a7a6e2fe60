/* Numbers and text, written the same in any locale. Each call writes at `at`, where the caller has
 * made room and PRINT_SLACK more, and returns the place after what it wrote. */
#ifndef TIMELINE_RUNTIME_FORMATS_DRAWING_PRINT_H
#define TIMELINE_RUNTIME_FORMATS_DRAWING_PRINT_H

#include <timeline/trace.h>

#include <string.h>

enum {
    PRINT_SLACK = 32,
    PRINT_NUMBER_BYTES = 32,
    PRINT_BYTES_PER_BYTE = 6 /* of text, beside 3 for the ellipsis of text that was cut */
};

static inline char *print_bytes(char *at, const void *bytes, size_t length) {
    memcpy(at, bytes, length);
    return at + length;
}

#define PRINT_LITERAL(at, literal) print_bytes(at, literal, sizeof(literal) - 1)

char *print_unsigned(char *at, uint64_t number);
char *print_signed(char *at, int64_t number);
char *print_hex(char *at, uint64_t number); /* with 0x */

char *print_microseconds(char *at, uint64_t nanoseconds); /* with three decimals */

/* Exactly three digits. */
static inline char *print_thousandths(char *at, uint32_t number) {
    uint32_t hundreds = number * 41 >> 12, rest = number - hundreds * 100, tens = rest * 103 >> 10;
    uint32_t digits = (hundreds | tens << 8 | (rest - tens * 10) << 16) + 0x303030;
    memcpy(at, &digits, sizeof digits);
    return at + 3;
}

/* A finite number, with a point or an exponent, that reads back as the same double. */
char *print_double(char *at, double number);

/* "NaN", "Infinity" or "-Infinity"; NULL for a finite number. */
const char *print_name_of_double(double number);

/* Valid UTF-8, with U+FFFD for each stray byte and each NUL, at which viewers would stop. With
 * `for_json` it is escaped, but not quoted. */
char *print_text(char *at, TimelineText text, bool for_json);

/* Whether print_text gives the same for both. */
bool print_texts_match(TimelineText a, TimelineText b);

/* JSON on one line, and no longer than it was; NULL if it is not JSON that viewers can load. */
char *print_checked_json(char *at, TimelineText json);

#endif
