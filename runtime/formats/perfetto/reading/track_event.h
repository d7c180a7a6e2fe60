/* Turns a TrackEvent message into an event for the importer. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_TRACK_EVENT_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_TRACK_EVENT_H

#include "runtime/formats/perfetto/reading/sequences.h"
#include "runtime/formats/perfetto/reading/tracks.h"

/* What it takes to read events. */
typedef struct EventReader {
    Sequences sequences;
    Tracks tracks;
    Omissions omissions; /* of what could change an answer; the importer counts the rest */
    ARRAY_OF(TimelineField) args;
    ARRAY_OF(char) categories;
} EventReader;

/* A message's single fields. Its pointers last until the next packet is read. */
typedef struct TrackEvent {
    ImportedEvent imported;
    Message message, legacy;
    const Sequence *sequence;
    uint64_t type, track;
    uint64_t time_us; /* older writers give this in place of the packet's timestamp */
    TimelineSource place;
    bool has_args, has_flows, has_time_us;
    const char *problem; /* why it cannot be read, or NULL */
} TrackEvent;

/* These return false on failure. */
bool track_event_decode(EventReader *reader, const Sequence *sequence, Message message,
                        TrackEvent *event);

/* The caller has set the time, and the duration too if it has made a begin into a span. */
bool track_event_import(EventReader *reader, TrackEvent *event, DeclaredTrack *track);

/* Whether a begin or an end on this track is an async operation's. */
bool track_event_is_async(const EventReader *reader, const TrackEvent *event,
                          const DeclaredTrack *track);

void event_reader_free(EventReader *reader);

#endif
