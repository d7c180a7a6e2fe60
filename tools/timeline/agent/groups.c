#include "tools/timeline/agent/groups.h"

#include "runtime/query/filter.h"
#include "tools/timeline/tool.h"

#include <ctype.h>

enum {
    VALUE_BYTES = 64
};

_Static_assert((MOST_TAG_LABELS + 1) * (LABEL_NAME_ROOM + 3 * VALUE_BYTES + 4) < GROUP_LABELS_ROOM,
               "every label fits");

static bool name_is_taken(const TagLabels *labels, const char *name) {
    static const char *const own[] = {"program", "kind", "stream", "name", "file", "line", "le"};
    bool is_taken = false;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        is_taken |= strcmp(name, own[i]) == 0;
    for (size_t i = 0; i < labels->count; i++)
        is_taken |= strcmp(name, labels->names[i]) == 0;
    return is_taken;
}

bool tag_labels_choose(TagLabels *labels, OptionValues tags) {
    if (tags.count > MOST_TAG_LABELS) {
        fail("--label may be given %d times at most", MOST_TAG_LABELS);
        return false;
    }
    for (; labels->count < tags.count; labels->count++) {
        const char *tag = labels->tags[labels->count] = tags.items[labels->count];
        if (!isalpha((unsigned char)*tag) || strlen(tag) >= LABEL_NAME_ROOM || strpbrk(tag, "=,")) {
            fail("--label takes a tag's key, of up to %d bytes and starting with a letter, not "
                 "\"%s\"",
                 LABEL_NAME_ROOM - 1, tag);
            return false;
        }
        char *name = labels->names[labels->count];
        for (size_t i = 0; tag[i]; i++)
            name[i] = isalnum((unsigned char)tag[i]) ? tag[i] : '_';
        if (name_is_taken(labels, name)) {
            fail("--label %s: the metrics already have a label called %s", tag, name);
            return false;
        }
    }
    return true;
}

static char *put_label(char *at, const char *name, const char *value, size_t length) {
    length = length > VALUE_BYTES ? text_cut_length(value, VALUE_BYTES) : length;
    return length != 0
               ? exposition_put_label(at, name, (TimelineText){value, (uint32_t)length, false})
               : at;
}

void group_labels_of(const Origin *origin, const TagLabels *chosen, char group[GROUP_LABELS_ROOM]) {
    TimelineText program = origin_program(origin);
    *group = '\0';
    char *at = put_label(group, "program", program.bytes, program.length);
    for (size_t i = 0; i < chosen->count; i++) {
        TimelineText value;
        if (origin_find_tag(origin, text_of(chosen->tags[i]), &value))
            at = put_label(at, chosen->names[i], value.bytes, value.length);
    }
}
