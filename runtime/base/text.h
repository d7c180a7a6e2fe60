/* Cutting text to a limit. */
#ifndef TIMELINE_RUNTIME_TEXT_H
#define TIMELINE_RUNTIME_TEXT_H

#include <stddef.h>

/* The most bytes, up to `limit`, that split no character. The text is longer than `limit`. */
size_t text_cut_length(const char *text, size_t limit);

/* Copies text and its NUL into `room` bytes, at least 4, ending it with an ellipsis if it is cut.
 * Returns its new length. */
size_t text_copy_marked(char *copy, size_t room, const char *text);

#endif
