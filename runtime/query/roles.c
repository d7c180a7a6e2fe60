#include "runtime/query/roles.h"

#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/query/filter.h"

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

static bool may_be_summary(TimelineText stream, TimelineText name) {
    return stream.length == 0 && text_starts_with(name, "Total ");
}

bool is_summary(const TimelineRecord *record) {
    return record->kind == TIMELINE_KIND_SPAN && may_be_summary(record->stream, record->name) &&
           find_argument(record, text_of("avg ms"));
}

bool role_needs_arguments(const char *stream, const char *name) {
    return role_of(stream, name) != ROLE_NONE || may_be_summary(text_of(stream), text_of(name));
}

TimelineText record_detail(const TimelineRecord *record) {
    const TimelineField *detail = NULL;
    for (size_t i = 0; i < record->arg_count; i++) {
        const TimelineField *field = &record->args[i];
        if (field->value.type == TIMELINE_TYPE_STRING &&
            (!detail || text_is(field->key, "function")))
            detail = field;
    }
    return detail ? (TimelineText){detail->value.as.text, detail->value.length, false}
                  : text_of("");
}
