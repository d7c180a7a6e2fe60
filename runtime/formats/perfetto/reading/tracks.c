#include "runtime/formats/perfetto/reading/tracks.h"

#include "runtime/base/decimal.h"
#include "runtime/base/hash.h"
#include "runtime/base/text.h"
#include "runtime/formats/perfetto/schema.h"

enum {
    MAX_TRACK_ANCESTORS = 64
};

void tracks_free(Tracks *tracks) {
    heap_free(tracks->all.items);
    heap_free(tracks->uuids.keys);
    text_numbering_free(&tracks->names);
}

static bool declare_process(const Tracks *tracks, DeclaredTrack *track, Message descriptor) {
    Field fields[PB_PROCESS_NAME + 1];
    message_unpack(descriptor, fields, COUNT_OF(fields));
    track->kind = track->kind == TRACK_THREAD ? TRACK_THREAD : TRACK_PROCESS;
    track->pid = fields[PB_PROCESS_ID].value;
    track->has_inherited = true;
    TimelineText name = field_text(&fields[PB_PROCESS_NAME]);
    return name.length == 0 ||
           importer_name_process(tracks->importer, (ForeignId){track->pid, false}, name);
}

static uint32_t os_id_in(TimelineText description) {
    uint32_t skipped = sizeof OWN_THREAD_DESCRIPTION - 1;
    int64_t id = 0;
    if (text_starts_with(description, OWN_THREAD_DESCRIPTION))
        decimal_read(
            (TimelineText){description.bytes + skipped, description.length - skipped, false}, 0,
            &id);
    return (uint32_t)id;
}

static bool declare_thread(const Tracks *tracks, DeclaredTrack *track, Message descriptor,
                           uint32_t os_id) {
    Field fields[PB_THREAD_NAME + 1];
    message_unpack(descriptor, fields, COUNT_OF(fields));
    track->kind = TRACK_THREAD;
    track->pid = fields[PB_PROCESS_ID].value;
    track->tid = fields[PB_THREAD_ID].value;
    track->has_inherited = true;
    TimelineText name = field_text(&fields[PB_THREAD_NAME]);
    ForeignId pid = {track->pid, false}, tid = {track->tid, false};
    return (name.length == 0 || importer_name_thread(tracks->importer, pid, tid, name, os_id)) &&
           (!tracks->are_ours ||
            importer_describe_lane(tracks->importer, pid, tid, (DrawnLane){.states_row = true}));
}

static void declare_counter(DeclaredTrack *track, Message descriptor) {
    Field fields[PB_COUNTER_IS_INCREMENTAL + 1];
    message_unpack(descriptor, fields, COUNT_OF(fields));
    track->kind = TRACK_COUNTER;
    if (fields[PB_COUNTER_IS_INCREMENTAL].value == 0)
        track->multiplier = (int64_t)GREATER(fields[PB_COUNTER_MULTIPLIER].value, 1);
}

static DeclaredTrack *add_track(Tracks *tracks, uint64_t uuid) {
    uint32_t number = numbering_add(&tracks->uuids, uuid, 0);
    bool found = number < tracks->all.count ||
                 (number != NO_NUMBER &&
                  ARRAY_PUSH(tracks->all, (DeclaredTrack){.uuid = uuid, .name = text_of("")}));
    return found ? &tracks->all.items[number] : NULL;
}

DeclaredTrack *tracks_declare(Tracks *tracks, Message descriptor) {
    Field fields[PB_TRACK_MERGE_KEY + 1];
    message_unpack(descriptor, fields, COUNT_OF(fields));
    TimelineText name = field_text(
        &fields[field_is_present(&fields[PB_TRACK_NAME]) ? PB_TRACK_NAME : PB_TRACK_STATIC_NAME]);
    uint32_t name_number = text_numbering_add(&tracks->names, name.bytes, name.length);
    DeclaredTrack *track = add_track(tracks, fields[PB_TRACK_UUID].value);
    if (!track || name_number == NO_NUMBER)
        return NULL;
    track->parent = fields[PB_TRACK_PARENT].value;
    track->name = (TimelineText){tracks->names.texts.items[name_number].bytes, name.length, false};
    if (tracks->are_ours)
        track->lane = (DrawnLane){.is_threadless = !field_is_present(&fields[PB_TRACK_MERGE_KEY]),
                                  .states_row = field_is_present(&fields[PB_TRACK_RANK]),
                                  .row = (uint32_t)fields[PB_TRACK_RANK].value,
                                  .thread = {fields[PB_TRACK_MERGE_KEY].value, false}};
    bool ok = true;
    if (field_is_present(&fields[PB_TRACK_THREAD]))
        ok = declare_thread(tracks, track, fields[PB_TRACK_THREAD].body,
                            os_id_in(field_text(&fields[PB_TRACK_DESCRIPTION])));
    else if (field_is_present(&fields[PB_TRACK_PROCESS]))
        ok = declare_process(tracks, track, fields[PB_TRACK_PROCESS].body);
    else if (field_is_present(&fields[PB_TRACK_COUNTER]))
        declare_counter(track, fields[PB_TRACK_COUNTER].body);
    return ok ? track : NULL;
}

static DeclaredTrack *find_declared(Tracks *tracks, uint64_t uuid) {
    uint32_t number = numbering_find(&tracks->uuids, uuid, 0);
    if (number != NO_NUMBER)
        return &tracks->all.items[number];
    return uuid == 0 ? &tracks->global : NULL;
}

DeclaredTrack *tracks_find(Tracks *tracks, uint64_t uuid) {
    DeclaredTrack *track = find_declared(tracks, uuid);
    const DeclaredTrack *above = track;
    for (size_t i = 0; above && !above->has_inherited && above->parent != 0; i++)
        above = i < MAX_TRACK_ANCESTORS ? find_declared(tracks, above->parent) : NULL;
    if (!above)
        return NULL;
    track->pid = above->pid;
    track->tid = above->tid != 0 ? above->tid : track->lane.thread.value;
    track->has_inherited = true;
    return track;
}

DeclaredTrack *tracks_assume(Tracks *tracks, uint64_t uuid) {
    DeclaredTrack *track = add_track(tracks, uuid);
    if (track)
        track->has_inherited = true;
    return track;
}

bool tracks_choose_lane(const Tracks *tracks, DeclaredTrack *track, ImportedEvent *event) {
    if (track->kind == TRACK_THREAD)
        return true;
    /* The top bit keeps a lane of its own apart from every thread. */
    event->tid.value = hash_mix(0, track->uuid) | UINT64_C(1) << 63;
    if (track->is_lane)
        return true;
    track->is_lane = true;
    return importer_name_thread(tracks->importer, event->pid, event->tid, track->name, 0) &&
           (!tracks->are_ours ||
            importer_describe_lane(tracks->importer, event->pid, event->tid, track->lane));
}
