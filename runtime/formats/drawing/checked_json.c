#include "runtime/formats/drawing/print.h"

#include "runtime/base/hints.h"
#include "runtime/platform/thread.h"

#include <jansson.h>
#include <stdlib.h>

/* Viewers parse by recursion. */
enum {
    PRINT_MAX_JSON_DEPTH = 64
};

static COLD uint32_t escaped_code(const char *escape) {
    char digits[5] = {0};
    memcpy(digits, escape + 2, 4);
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* Newer versions of Perfetto refuse an escaped surrogate pair. */
static COLD char *print_surrogates(char *at, const char *escapes) {
    uint32_t code =
        0x10000 + ((escaped_code(escapes) & 0x3ff) << 10 | (escaped_code(escapes + 6) & 0x3ff));
    *at++ = (char)(0xf0 | code >> 18);
    for (int shift = 12; shift >= 0; shift -= 6)
        *at++ = (char)(0x80 | (code >> shift & 0x3f));
    return at;
}

char *print_checked_json(char *at, TimelineText json) {
    /* jansson reads past a NUL that follows a number, and it calls malloc. */
    if (json.cut || json.length == 0 || memchr(json.bytes, 0, json.length) ||
        thread_role.signal_safe)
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
