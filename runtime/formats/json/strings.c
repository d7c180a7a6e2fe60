#include "runtime/formats/json/strings.h"

#include "runtime/base/heap.h"
#include "runtime/base/utf8.h"

json_t *json_of_text(TimelineText text) {
    json_t *string = json_stringn(text.length != 0 ? text.bytes : "", text.length);
    char *mended = string ? NULL : heap_allocate_zeroed(text.length, sizeof UTF8_REPLACEMENT);
    if (!mended)
        return string;
    char *at = mended;
    for (const char *from = text.bytes, *end = from + text.length; from != end;)
        at = utf8_copy_mended(at, &from, end);
    string = json_stringn_nocheck(mended, (size_t)(at - mended));
    heap_free(mended);
    return string;
}
