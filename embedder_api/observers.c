#include "embedder_api/observers.h"

#include "runtime/platform/os.h"
#include "runtime/platform/thread.h"
#include "runtime/recorder/sampling/sampler.h"

/* Calls share it, so that an observer may itself make a change. */
static pthread_rwlock_t observers_lock = PTHREAD_RWLOCK_INITIALIZER;
static TimelineObserver *first_observer;

static void forget_observers(void) {
    observers_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    first_observer = NULL;
}

__attribute__((constructor(101))) static void forget_observers_on_fork(void) {
    pthread_atfork(NULL, NULL, forget_observers);
}

void timeline_observer_add(TimelineObserver *observer) {
    pthread_rwlock_wrlock(&observers_lock);
    observer->next_ = first_observer;
    first_observer = observer;
    pthread_rwlock_unlock(&observers_lock);
}

void timeline_observer_remove(TimelineObserver *observer) {
    pthread_rwlock_wrlock(&observers_lock);
    TimelineObserver **link = &first_observer;
    while (*link && *link != observer)
        link = &(*link)->next_;
    if (*link)
        *link = observer->next_;
    pthread_rwlock_unlock(&observers_lock);
}

typedef struct News {
    TimelineChange change;
    TimelineIsolate *isolate;
} News;

static void tell_each_observer(void *context) {
    const News *news = context;
    int cancel = os_defer_cancel();
    pthread_rwlock_rdlock(&observers_lock);
    for (TimelineObserver *observer = first_observer; observer; observer = observer->next_)
        observer->changed(observer, news->change, news->isolate);
    pthread_rwlock_unlock(&observers_lock);
    os_restore_cancel(cancel);
}

void observers_tell(TimelineChange change, TimelineIsolate *isolate) {
    sampling_follow(change, isolate);
    timeline_call_host_(tell_each_observer, &(News){change, isolate});
}
