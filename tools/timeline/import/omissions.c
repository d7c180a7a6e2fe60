#include "tools/timeline/import/omissions.h"

#include "tools/timeline/tool.h"

#include <inttypes.h>

enum {
    NAMES_SHOWN = 8,
    NAME_BYTES_SHOWN = 48
};

void omit(Omissions *omissions, OmissionKind kind, TimelineText name) {
    TextNumbering *names = &omissions->kinds[kind].names;
    omissions->kinds[kind].count++;
    if (name.length != 0 && names->texts.count <= NAMES_SHOWN)
        need_number(text_numbering_add(names, name.bytes, LESSER(name.length, NAME_BYTES_SHOWN)));
}

void omissions_print(const Omissions *omissions, const char *input_name, bool all) {
    static const char *const wording[OMISSION_KINDS][2] = {
        [OMITTED_PHASE] = {"event", " whose phase has no equivalent"},
        [OMITTED_METADATA_EVENT] = {"metadata event", ""},
        [OMITTED_FIELD] = {"field", " of events"},
        [OMITTED_SECTION] = {"item", " beside the events"},
        [OMITTED_COUNTER] = {"counter value", " with no number"},
        [OMITTED_ARGUMENT] = {"argument", " with no place in a trace"},
        [OMITTED_ARROW] = {"flow event", " with no other end"},
        [OMITTED_END] = {"end", " with no begin"}};
    for (size_t kind = all ? 0 : OMITTED_END; kind < OMISSION_KINDS; kind++) {
        uint64_t count = omissions->kinds[kind].count;
        const TextNumbering *names = &omissions->kinds[kind].names;
        char list[(NAMES_SHOWN + 1) * (NAME_BYTES_SHOWN + 2)] = "";
        for (size_t i = 0, used = 0; i < names->texts.count; i++)
            used += (size_t)snprintf(list + used, sizeof list - used, "%s %s", i == 0 ? ":" : ",",
                                     i < NAMES_SHOWN ? names->texts.items[i].bytes : "...");
        if (count != 0)
            note("%s: left out %" PRIu64 " %s%s%s%s", input_name, count, wording[kind][0],
                 plural(count), wording[kind][1], list);
    }
}

void omissions_free(Omissions *omissions) {
    for (size_t kind = 0; kind < OMISSION_KINDS; kind++)
        text_numbering_free(&omissions->kinds[kind].names);
}
