/* Triggers with several rules, as the settings start them. */
#ifndef TIMELINE_EMBEDDER_TRIGGER_H
#define TIMELINE_EMBEDDER_TRIGGER_H

#include "runtime/recorder/operations/watch.h"

#include <timeline/keep.h>

/* Reads a list such as "GC:20ms, Script:1s". */
TimelineStatus trigger_rules_parse(const char *text, WatchRules *rules);

/* As timeline_trigger_start, with these rules in place of the options' one. */
TimelineTrigger *trigger_start(TimelineIsolate *isolate, const char *directory,
                               const TimelineTriggerOptions *options, const WatchRules *rules);

/* Has its thread write what has fired, quiet time or not, and waits for that for a while. */
void trigger_flush(TimelineTrigger *trigger);

#endif
