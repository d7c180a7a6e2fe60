#include "runtime/base/decimal.h"

#include "runtime/base/hints.h"

enum {
    MAX_EXPONENT = 100000
};

static bool is_digit(const char *at, const char *end) {
    return at != end && *at >= '0' && *at <= '9';
}

/* Steps over a sign, and says whether it was a minus. */
static bool take_minus(const char **at, const char *end) {
    bool minus = *at != end && **at == '-';
    *at += minus || (*at != end && **at == '+');
    return minus;
}

static bool read_exponent(const char *at, const char *end, int64_t *exponent) {
    if (*at != 'e' && *at != 'E')
        return false;
    at++;
    bool negative = take_minus(&at, end);
    if (!is_digit(at, end))
        return false;
    int64_t size = 0;
    for (; is_digit(at, end); at++)
        size = LESSER(size * 10 + (*at - '0'), MAX_EXPONENT);
    *exponent += negative ? -size : size;
    return at == end;
}

bool decimal_read(TimelineText text, int shift, int64_t *number) {
    const char *at = text.bytes;
    const char *end = at + text.length;
    bool negative = take_minus(&at, end);
    uint64_t digits = 0;
    int64_t exponent = shift;
    bool has_digit = false;
    bool in_fraction = false;
    for (; at != end; at++) {
        if (is_digit(at, end)) {
            bool fits = digits < UINT64_MAX / 10;
            digits = fits ? digits * 10 + (uint64_t)(*at - '0') : digits;
            exponent += (int64_t)!fits - (int64_t)in_fraction;
            has_digit = true;
        } else if (*at == '.' && !in_fraction) {
            in_fraction = true;
        } else {
            break;
        }
    }
    if (!has_digit || (at != end && !read_exponent(at, end, &exponent)))
        return false;
    for (; exponent < 0 && digits != 0; exponent++)
        digits = digits / 10 + (exponent == -1 && digits % 10 >= 5);
    for (; exponent > 0 && digits != 0; exponent--) {
        if (__builtin_mul_overflow(digits, 10, &digits))
            return false;
    }
    if (digits > INT64_MAX)
        return false;
    *number = negative ? -(int64_t)digits : (int64_t)digits;
    return true;
}
