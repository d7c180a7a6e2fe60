/* A picture of a range, whose size and cost do not grow with the number of events in it.
 *
 * It lists the longest bars, which keeps every listed span's parents listed too. The rest are
 * counted by track and column, and each counter gives its highest value in each column. */
#ifndef TIMELINE_RUNTIME_MODEL_INDEX_PICTURE_H
#define TIMELINE_RUNTIME_MODEL_INDEX_PICTURE_H

#include "runtime/model/index/time_index.h"

enum {
    PICTURE_COLUMNS = 400,
    PICTURE_TRACKS = 64,
    PICTURE_COUNTERS = 8
};

typedef struct ShownTrack {
    const Track *track;
    uint64_t
        unlisted[PICTURE_COLUMNS]; /* by start; what starts before the picture is in the first */
} ShownTrack;

typedef struct ShownCounter {
    const Counter *counter;
    double highest[PICTURE_COLUMNS]; /* NaN until it has had a value */
} ShownCounter;

typedef struct Picture {
    /* Each page has the tracks and counters that the one before had no room for. */
    size_t page, page_count;

    ARRAY_OF(Bar) bars;          /* by start; the `track` of each is an index in `tracks` */
    ARRAY_OF(ShownTrack) tracks; /* those with the longest bars come first */
    ARRAY_OF(ShownCounter) counters;
    uint64_t unlisted;  /* on those tracks */
    uint64_t not_shown; /* bars and values, on the tracks and counters of other pages */
    Longest longest;    /* it holds the bars' events */
} Picture;

/* Fills in a picture, zeroed but for `page`, with up to `limit` of the bars that start in the
 * times, whose two ends are included, or last into them. False if out of memory. Free it either
 * way, before the index. */
bool picture_draw(Picture *picture, const TimeIndex *index, Interval times, size_t limit);
void picture_free(Picture *picture);

#endif
