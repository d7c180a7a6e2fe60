#include "runtime/model/index/picture.h"

#include "runtime/base/sort.h"
#include "runtime/model/events.h"

#include <math.h>

enum {
    ON_ANOTHER_PAGE = UINT8_MAX
};

typedef struct Drawing {
    Picture *picture;
    const TimeIndex *index;
    Columns columns;
    uint64_t *earlier;       /* by track: its bars that start before the picture */
    uint8_t *shown_plus_one; /* by track: its index in the picture, or ON_ANOTHER_PAGE */
    size_t tracks_met, counters_met;
    PointSum sums[1 + PICTURE_COLUMNS];
} Drawing;

/* ---- The longest bars ---- */

/* Offers a bucket's bars from `first` up to `end`, while `floor` does not exclude them. */
static bool offer_kept(Longest *longest, const Longest *bucket, size_t first, size_t end,
                       const Longest *floor) {
    for (size_t i = first; i < LESSER(end, bucket->bars.count); i++) {
        const Bar *bar = &bucket->bars.items[i];
        if (longest_excludes(floor, bar) || longest_excludes(longest, bar))
            break;
        if (!longest_add(longest, bar, false))
            return false;
    }
    return true;
}

/* A trial with the bars that the buckets keep shows how long a bar must be at least. A bucket is
 * walked only if all that it keeps pass, which few can at once, however many buckets there are. */
static bool offer_buckets(const TimeIndex *index, BucketRange buckets, Longest *longest) {
    Longest trial = {.limit = longest->limit};
    bool ok = true;
    for (size_t i = buckets.first; ok && i != buckets.end; i++)
        ok = offer_kept(&trial, &index->buckets[i], 0, 1, &trial);
    for (size_t i = buckets.first; ok && i != buckets.end; i++)
        ok = offer_kept(&trial, &index->buckets[i], 1, SIZE_MAX, &trial);
    for (size_t i = buckets.first; ok && i != buckets.end; i++) {
        const Longest *bucket = &index->buckets[i];
        Interval starts = {index->edges->items[i], index->edges->items[i + 1]};
        if (bucket->bars.count == bucket->limit &&
            !longest_excludes(&trial, &bucket->bars.items[bucket->limit - 1]))
            ok = time_index_scan(index, starts, longest, NULL);
        else
            ok = offer_kept(longest, bucket, 0, SIZE_MAX, &trial);
    }
    longest_free(&trial);
    return ok;
}

static bool find_longest(const Drawing *drawing, Longest *longest) {
    const TimeIndex *index = drawing->index;
    uint64_t from = drawing->columns.from, end = LESSER(drawing->columns.to, LATEST_TIME) + 1;
    BucketRange buckets = buckets_within(index->edges, (Interval){from, end});
    if (buckets.first == buckets.end)
        return time_index_scan(index, (Interval){from, GREATER(from, end)}, longest,
                               drawing->earlier);
    const uint64_t *edges = index->edges->items;
    return offer_buckets(index, buckets, longest) &&
           time_index_scan(index, (Interval){from, edges[buckets.first]}, longest,
                           drawing->earlier) &&
           time_index_scan(index, (Interval){edges[buckets.end], end}, longest, NULL);
}

/* ---- Tracks ---- */

static uint64_t count_within(const TimeSeries *series, const Columns *columns) {
    Columns one = columns_of((Interval){columns->from, columns->to}, 1);
    PointSum sums[2];
    time_series_sum(series, &one, sums);
    return sums[1].count;
}

/* Gives the track a place if it has none and belongs to this page, with all of its bars as
 * unlisted. */
static bool show_track(Drawing *drawing, uint32_t track) {
    Picture *picture = drawing->picture;
    if (drawing->shown_plus_one[track] != 0)
        return true;
    drawing->shown_plus_one[track] = ON_ANOTHER_PAGE;
    if (drawing->tracks_met++ / PICTURE_TRACKS != picture->page)
        return true;
    if (!ARRAY_RESERVE(picture->tracks, 1))
        return false;
    ShownTrack *shown = &picture->tracks.items[picture->tracks.count++];
    drawing->shown_plus_one[track] = (uint8_t)picture->tracks.count;
    shown->track = &drawing->index->tracks.items[track];
    time_series_sum(&shown->track->starts, &drawing->columns, drawing->sums);
    drawing->sums[1].count += drawing->earlier[track];
    for (size_t i = 0; i < PICTURE_COLUMNS; i++)
        picture->unlisted += shown->unlisted[i] = drawing->sums[1 + i].count;
    return true;
}

static bool list_bars(Drawing *drawing, size_t limit) {
    Picture *picture = drawing->picture;
    const Bar *bars = picture->longest.bars.items;
    size_t count = picture->longest.bars.count;
    /* Listing only the first of many instants would make the rest of the range look quiet. */
    bool lists_empty = count <= limit;
    for (size_t i = 0;
         i < LESSER(count, limit) && (lists_empty || interval_length(bars[i].time) != 0); i++) {
        Bar bar = bars[i];
        if (!show_track(drawing, bar.track))
            return false;
        if (drawing->shown_plus_one[bar.track] == ON_ANOTHER_PAGE)
            continue;
        bar.track = drawing->shown_plus_one[bar.track] - 1U;
        size_t column = column_at(&drawing->columns, GREATER(bar.time.from, drawing->columns.from));
        picture->tracks.items[bar.track].unlisted[column]--;
        picture->unlisted--;
        if (!ARRAY_PUSH(picture->bars, bar))
            return false;
    }
    return true;
}

static bool show_other_tracks(Drawing *drawing) {
    for (uint32_t i = 0; i < drawing->index->tracks.count; i++) {
        if (drawing->shown_plus_one[i] != 0 && drawing->shown_plus_one[i] != ON_ANOTHER_PAGE)
            continue;
        uint64_t count = drawing->earlier[i] +
                         count_within(&drawing->index->tracks.items[i].starts, &drawing->columns);
        if (count != 0 && !show_track(drawing, i))
            return false;
        drawing->picture->not_shown += drawing->shown_plus_one[i] == ON_ANOTHER_PAGE ? count : 0;
    }
    return true;
}

/* Operations do not nest, so each takes the first row of its track that is free at its start. */
static bool stack_operations(Picture *picture, uint32_t track) {
    ARRAY_OF(uint64_t) free_from = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < picture->bars.count; i++) {
        Bar *bar = &picture->bars.items[i];
        if (bar->track != track || bar->depth == NO_DEPTH)
            continue;
        while (bar->depth < free_from.count && free_from.items[bar->depth] > bar->time.from)
            bar->depth++;
        ok = ARRAY_REACH(free_from, bar->depth);
        if (ok)
            free_from.items[bar->depth] = bar->time.to;
    }
    heap_free(free_from.items);
    return ok;
}

/* ---- Counters ---- */

/* A counter keeps its value until the next, so that also counts in the columns that follow. */
static bool show_counter(Drawing *drawing, const Counter *counter) {
    Picture *picture = drawing->picture;
    if (drawing->counters_met++ / PICTURE_COUNTERS != picture->page) {
        picture->not_shown += count_within(&counter->values, &drawing->columns);
        return true;
    }
    if (!ARRAY_RESERVE(picture->counters, 1))
        return false;
    ShownCounter *shown = &picture->counters.items[picture->counters.count];
    shown->counter = counter;
    time_series_sum(&counter->values, &drawing->columns, drawing->sums);
    double held = drawing->sums[0].count != 0 ? drawing->sums[0].latest : NAN;
    for (size_t i = 0; i < PICTURE_COLUMNS; i++) {
        const PointSum *sum = &drawing->sums[1 + i];
        shown->highest[i] = sum->count == 0 || held > sum->highest ? held : sum->highest;
        held = sum->count != 0 ? sum->latest : held;
    }
    picture->counters.count += isnan(held) ? 0U : 1U;
    return true;
}

/* ---- The whole ---- */

static bool draw(Drawing *drawing, size_t limit) {
    Picture *picture = drawing->picture;
    picture->longest.limit = limit + 1; /* the last tells whether any is left out */
    bool ok = find_longest(drawing, &picture->longest);
    longest_sort(&picture->longest);
    ok = ok && list_bars(drawing, limit) && show_other_tracks(drawing);
    SORT_INLINE(picture->bars, bar_compare_starts);
    for (uint32_t i = 0; ok && i < picture->tracks.count; i++)
        ok = picture->tracks.items[i].track->kind == TRACK_LANE || stack_operations(picture, i);
    for (size_t i = 0; ok && i < drawing->index->counters.count; i++)
        ok = show_counter(drawing, &drawing->index->counters.items[i]);
    picture->page_count =
        GREATER((drawing->tracks_met + PICTURE_TRACKS - 1) / PICTURE_TRACKS,
                (drawing->counters_met + PICTURE_COUNTERS - 1) / PICTURE_COUNTERS);
    return ok;
}

bool picture_draw(Picture *picture, const TimeIndex *index, Interval times, size_t limit) {
    Drawing drawing = {.picture = picture,
                       .index = index,
                       .columns = columns_of(times, PICTURE_COLUMNS),
                       .earlier = heap_allocate_zeroed(index->tracks.count, sizeof(uint64_t)),
                       .shown_plus_one = heap_allocate_zeroed(index->tracks.count, 1)};
    bool ok = drawing.earlier && drawing.shown_plus_one && draw(&drawing, limit);
    heap_free(drawing.earlier);
    heap_free(drawing.shown_plus_one);
    return ok;
}

void picture_free(Picture *picture) {
    heap_free(picture->bars.items);
    heap_free(picture->tracks.items);
    heap_free(picture->counters.items);
    longest_free(&picture->longest);
}
