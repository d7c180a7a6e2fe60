#include "tools/timeline/analysis/roles.h"

#include "tools/timeline/analysis/filter.h"
#include "tools/timeline/tool.h"

Role role_of(const char *stream, const char *name) {
    static const struct {
        const char *prefix;
        Role role;
    } by_name[] = {{"MinorGC", ROLE_COLLECTION},       {"MajorGC", ROLE_COLLECTION},
                   {"V8.GC", ROLE_COLLECTION},         {"V8.Compile", ROLE_COMPILE},
                   {"V8.Optimize", ROLE_COMPILE},      {"OptFunction", ROLE_COMPILE},
                   {"CodeGen Function", ROLE_COMPILE}, {"InstantiateFunction", ROLE_COMPILE}};
    if (lists_overlap(stream, "GC"))
        return ROLE_COLLECTION;
    if (lists_overlap(stream, "Compiler"))
        return ROLE_COMPILE;
    /* V8's helper threads collect while the program runs, so theirs are not pauses. */
    if (strstr(name, "BACKGROUND"))
        return ROLE_NONE;
    for (size_t i = 0; i < COUNT_OF(by_name); i++) {
        if (text_starts_with(text_of(name), by_name[i].prefix))
            return by_name[i].role;
    }
    return ROLE_NONE;
}

bool may_be_summary(const TimelineRecord *record) {
    return record->stream.length == 0 && record->kind == TIMELINE_KIND_SPAN &&
           text_starts_with(record->name, "Total ");
}

bool is_summary(const TimelineRecord *record) {
    for (size_t i = 0; may_be_summary(record) && i < record->arg_count; i++) {
        if (text_is(record->args[i].key, "avg ms"))
            return true;
    }
    return false;
}

const TimelineField *detail_among(const TimelineField *fields, size_t count) {
    const TimelineField *detail = NULL;
    for (size_t i = 0; i < count; i++) {
        if (fields[i].value.type == TIMELINE_TYPE_STRING &&
            (!detail || text_is(fields[i].key, "function")))
            detail = &fields[i];
    }
    return detail;
}
