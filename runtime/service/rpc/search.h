/* Finds the bars whose name, or the value of one of whose arguments, holds a text in any case. */
#ifndef TIMELINE_SERVICE_SEARCH_H
#define TIMELINE_SERVICE_SEARCH_H

#include "runtime/model/index/time_index.h"

/* Fills in a zeroed `found` with those that start in the interval, in order of start. False if out
 * of memory. Free it either way. */
bool search_bars(const TimeIndex *index, const char *text, Interval starts, Longest *found);

#endif
