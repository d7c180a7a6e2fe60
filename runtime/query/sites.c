#include "runtime/query/sites.h"

#include "runtime/base/hash.h"
#include "runtime/base/hints.h"
#include "runtime/base/sort.h"
#include "runtime/base/text.h"

enum {
    SITE_TEXTS = 4,
    RECENT_NAMES = 1024
};

uint32_t sites_add(Sites *sites, const Site *site) {
    Site held = *site;
    TimelineText *texts[SITE_TEXTS] = {&held.name, &held.stream, &held.file, &held.argument};
    uint64_t hash = held.line;
    for (size_t i = 0; i < SITE_TEXTS; i++) {
        uint32_t length = texts[i]->length;
        uint32_t text = text_numbering_add(&sites->texts, length ? texts[i]->bytes : "", length);
        if (text == NO_NUMBER)
            return NO_NUMBER;
        *texts[i] = (TimelineText){sites->texts.texts.items[text].bytes, length, false};
        hash = hash_mix(hash << 32 | hash >> 32, text);
    }
    if (!ARRAY_RESERVE(sites->all, 1))
        return NO_NUMBER;
    for (uint32_t collisions = 0;; collisions++) {
        uint32_t number = numbering_add(&sites->numbers, hash, collisions);
        if (number == sites->all.count)
            sites->all.items[sites->all.count++] = held;
        if (number == NO_NUMBER || site_compare(&sites->all.items[number], &held) == 0)
            return number;
    }
}

void sites_free(Sites *sites) {
    text_numbering_free(&sites->texts);
    heap_free(sites->numbers.keys);
    heap_free(sites->all.items);
}

int compare_texts(TimelineText a, TimelineText b) {
    int order = a.bytes == b.bytes ? 0 : memcmp(a.bytes, b.bytes, LESSER(a.length, b.length));
    return order != 0 ? order : COMPARE(a.length, b.length);
}

int site_compare(const Site *a, const Site *b) {
    int order = compare_texts(a->name, b->name);
    order = order != 0 ? order : compare_texts(a->stream, b->stream);
    order = order != 0 ? order : compare_texts(a->argument, b->argument);
    order = order != 0 ? order : compare_texts(a->file, b->file);
    return order != 0 ? order : COMPARE(a->line, b->line);
}

bool site_finder_start(SiteFinder *finder) {
    finder->labels = heap_allocate_zeroed(finder->trace->label_count, sizeof(KnownSite));
    finder->recent_names = heap_allocate_zeroed(RECENT_NAMES, sizeof(KnownSite));
    finder->event = heap_allocate(sizeof *finder->event);
    return finder->labels && finder->recent_names && finder->event;
}

void site_finder_free(SiteFinder *finder) {
    heap_free(finder->labels);
    heap_free(finder->recent_names);
    heap_free(finder->event);
}

uint32_t site_finder_learn(SiteFinder *finder, const Slot *event) {
    const TimelineTrace *trace = finder->trace;
    TimelineLabel label = trace_find_label(trace, slot_label(event)) ? slot_label(event) : 0;
    Site site = {.name = decode_name(trace, event)};
    /* A name that was copied into its event is most likely a recent one. */
    KnownSite *known = label != 0 ? &finder->labels[label]
                                  : &finder->recent_names[hash_text(site.name) % RECENT_NAMES];
    if (known->stream_plus_one == slot_stream(event) + 1 &&
        compare_texts(finder->sites->all.items[known->site].name, site.name) == 0)
        return known->site;
    if (!decode_event(trace, event, finder->event))
        return NO_NUMBER;
    site.stream = finder->event->record.stream;
    TimelineSource source = timeline_trace_source(trace, label);
    if (finder->parts_macros || !*source.function) {
        site.file = text_of(source.file);
        site.line = source.line;
    }
    uint32_t number = sites_add(finder->sites, &site);
    if (number != NO_NUMBER)
        *known = (KnownSite){slot_stream(event) + 1, number};
    return number;
}
