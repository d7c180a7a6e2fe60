#include "runtime/formats/json/indenter.h"

enum {
    INDENT_WIDTH = 2
};

static char *put_new_line(char *at, size_t depth) {
    *at++ = '\n';
    memset(at, ' ', depth * INDENT_WIDTH);
    return at + depth * INDENT_WIDTH;
}

bool indenter_add(Indenter *indenter, const OutputBuffer *json, OutputBuffer *out) {
    Indenter state = *indenter;
    for (const char *from = json->items, *end = from + json->count; from != end;) {
        /* Enough for one line. */
        if (!ARRAY_RESERVE(*out, 2 * (size_t)(end - from) + state.depth * INDENT_WIDTH + 1))
            return false;
        char *at = out->items + out->count;
        bool opened = state.previous == '{' || state.previous == '[';
        bool closes = !state.quoted && (*from == '}' || *from == ']');
        state.depth -= closes;
        if (opened != closes || state.previous == ',')
            at = put_new_line(at, state.depth);
        do {
            char byte = *at++ = *from++;
            if (state.quoted) {
                state.quoted = state.escaped || byte != '"';
                state.escaped = !state.escaped && byte == '\\';
                continue;
            }
            state.previous = byte;
            state.quoted = byte == '"';
            state.depth += byte == '{' || byte == '[';
            if (byte == ':')
                *at++ = ' ';
            if (byte == ',' || byte == '{' || byte == '[')
                break;
        } while (from != end && (state.quoted || (*from != '}' && *from != ']')));
        out->count = (size_t)(at - out->items);
    }
    *indenter = state;
    return true;
}
