#include "heap.h"

#include "samples.h"

enum {
    FIRST_REMEMBERED = 1 << 16
};

/* The pool is NULL while neither stream is on. Only the main interpreter's threads touch it. */
static TimelinePool *pool;

/* Set while the pool only samples and a GIL guards it. Most blocks then need no call. */
static TimelineSampler *sampler;

/* Without a GIL, one thread may replace the pool while others allocate. */
#ifdef Py_GIL_DISABLED
static pthread_rwlock_t pool_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
#define WITHOUT_GIL(statement) statement
#define HAS_GIL false
#else
#define HAS_GIL true
#define WITHOUT_GIL(statement)
#endif

static OUT_OF_LINE void report_to_pool(void *old, void *block, size_t size) {
    WITHOUT_GIL(pthread_rwlock_rdlock(&pool_lock));
    samples_enter_allocator();
    if (!sampler) {
        timeline_pool_free(pool, old, TIMELINE_UNKNOWN_SIZE);
        timeline_pool_allocate(pool, block, size);
    } else if (timeline_sampler_report(sampler, old, block, size) &&
               !samples_ask_if_main_thread()) {
        timeline_give_stack(NULL, 0);
    }
    WITHOUT_GIL(pthread_rwlock_unlock(&pool_lock));
    samples_leave_allocator();
}

/* A block that is resized counts as freed, and as allocated anew. */
static inline void *report(void *old, void *block, size_t size) {
    const PyThreadState *state = PyThreadState_GetUnchecked();
    if (state && state->interp == PyInterpreterState_Main() &&
        !(sampler && timeline_sampler_skips(sampler, old, size)))
        report_to_pool(old, block, size);
    return block;
}

typedef struct Domain {
    PyMemAllocatorDomain which;
    PyMemAllocatorEx ours, below;
    bool is_watched;
} Domain;

/* Python swaps an allocator's functions and its context one by one, while other threads may be
 * using them. So ours keep the context of the one below, and each domain has its own functions. */
#define DOMAIN_OF(name, which)                                                                     \
    static Domain name;                                                                            \
    static void *name##_allocate(void *context, size_t size) {                                     \
        return report(NULL, (name).below.malloc(context, size), size);                             \
    }                                                                                              \
    static void *name##_allocate_zeroed(void *context, size_t count, size_t size) {                \
        return report(NULL, (name).below.calloc(context, count, size), count * size);              \
    }                                                                                              \
    static void *name##_resize(void *context, void *old, size_t size) {                            \
        report(old, NULL, 0);                                                                      \
        return report(NULL, (name).below.realloc(context, old, size), size);                       \
    }                                                                                              \
    static void name##_free(void *context, void *old) {                                            \
        report(old, NULL, 0);                                                                      \
        (name).below.free(context, old);                                                           \
    }                                                                                              \
    static Domain name = {                                                                         \
        which,                                                                                     \
        {NULL, name##_allocate, name##_allocate_zeroed, name##_resize, name##_free},               \
        {0},                                                                                       \
        false}

DOMAIN_OF(objects, PYMEM_DOMAIN_OBJ);
DOMAIN_OF(buffers, PYMEM_DOMAIN_MEM);

/* An allocator that has been put on top, as by tracemalloc, goes on calling ours. */
static void watch(Domain *domain, bool wanted) {
    PyMemAllocatorEx top;
    PyMem_GetAllocator(domain->which, &top);
    if (wanted && !domain->is_watched) {
        domain->below = top;
        domain->ours.ctx = top.ctx;
        PyMem_SetAllocator(domain->which, &domain->ours);
        domain->is_watched = true;
    } else if (!wanted && top.malloc == domain->ours.malloc) {
        PyMem_SetAllocator(domain->which, &domain->below);
        domain->is_watched = false;
    }
}

/* Python's frees give no size. Only Allocations needs them, so only then are they remembered. */
void heap_follow(const Binding *binding, bool reported, bool sampled) {
    if (binding->interpreter != PyInterpreterState_Main())
        return;
    static bool remembers;
    bool wanted = reported || sampled;
    if (wanted && pool && remembers == reported)
        return;
    WITHOUT_GIL(pthread_rwlock_wrlock(&pool_lock));
    timeline_pool_destroy(pool);
    remembers = reported;
    pool = wanted ? timeline_pool_create(binding->streams.allocations, "Python heap",
                                         remembers ? FIRST_REMEMBERED : 0)
                  : NULL;
    if (HAS_GIL)
        sampler = reported ? NULL : timeline_pool_take_sampler(pool);
    WITHOUT_GIL(pthread_rwlock_unlock(&pool_lock));
    watch(&objects, wanted);
    watch(&buffers, wanted);
}
