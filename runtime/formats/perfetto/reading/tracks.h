/* The tracks that a file declares, and what each stands for in a trace. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_TRACKS_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_READING_TRACKS_H

#include "runtime/formats/import/importer.h"
#include "runtime/formats/perfetto/reading/decoder.h"

typedef enum TrackKind {
    TRACK_PLAIN, /* a named lane, a further row of a lane, or async operations */
    TRACK_PROCESS,
    TRACK_THREAD,
    TRACK_COUNTER
} TrackKind;

typedef struct DeclaredTrack {
    uint64_t uuid, parent;
    uint64_t pid, tid; /* a track takes those of its parent, unless it has its own */
    TimelineText name;
    int64_t multiplier; /* of a counter's values; 0 if each is only a step from the last */
    TrackKind kind;
    uint32_t open_operations; /* by the order of the file */
    DrawnLane lane;           /* if the file is ours */
    bool has_inherited, is_lane;
} DeclaredTrack;

/* Zeroed but for `importer` and the name of `global`, it is empty. */
typedef struct Tracks {
    Importer *importer;
    bool are_ours;
    Numbering uuids;
    TextNumbering names;
    ARRAY_OF(DeclaredTrack) all;
    DeclaredTrack global; /* for events that name no track */
} Tracks;

void tracks_free(Tracks *tracks);

/* Takes a TrackDescriptor. Returns the track, or NULL on failure. */
DeclaredTrack *tracks_declare(Tracks *tracks, Message descriptor);

/* It lasts until the next declaration. NULL if it, or one above it, has not been declared. */
DeclaredTrack *tracks_find(Tracks *tracks, uint64_t uuid);

/* Makes a track that tracks_find does not know belong to no process, as Perfetto does. It lasts
 * likewise. NULL if out of memory. */
DeclaredTrack *tracks_assume(Tracks *tracks, uint64_t uuid);

/* Puts a span or an instant on the lane that the track stands for. False on failure. */
bool tracks_choose_lane(const Tracks *tracks, DeclaredTrack *track, ImportedEvent *event);

#endif
