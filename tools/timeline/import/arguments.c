/* An event's "args". */
#include "tools/timeline/analysis/roles.h"
#include "tools/timeline/import/importer.h"
#include "tools/timeline/tool.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* JSON text, which is the number as it was written, if no other type holds it. */
TimelineValue value_of_number(TimelineText number) {
    TimelineValue as_written = timeline_text_(TIMELINE_TYPE_JSON, number.bytes, number.length);
    char digits[64];
    if (number.length == 0 || number.length >= sizeof digits)
        return as_written;
    memcpy(digits, number.bytes, number.length);
    digits[number.length] = '\0';
    char *end;
    errno = 0;
    TimelineValue value;
    if (digits[strspn(digits, "-0123456789")] != '\0') {
        value = timeline_double(strtod(digits, &end));
    } else if (digits[0] == '-') {
        value = timeline_int(strtoll(digits, &end, 10));
    } else {
        value = timeline_uint(strtoull(digits, &end, 10));
        value.type = value.as.bits <= INT64_MAX ? TIMELINE_TYPE_INT : TIMELINE_TYPE_UINT;
    }
    return errno == 0 && *end == '\0' ? value : as_written;
}

static TimelineValue value_of(RawType type, TimelineText text) {
    if (type == RAW_NUMBER)
        return value_of_number(text);
    if (type == RAW_STRING)
        return timeline_string_n(text.bytes, text.length);
    if (type == RAW_NESTED)
        return timeline_text_(TIMELINE_TYPE_JSON, text.bytes, text.length);
    return type == RAW_NULL ? timeline_bits_(TIMELINE_TYPE_NULL, 0)
                            : timeline_bool(type == RAW_TRUE);
}

/* The flag that our own JSON writes as this argument, or 0. */
static uint32_t flag_marked_by(TimelineText key, RawType type, TimelineKind kind) {
    if (type != RAW_TRUE || kind != TIMELINE_KIND_SPAN)
        return 0;
    if (text_is(key, "unwound"))
        return TIMELINE_RECORD_UNWOUND;
    return text_is(key, "suspended") ? TIMELINE_RECORD_SUSPENDED : 0;
}

/* A report shows one argument of compiles, and of what is never finished. */
static bool needs_detail(Importer *importer, const TimelineRecord *record) {
    if (record->kind != TIMELINE_KIND_SPAN || (record->flags & TIMELINE_RECORD_UNFINISHED))
        return record->kind == TIMELINE_KIND_SPAN || record->kind == TIMELINE_KIND_ASYNC_BEGIN;
    uint32_t number =
        need_number(numbering_add(&importer->roles, record->label, record->stream_index));
    if (number == importer->is_compile.count) {
        const TraceBuilder *builder = &importer->builder;
        Role role =
            role_of(builder_text(builder, builder->streams.items[record->stream_index]).bytes,
                    builder_text(builder, record->label).bytes);
        PUSH(importer->is_compile, role == ROLE_COMPILE);
    }
    return importer->is_compile.items[number];
}

void import_arguments(Importer *importer, const RawEvent *raw, TimelineRecord *record) {
    bool keeps_all = importer->import->keeps_arguments || may_be_summary(record);
    importer->fields.count = 0;
    if (raw->fields[FIELD_ARGS].type > RAW_NULL)
        omit(&importer->omissions, OMITTED_FIELD, text_of("args that are not an object"));
    for (size_t i = 0; i < raw->arguments.count; i++) {
        RawArgument argument = raw->arguments.items[i];
        TimelineText key = raw_text(raw, argument.key);
        RawType type = argument.value.type;
        uint32_t flag = flag_marked_by(key, type, record->kind);
        record->flags |= flag;
        if (flag != 0 || (!keeps_all && type != RAW_STRING))
            continue;
        if (type == RAW_NESTED && argument.value.length == 0)
            omit(&importer->omissions, OMITTED_ARGUMENT, key);
        else
            PUSH(importer->fields,
                 (TimelineField){.key = key,
                                 .value = value_of(type, raw_text(raw, argument.value))});
    }
    TimelineField *fields = importer->fields.items;
    if (!keeps_all && importer->fields.count != 0) {
        fields[0] = *detail_among(fields, importer->fields.count);
        importer->fields.count = needs_detail(importer, record);
    }
    for (size_t i = 0; i < importer->fields.count; i++)
        fields[i].label = builder_label(&importer->builder, fields[i].key, NULL);
    record->args = fields;
    record->arg_count = importer->fields.count;
}
