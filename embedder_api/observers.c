#include "embedder_api/observers.h"

#include "runtime/platform/os.h"
#include "runtime/platform/sync.h"
#include "runtime/platform/thread.h"
#include "runtime/recorder/sampling/sampler.h"

/* Calls share it, so that an observer may itself make a change. */
static SharedLock observers_lock = SHARED_LOCK_INIT;
static TimelineObserver *first_observer;

static void forget_observers(void) {
    observers_lock = (SharedLock)SHARED_LOCK_INIT;
    first_observer = NULL;
}

__attribute__((constructor(101))) static void forget_observers_on_fork(void) {
    fork_add_handlers(NULL, NULL, forget_observers);
}

void timeline_observer_add(TimelineObserver *observer) {
    shared_lock_write(&observers_lock);
    observer->next_ = first_observer;
    first_observer = observer;
    shared_lock_release(&observers_lock);
}

void timeline_observer_remove(TimelineObserver *observer) {
    shared_lock_write(&observers_lock);
    TimelineObserver **link = &first_observer;
    while (*link && *link != observer)
        link = &(*link)->next_;
    if (*link)
        *link = observer->next_;
    shared_lock_release(&observers_lock);
}

typedef struct News {
    TimelineChange change;
    TimelineIsolate *isolate;
} News;

static void tell_each_observer(void *context) {
    const News *news = context;
    int cancel = os_defer_cancel();
    shared_lock_read(&observers_lock);
    for (TimelineObserver *observer = first_observer; observer; observer = observer->next_)
        observer->changed(observer, news->change, news->isolate);
    shared_lock_release(&observers_lock);
    os_restore_cancel(cancel);
}

void observers_tell(TimelineChange change, TimelineIsolate *isolate) {
    sampling_follow(change, isolate);
    timeline_call_host_(tell_each_observer, &(News){change, isolate});
}
