/* Origins, periods and causes, to their form in a .timeline file and back. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_RECORDS_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_RECORDS_H

#include "runtime/formats/native/format.h"

/* Writes a StoredOrigin and its text, which take at most sizeof(Origin). Returns their size. */
size_t origin_store(const Origin *origin, uint8_t *bytes);

/* Fills a zeroed origin. The record is whole. */
void origin_load(const StoredOrigin *stored, Origin *origin);

StoredCause cause_store(const TriggerCause *cause);
TriggerCause cause_load(const StoredCause *stored);

/* Joins the trace's periods from `*next` on, as far as one record holds them, and moves it on. */
StoredPeriodSet periods_store(const TimelineTrace *trace, size_t *next);

bool period_set_is_sound(const StoredPeriodSet *set);

typedef ARRAY_OF(StoredPeriodSet) PeriodSets;

/* Gives a trace, which has its moment and its sorted isolates, the periods of those isolates; or
 * none, if they come to more than `most`. It reorders the sets. False if out of memory. */
bool periods_load(TimelineTrace *trace, PeriodSets *sets, size_t most);

#endif
