/* Goes through the packets in order, and hands each part of one to the file that reads it. */
#include "runtime/formats/perfetto/reader.h"

#include "runtime/base/text.h"
#include "runtime/formats/perfetto/reading/own_metadata.h"
#include "runtime/formats/perfetto/reading/packets.h"
#include "runtime/formats/perfetto/reading/track_event.h"
#include "runtime/formats/plain_trace.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_JOINED_DUMPS = 4096
};

typedef struct PerfettoReader {
    Input *input;
    Packets packets;
    PacketPlace place, following; /* the following one is empty, at 0, after the last */
    bool knows_all_tracks;
    EventReader events;
    OwnMetadata metadata;
    bool was_cut;
    uint64_t event_count, unreadable_events, losses;
    uint64_t assumed_tracks;
    const char *first_problem;
    uint64_t first_problem_at;

    /* Windows of one process share their ids, and go to one importer. Any other file of ours that
     * is joined on has ids of its own, so it is imported apart and then merged. */
    uint64_t pid;
    bool has_short_ids;
    ARRAY_OF(MergeInput) dumps;
} PerfettoReader;

/* A TracePacket. A message that it lacks has no bytes to point at. */
typedef struct Packet {
    uint64_t timestamp, clock, sequence, flags;
    bool has_timestamp, follows_loss;
    Message interned, defaults;
    Field data;
} Packet;

ALWAYS_INLINE void decode_packet(Message message, Packet *packet) {
    *packet = (Packet){0};
    for (Field field; message_next(&message, &field);) {
        switch (field.number) {
        case PB_PACKET_TIMESTAMP:
            packet->timestamp = field.value;
            packet->has_timestamp = true;
            break;
        case PB_PACKET_CLOCK:
            packet->clock = field.value;
            break;
        case PB_PACKET_SEQUENCE:
            packet->sequence = field.value;
            break;
        case PB_PACKET_FLAGS:
        case PB_PACKET_WAS_CLEARED: /* true is PB_STATE_CLEARED */
            packet->flags |= field.value;
            break;
        case PB_PACKET_FOLLOWS_LOSS:
            packet->follows_loss = field.value != 0;
            break;
        case PB_PACKET_INTERNED:
            packet->interned = field.body;
            break;
        case PB_PACKET_DEFAULTS:
            packet->defaults = field.body;
            break;
        case PB_PACKET_USER:
        case PB_PACKET_PID:
        case PB_PACKET_IS_FIRST:
        case PB_PACKET_SYNC_MARKER:
            break;
        default:
            if (packet->data.number != PB_PACKET_MACHINE)
                packet->data = field;
        }
    }
}

static Importer *importer_of(const PerfettoReader *reader) {
    return reader->events.tracks.importer;
}

/* Reads the packet after the one in hand too, so that looking at that moves nothing. */
static bool advance(PerfettoReader *reader) {
    reader->place = reader->following;
    reader->packets.needed_from = reader->place.start;
    if (reader->place.end != 0 && !packets_advance(&reader->packets, &reader->following))
        reader->following = (PacketPlace){0};
    return reader->place.end != 0 && !reader->packets.failed;
}

/* ---- Files that are joined end to end ---- */

static bool start_dump(PerfettoReader *reader) {
    tracks_free(&reader->events.tracks);
    reader->events.tracks =
        (Tracks){.importer = importer_open(reader->input), .global.name = text_of("")};
    reader->has_short_ids = false;
    return importer_of(reader) != NULL;
}

static bool end_file(PerfettoReader *reader) {
    reader->was_cut |= reader->metadata.awaits_facts;
    return own_metadata_end_file(&reader->metadata, importer_of(reader));
}

static bool end_dump(PerfettoReader *reader, bool ok) {
    if (ok && reader->dumps.count == MAX_JOINED_DUMPS) {
        timeline_fail(TIMELINE_ERROR_LIMIT, "%s joins more than %d whole dumps",
                      reader->input->name, MAX_JOINED_DUMPS);
        ok = false;
    }
    TimelineTrace *trace =
        importer_close(importer_of(reader), ok && ARRAY_RESERVE(reader->dumps, 1));
    reader->events.tracks.importer = NULL;
    return trace && ARRAY_PUSH(reader->dumps, (MergeInput){.trace = trace});
}

static TimelineTrace *merge_dumps(PerfettoReader *reader) {
    MergeInput *dumps = reader->dumps.items;
    if (reader->dumps.count == 1)
        return dumps[--reader->dumps.count].trace;
    for (size_t i = 0; i < reader->dumps.count; i++) {
        if (!merge_input_make(&dumps[i], dumps[i].trace, reader->input->name))
            return NULL;
    }
    return traces_merge(dumps, reader->dumps.count, periods_make_plain, reader->input->warnings);
}

static bool read_bundle(PerfettoReader *reader, Message bundle) {
    uint64_t pid = 0;
    if (own_metadata_opens_file(bundle, &pid)) {
        bool is_apart = reader->events.tracks.are_ours ? reader->has_short_ids || pid != reader->pid
                                                       : reader->event_count != 0;
        if (!end_file(reader) || (is_apart && !(end_dump(reader, true) && start_dump(reader))))
            return false;
        reader->events.tracks.are_ours = true;
        reader->pid = pid;
    }
    if (reader->events.tracks.are_ours)
        return own_metadata_read_bundle(&reader->metadata, bundle);
    return omissions_add(&reader->events.omissions, OMITTED_SECTION, text_of("chrome_events"));
}

/* ---- Events ---- */

static bool declare_track(PerfettoReader *reader, Message descriptor) {
    const DeclaredTrack *track = tracks_declare(&reader->events.tracks, descriptor);
    reader->has_short_ids |= track && track->uuid <= UINT32_MAX;
    return track != NULL;
}

/* Some tracers declare their tracks last. The rest of the file is then held in memory. */
static COLD bool declare_later_tracks(PerfettoReader *reader) {
    reader->knows_all_tracks = true;
    for (PacketPlace place = reader->place; packets_advance(&reader->packets, &place);) {
        Packet packet;
        decode_packet(packets_message(&reader->packets, place), &packet);
        if (packet.data.number == PB_PACKET_TRACK && !declare_track(reader, packet.data.body))
            return false;
    }
    return !reader->packets.failed;
}

static bool take_time(PerfettoReader *reader, const Sequence *sequence, const Packet *packet,
                      uint64_t *time) {
    return packet->has_timestamp &&
           sequence_take_time(&reader->events.sequences, sequence,
                              packet->clock != 0 ? packet->clock : sequence->default_clock,
                              packet->timestamp, time) &&
           *time < IMPORT_TIME_LIMIT;
}

/* We write a finished span's end straight after its begin. Taken together, they need no pairing. */
static bool take_following_end(PerfettoReader *reader, TrackEvent *begin) {
    Packet packet;
    decode_packet(packets_message(&reader->packets, reader->following), &packet);
    if (packet.data.number != PB_PACKET_EVENT)
        return false;
    uint64_t type = 0, track = 0, time;
    for (Field field; message_next(&packet.data.body, &field);) {
        if (field.number != PB_EVENT_TYPE && field.number != PB_EVENT_TRACK)
            return false;
        *(field.number == PB_EVENT_TYPE ? &type : &track) = field.value;
    }
    if (type != PB_TYPE_END || track != begin->track)
        return false;
    if (!take_time(reader, begin->sequence, &packet, &time) ||
        (int64_t)time < begin->imported.time_ns)
        begin->problem = "its end has no time that can follow its start";
    else
        begin->imported.duration_ns = (int64_t)time - begin->imported.time_ns;
    begin->imported.phase = PHASE_SPAN;
    return true;
}

static void set_time(PerfettoReader *reader, const Packet *packet, TrackEvent *event) {
    uint64_t time = 0;
    bool is_known = take_time(reader, event->sequence, packet, &time);
    if (event->has_time_us)
        is_known =
            event->time_us < IMPORT_TIME_LIMIT / 1000 &&
            take_time(reader, event->sequence,
                      &(Packet){event->time_us * 1000, PB_MONOTONIC_CLOCK, .has_timestamp = true},
                      &time);
    if (!is_known && !event->problem)
        event->problem = "it has no time on a clock that the file ties to the others";
    event->imported.time_ns = (int64_t)time;
}

/* Looking ahead for its track moves the packet, so it is then read again. */
typedef enum Outcome {
    FAILED,
    DONE,
    READ_AGAIN,
    DONE_WITH_FOLLOWING
} Outcome;

static Outcome read_event(PerfettoReader *reader, const Sequence *sequence, const Packet *packet) {
    TrackEvent event;
    if (!track_event_decode(&reader->events, sequence, packet->data.body, &event))
        return FAILED;
    DeclaredTrack *track = tracks_find(&reader->events.tracks, event.track);
    /* Dart's main thread shares its uuid with its process, and is declared last. */
    bool is_in_doubt = !track || (track->kind == TRACK_PROCESS && event.type == PB_TYPE_BEGIN);
    if (is_in_doubt && !reader->knows_all_tracks && !reader->events.tracks.are_ours)
        return declare_later_tracks(reader) ? READ_AGAIN : FAILED;
    reader->event_count++;
    set_time(reader, packet, &event);
    reader->assumed_tracks += track == NULL;
    if (!track && !(track = tracks_assume(&reader->events.tracks, event.track)))
        return FAILED;
    if ((packet->flags & PB_NEEDS_STATE) && sequence->lacks_state)
        event.problem = "it depends on packets that the tracer lost";
    bool has_end = false;
    if (!event.problem && reader->events.tracks.are_ours && event.type == PB_TYPE_BEGIN &&
        !track_event_is_async(&reader->events, &event, track)) {
        /* Where the file is cut after a begin, nothing says whether that span ended. */
        if (reader->following.end == 0 &&
            (reader->packets.was_cut || reader->metadata.awaits_facts))
            return DONE;
        has_end = reader->following.end != 0 && take_following_end(reader, &event);
    }
    if (!event.problem && !track_event_import(&reader->events, &event, track))
        return FAILED;
    if (event.problem && reader->unreadable_events++ == 0) {
        reader->first_problem = event.problem;
        reader->first_problem_at = reader->place.start;
    }
    return has_end ? DONE_WITH_FOLLOWING : DONE;
}

/* ---- Packets ---- */

static COLD bool omit_packet(PerfettoReader *reader, uint32_t number) {
    static const char *const names[] = {[1] = "ftrace_events",
                                        [2] = "process_tree",
                                        [7] = "sys_stats",
                                        [9] = "process_stats",
                                        [33] = "trace_config",
                                        [35] = "trace_stats",
                                        [37] = "profile_packet",
                                        [39] = "android_log",
                                        [43] = "process_descriptor",
                                        [44] = "thread_descriptor",
                                        [45] = "system_info",
                                        [51] = "chrome_metadata",
                                        [54] = "streaming_profile_packet",
                                        [66] = "perf_sample",
                                        [69] = "service_event",
                                        [72] = "extension_descriptor",
                                        [89] = "trace_uuid"};
    char numbered[32];
    const char *name = number < COUNT_OF(names) ? names[number] : NULL;
    if (!name)
        (void)snprintf(numbered, sizeof numbered, "TracePacket field %u", number);
    return omissions_add(&reader->events.omissions, OMITTED_SECTION,
                         text_of(name ? name : numbered));
}

static COLD bool refuse(const PerfettoReader *reader, const char *why) {
    timeline_fail(TIMELINE_ERROR_FORMAT, "%s %s", reader->input->name, why);
    return false;
}

static bool read_other_data(PerfettoReader *reader, const Sequence *sequence, const Field *data) {
    switch (data->number) {
    case 0:
        return true;
    case PB_PACKET_TRACK:
        return declare_track(reader, data->body);
    case PB_PACKET_CLOCK_SNAPSHOT:
        return sequence_read_snapshot(&reader->events.sequences, sequence, data->body);
    case PB_PACKET_CHROME_EVENTS:
        return read_bundle(reader, data->body);
    case PB_PACKET_ATTRIBUTES:
        return own_metadata_read_attributes(&reader->metadata, data->body, importer_of(reader));
    case PB_PACKET_SAMPLE: /* ours are in the facts too */
        return reader->events.tracks.are_ours || omit_packet(reader, data->number);
    case PB_PACKET_DEFLATED:
    case PB_PACKET_ZSTD:
        return refuse(reader, "has compressed packets, which timeline does not read; unpack them "
                              "with Perfetto's `traceconv decompress_packets`");
    case PB_PACKET_MACHINE:
        return refuse(reader,
                      "is a Perfetto trace of several machines, which timeline does not read");
    default:
        return omit_packet(reader, data->number);
    }
}

static Outcome read_packet(PerfettoReader *reader) {
    Packet packet;
    decode_packet(packets_message(&reader->packets, reader->place), &packet);
    Sequences *sequences = &reader->events.sequences;
    Sequence *sequence = sequences_find(sequences, packet.sequence);
    if (!sequence)
        return FAILED;
    if (packet.flags & PB_STATE_CLEARED) {
        sequence_clear(sequence);
    } else if (packet.follows_loss) {
        reader->losses += !sequence->lacks_state;
        sequence->lacks_state = true;
    }
    if (packet.defaults.at)
        sequence_read_defaults(sequence, packet.defaults);
    if (packet.interned.at && !sequence_read_interned(sequences, sequence, packet.interned))
        return FAILED;
    if (packet.data.number == PB_PACKET_EVENT)
        return read_event(reader, sequence, &packet);
    /* Any packet's timestamp moves an incremental clock on. */
    if (packet.data.number != PB_PACKET_CLOCK_SNAPSHOT && sequences->trace_clock != 0)
        take_time(reader, sequence, &packet, &(uint64_t){0});
    return read_other_data(reader, sequence, &packet.data) ? DONE : FAILED;
}

static bool read_packets(PerfettoReader *reader) {
    packets_advance(&reader->packets, &reader->following);
    while (advance(reader)) {
        Outcome outcome = read_packet(reader);
        if (outcome == READ_AGAIN)
            outcome = read_packet(reader);
        if (reader->packets.is_damaged)
            return packets_fail_at(&reader->packets, reader->place.start);
        if (outcome == FAILED)
            return false;
        if (outcome == DONE_WITH_FOLLOWING)
            advance(reader);
    }
    return !reader->packets.failed;
}

/* ---- The file ---- */

static bool tell_what_was_left_out(const PerfettoReader *reader) {
    const Input *input = reader->input;
    uint64_t count = reader->unreadable_events;
    if (reader->event_count == 0 && !reader->events.tracks.are_ours &&
        !reader->metadata.has_met_facts)
        return refuse(reader, reader->packets.was_cut
                                  ? "starts like Perfetto's protobuf, but ends before any event"
                                  : "is a Perfetto trace with no track events, which are all that "
                                    "timeline reads of one");
    char first[200] = "";
    if (count != 0)
        (void)snprintf(first, sizeof first, "the first is at byte %" PRIu64 ": %s",
                       reader->first_problem_at, reader->first_problem);
    if (count != 0 && count == reader->event_count) {
        timeline_fail(TIMELINE_ERROR_FORMAT, "%s has no event that can be read; %s", input->name,
                      first);
        return false;
    }
    return (count == 0 ||
            warnings_add(input->warnings, "%s: left out %" PRIu64 " unreadable event%s; %s",
                         input->name, count, plural(count), first)) &&
           (reader->assumed_tracks == 0 ||
            warnings_add(input->warnings,
                         "%s: does not declare %" PRIu64
                         " track%s, whose slices were taken for async operations",
                         input->name, reader->assumed_tracks, plural(reader->assumed_tracks))) &&
           (reader->losses == 0 ||
            warnings_add(input->warnings, "%s: its tracer lost packets in %" PRIu64 " place%s",
                         input->name, reader->losses, plural(reader->losses))) &&
           omissions_warn(&reader->events.omissions, input->name, input->warnings);
}

bool perfetto_recognises(const void *head, size_t length) {
    return length != 0 && *(const char *)head == (PB_TRACE_PACKET << 3 | WIRE_BYTES);
}

TimelineTrace *perfetto_read(Input *input) {
    PerfettoReader reader = {.input = input, .packets.input = input, .metadata.name = input->name};
    bool ok = start_dump(&reader) && read_packets(&reader) && end_file(&reader) &&
              tell_what_was_left_out(&reader);
    pages_free(&reader.packets.held);
    ok = importer_of(&reader) && end_dump(&reader, ok);
    event_reader_free(&reader.events);
    own_metadata_free(&reader.metadata);
    TimelineTrace *trace = ok ? merge_dumps(&reader) : NULL;
    for (size_t i = 0; i < reader.dumps.count; i++)
        timeline_trace_free(reader.dumps.items[i].trace);
    heap_free(reader.dumps.items);
    if (trace) {
        trace->was_cut |= reader.was_cut || reader.packets.was_cut;
        trace->losses.unreadable_events += reader.unreadable_events;
    }
    return trace;
}
