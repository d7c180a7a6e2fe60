#include "runtime/formats/drawing/print.h"

#include "runtime/base/hints.h"

#include <math.h>
#include <stdio.h>

#define EIGHT_DIGITS_LIMIT 100000000U
#define EIGHT_ZEROS UINT64_C(0x3030303030303030)

/* The eight digits of a number below 10^8, as bytes from 0 to 9, the first lowest. */
static inline uint64_t eight_digits(uint32_t number) {
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007fU;
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000fU;
    return tens | (pairs - tens * 10) << 8;
}

NEVER_INLINE char *print_unsigned(char *at, uint64_t number) {
    const uint32_t limit = EIGHT_DIGITS_LIMIT;
    uint64_t digits = eight_digits((uint32_t)(number < limit ? number : number % limit));
    int zero_bits = 0;
    if (number < limit)
        zero_bits = __builtin_ctzll(digits | UINT64_C(1) << 56) & 56;
    else
        at = print_unsigned(at, number / limit);
    digits = (digits + EIGHT_ZEROS) >> zero_bits;
    memcpy(at, &digits, sizeof digits);
    return at + 8 - zero_bits / 8;
}

char *print_microseconds(char *at, uint64_t nanoseconds) {
    if (PREFERS_SIZE || nanoseconds >= EIGHT_DIGITS_LIMIT) {
        at = print_unsigned(at, nanoseconds / 1000);
        *at = '.';
        return print_thousandths(at + 1, (uint32_t)(nanoseconds % 1000));
    }
    uint64_t digits = eight_digits((uint32_t)nanoseconds);
    int zero_bits = __builtin_ctzll(digits | UINT64_C(1) << 32) & 56;
    digits += EIGHT_ZEROS;
    uint64_t whole = digits >> zero_bits;
    uint32_t fraction = (uint32_t)(digits >> 40 << 8 | '.');
    memcpy(at, &whole, sizeof whole);
    return print_bytes(at + 5 - zero_bits / 8, &fraction, sizeof fraction);
}

char *print_signed(char *at, int64_t number) {
    *at = '-';
    return print_unsigned(at + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
}

char *print_hex(char *at, uint64_t number) {
    at = PRINT_LITERAL(at, "0x");
    for (int shift = (63 - __builtin_clzll(number | 1)) / 4 * 4; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[number >> shift & 15];
    return at;
}

const char *print_name_of_double(double number) {
    if (isfinite(number))
        return NULL;
    return isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

/* (a * b) >> shift, for a shift from 1 to 127. 32-bit machines have no wider type. */
static uint64_t multiply_and_shift(uint64_t a, uint64_t b, int shift) {
    uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b;
    uint64_t cross = (a >> 32) * b_low + (a_low * b_low >> 32);
    uint64_t other = a_low * (b >> 32) + (uint32_t)cross;
    uint64_t high = (a >> 32) * (b >> 32) + (cross >> 32) + (other >> 32);
    return shift >= 64 ? high >> (shift - 64) : high << (64 - shift) | a * b >> shift;
}

/* The fewest digits that lie nearer to a positive number than to its neighbours. It is scaled by
 * a power of ten to 18 digits or so, exactly, which 128 bits allow from 1e-9 to 1e15. */
static char *print_shortest(char *at, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    uint64_t quarters = 4 * (fraction | UINT64_C(1) << 52);
    int exponent = (int)(bits >> 52) - 1023;
    int decimals = 17 - ((exponent + 4096) * 1233 / 4096 - 1233);
    uint64_t fives = 1;
    for (uint64_t power = 5, left = (uint64_t)decimals; left != 0; left /= 2, power *= power)
        fives *= left & 1 ? power : 1;
    int shift = 54 - exponent - decimals;
    uint64_t below = multiply_and_shift(quarters - (fraction ? 2 : 1), fives, shift);
    uint64_t digits = multiply_and_shift(quarters, fives, shift);
    uint64_t highest = multiply_and_shift(quarters + 2, fives, shift) - 1;
    bool round_up = false;
    for (; decimals > 4 && highest / 10000 > below / 10000; decimals -= 4) {
        round_up = digits % 10000 >= 5000;
        below /= 10000, digits /= 10000, highest /= 10000;
    }
    for (; decimals > 1 && highest / 10 > below / 10; decimals--) {
        round_up = digits % 10 >= 5;
        below /= 10, digits /= 10, highest /= 10;
    }
    digits += digits == below || (round_up && digits < highest);

    char text[2 * PRINT_NUMBER_BYTES + PRINT_SLACK];
    memset(text, '0', PRINT_NUMBER_BYTES);
    char *first = text + PRINT_NUMBER_BYTES, *point = print_unsigned(first, digits) - decimals;
    first = first < point ? first : point - 1;
    memcpy(at, first, 16);
    at += point - first;
    *at++ = '.';
    memcpy(at, point, PRINT_SLACK);
    return at + decimals;
}

char *print_double(char *at, double number) {
    if (signbit(number)) {
        *at++ = '-';
        number = -number;
    }
    if (number < 1e18 && number == (double)(int64_t)number)
        return PRINT_LITERAL(print_signed(at, (int64_t)number), ".0");
    if (number >= 1e-9 && number < 1e15)
        return print_shortest(at, number);
    /* A digit, the locale's point, 16 digits and the exponent. */
    char text[2 * PRINT_NUMBER_BYTES];
    (void)snprintf(text, sizeof text, "%.16e", number);
    const char *decimals = strrchr(text, 'e') - 16;
    *at++ = text[0];
    *at++ = '.';
    return print_bytes(at, decimals, strlen(decimals));
}
