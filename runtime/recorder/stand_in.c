#include "runtime/recorder/stand_in.h"

#include "runtime/recorder/writer/writer.h"

StandInFn stand_in;
bool child_is_silent;

static Word *next_event_time;

void stand_in_note_next_event(Word *time) {
    STORE_RELEASE(next_event_time, time); /* pairs with the exchange in note_event */
    if (this_thread.writer)
        clock_expire(&this_thread.writer->clock);
}

static void note_event(void) {
    if (LOAD_RELAXED(child_is_silent))
        STORE_RELAXED(child_is_silent, false);
    Word *time = LOAD_RELAXED(next_event_time) ? EXCHANGE_ACQ_REL(next_event_time, NULL) : NULL;
    if (time)
        STORE_RELAXED(*time, os_monotonic_ns());
}

void stand_in_cue(StandInCue cue) {
    if (cue == CUE_EVENT)
        note_event();
    StandInFn work = LOAD_RELAXED(stand_in);
    if (work)
        work(cue);
}

void stand_in_after_fork(void) {
    stand_in = NULL;
    child_is_silent = true;
    stand_in_note_next_event(NULL);
}
