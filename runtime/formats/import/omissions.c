#include "runtime/formats/import/omissions.h"

#include "runtime/base/hints.h"
#include "runtime/base/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    NAMES_SHOWN = 8,
    NAME_BYTES_SHOWN = 48
};

bool omissions_add(Omissions *omissions, OmissionKind kind, TimelineText name) {
    TextNumbering *names = &omissions->kinds[kind].names;
    omissions->kinds[kind].count++;
    return name.length == 0 || names->texts.count > NAMES_SHOWN ||
           text_numbering_add(names, name.bytes, LESSER(name.length, NAME_BYTES_SHOWN)) !=
               NO_NUMBER;
}

bool omissions_warn(const Omissions *omissions, const char *input_name, Warnings *warnings) {
    static const char *const wording[OMISSION_KINDS][2] = {
        [OMITTED_PHASE] = {"event", " whose phase has no equivalent"},
        [OMITTED_METADATA_EVENT] = {"metadata event", ""},
        [OMITTED_FIELD] = {"field", " of events"},
        [OMITTED_SECTION] = {"item", " beside the events"},
        [OMITTED_COUNTER] = {"counter value", " with no number"},
        [OMITTED_ARGUMENT] = {"argument", " with no place in a trace"},
        [OMITTED_ARROW] = {"flow event", " with no other end"},
        [OMITTED_END] = {"end", " with no begin"}};
    for (size_t kind = 0; kind < OMISSION_KINDS; kind++) {
        uint64_t count = omissions->kinds[kind].count;
        const TextNumbering *names = &omissions->kinds[kind].names;
        char list[(NAMES_SHOWN + 1) * (NAME_BYTES_SHOWN + 2)] = "";
        for (size_t i = 0, used = 0; i < names->texts.count; i++)
            used += (size_t)snprintf(list + used, sizeof list - used, "%s %s", i == 0 ? ":" : ",",
                                     i < NAMES_SHOWN ? names->texts.items[i].bytes : "...");
        if (count != 0 &&
            !warnings_add(warnings, "%s: left out %" PRIu64 " %s%s%s%s", input_name, count,
                          wording[kind][0], plural(count), wording[kind][1], list))
            return false;
    }
    return true;
}

void omissions_free(Omissions *omissions) {
    for (size_t kind = 0; kind < OMISSION_KINDS; kind++)
        text_numbering_free(&omissions->kinds[kind].names);
}
