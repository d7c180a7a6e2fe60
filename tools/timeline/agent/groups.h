/* The labels that tell processes apart: the program's name, and the tags that --label chooses.
 * Processes with the same ones are added up, so their coming and going makes no new series. */
#ifndef TIMELINE_TOOL_AGENT_GROUPS_H
#define TIMELINE_TOOL_AGENT_GROUPS_H

#include "runtime/formats/prometheus/exposition.h"
#include "tools/timeline/command.h"

enum {
    MOST_TAG_LABELS = 8,
    LABEL_NAME_ROOM = 32
};

typedef struct TagLabels {
    const char *tags[MOST_TAG_LABELS];
    char names[MOST_TAG_LABELS][LABEL_NAME_ROOM];
    size_t count;
} TagLabels;

/* On failure it prints why. */
bool tag_labels_choose(TagLabels *labels, OptionValues tags);

void group_labels_of(const Origin *origin, const TagLabels *chosen, char group[GROUP_LABELS_ROOM]);

#endif
