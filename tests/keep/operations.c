#include "tests/keep/operations.h"

#include "tests/support/events.h"

#include "runtime/base/text.h"

#include <stdlib.h>

static const TimelineValue *argument(const TimelineRecord *record, const char *key) {
    for (size_t i = 0; i < record->arg_count; i++) {
        if (text_is(record->args[i].key, key))
            return &record->args[i].value;
    }
    return NULL;
}

static bool note_record(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    Findings *findings = context;
    bool unfinished = (record->flags & TIMELINE_RECORD_UNFINISHED) != 0;
    bool suspended = (record->flags & TIMELINE_RECORD_SUSPENDED) != 0;
    findings->finished += !unfinished;
    const TimelineValue *number = argument(record, "n"), *text = argument(record, "text");
    if (!number || number->as.bits >= findings->count)
        return true;
    Found *found = &findings->of[number->as.bits];
    if (record->kind == TIMELINE_KIND_ASYNC_END) {
        found->ends++;
        return true;
    }
    REQUIRE(text_is(record->name, "Operation"));
    REQUIRE(*timeline_trace_thread_name(trace, record->thread) != '\0');
    found->text_length = text ? text->length : 0;
    if (record->kind != TIMELINE_KIND_SPAN) {
        REQUIRE(!suspended && !unfinished);
        found->begins++;
        found->flags = record->flags;
        found->start = record->start;
    } else {
        found->ends += !unfinished && !suspended;
        found->running += unfinished && !suspended;
        found->asleep += unfinished && suspended;
    }
    return true;
}

Findings findings_in(TimelineTrace *trace, size_t count) {
    ck_assert_msg(trace, "%s", timeline_last_error());
    Findings findings = {.of = calloc(count + 1, sizeof(Found)), .count = count};
    REQUIRE(findings.of);
    timeline_trace_each(trace, note_record, &findings);
    const TimelineIsolateInfo *info;
    for (size_t i = 0; (info = timeline_trace_isolate(trace, i)); i++) {
        findings.kept += info->kept;
        findings.offered += info->kept + info->overwritten + info->dropped;
    }
    REQUIRE(findings.kept == findings.finished);
    timeline_trace_free(trace);
    return findings;
}

void findings_free(Findings *findings) {
    free(findings->of);
}

void record_noise(TimelineStream *stream, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        TIMELINE_INSTANT(stream, "Noise");
}

TimelineSuspension start_sleeper(TimelineStream *stream, size_t number, TimelineEvent *span) {
    TimelineMark mark = timeline_mark(timeline_stream_isolate(stream));
    timeline_resume((TimelineSuspension){0});
    TimelineEvent begun = TIMELINE_BEGIN(stream, "Operation", "n", number);
    if (span)
        *span = begun;
    return timeline_suspend(mark);
}
