#include "tools/timeline/agent/sending.h"

#include "runtime/base/atomic.h"
#include "runtime/formats/prometheus/exposition.h"
#include "runtime/platform/metrics_folder.h"
#include "runtime/platform/mutex.h"
#include "runtime/platform/os.h"
#include "tools/timeline/agent/watcher.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <timeline/companions.h>

#define LOOK_INTERVAL_NS UINT64_C(500000000)

enum {
    DEFAULT_SPOOL_BYTES = 256 << 20,
    DOUBTS_BEFORE_FIRST_TRIAL = 6, /* about a quarter of a minute */
    DOUBTS_BETWEEN_TRIALS = 20
};

struct Sending {
    Watcher watcher;
    Endpoint *endpoint;
    TimelineThread_ *watching, *posting;
    Bell bell; /* it rings after each look, and to stop */

    /* Relaxed: they are only shown. */
    uint64_t sent_spans, rejected_spans, failed_posts;
};

/* ---- The threads ---- */

/* Returns false once it is time to stop. The bell orders the flag. */
static bool wait_until(Sending *sending, uint64_t time) {
    for (;;) {
        uint32_t heard = bell_listen(&sending->bell);
        uint64_t now = os_monotonic_ns();
        if (LOAD_RELAXED(sending->watcher.is_stopping) || now >= time)
            return !LOAD_RELAXED(sending->watcher.is_stopping);
        bell_wait(&sending->bell, heard, time - now);
    }
}

static void keep_watching(void *context) {
    Sending *sending = context;
    do {
        watcher_look(&sending->watcher);
        bell_ring(&sending->bell);
    } while (wait_until(sending, os_monotonic_ns() + LOOK_INTERVAL_NS));
}

typedef struct Attempt {
    Reply reply;
    uint64_t spans; /* 0 if it got no further than its probe */
    bool waits;
} Attempt;

/* OTLP forbids sending spans again after most refusals, so a request with none goes first, and they
 * stay in the spool until that is taken. Some endpoints fail every such probe, though. So while
 * none has passed, spans go now and then on trial, and no probe follows until some are refused. */
typedef struct Probing {
    bool has_passed, skips_next;
    unsigned doubts; /* probes that may have failed for being empty */
} Probing;

/* An outage is told of as it begins and ends, and not at each try. */
static void account_for(Sending *sending, const Attempt *attempt, const Reply *last) {
    const Reply *reply = &attempt->reply;
    uint64_t spans = attempt->spans;
    const char *name = endpoint_name(sending->endpoint);
    uint64_t rejected = LESSER(reply->rejected_spans, spans);
    if (reply->verdict != VERDICT_TAKEN) {
        ADD_RELAXED(sending->failed_posts, 1);
        if (!attempt->waits)
            note("%s refused %" PRIu64 " span%s, now kept in the spool %s: %s", name, spans,
                 plural(spans),
                 reply->verdict == VERDICT_BAD_DATA ? "for `timeline send`"
                                                    : "until the agent restarts",
                 reply->reason);
        else if (last->verdict != reply->verdict)
            note("%s: %s; spans will wait in the spool", name, reply->reason);
        return;
    }
    ADD_RELAXED(sending->sent_spans, spans - rejected);
    ADD_RELAXED(sending->rejected_spans, rejected);
    if (last->verdict != VERDICT_TAKEN)
        note("%s takes spans again", name);
    if (rejected != 0 || (*reply->reason && strcmp(reply->reason, last->reason) != 0))
        note_partial_success(sending->endpoint, reply, spans);
}

static bool pass_probe(Endpoint *endpoint, Probing *probing, Reply *reply) {
    bool passes = endpoint_probe(endpoint, reply);
    probing->has_passed |= passes;
    if (!probing->has_passed && reply->may_blame_body)
        probing->skips_next =
            ++probing->doubts % DOUBTS_BETWEEN_TRIALS == DOUBTS_BEFORE_FIRST_TRIAL;
    return passes;
}

/* False if there was nothing to try. */
static bool try_request(Sending *sending, OutputBuffer *request, Probing *probing,
                        Attempt *attempt) {
    AgentSpool *spool = sending->watcher.spool;
    bool probes = !probing->skips_next;
    *attempt = (Attempt){.waits = true};
    if (!agent_spool_has_due(spool))
        return false;
    if (probes && !pass_probe(sending->endpoint, probing, &attempt->reply))
        return true;
    attempt->spans = agent_spool_take(spool, request);
    if (attempt->spans == 0)
        return false;
    attempt->reply = endpoint_post(sending->endpoint, request);
    Verdict verdict = attempt->reply.verdict;
    attempt->waits = agent_spool_settle(spool, verdict);
    if (verdict == VERDICT_TAKEN)
        probing->doubts = 0;
    /* A limit on the rate may admit only the first request of a pair. */
    probing->skips_next = probing->has_passed ? probes && verdict == VERDICT_TRY_AGAIN
                                              : verdict != VERDICT_BAD_SETTING;
    return true;
}

static void keep_posting(void *context) {
    Sending *sending = context;
    OutputBuffer request = {0};
    Probing probing = {0};
    Reply last = {.verdict = VERDICT_TAKEN};
    unsigned failures = 0;
    for (uint64_t due = 0;;) {
        uint32_t heard = bell_listen(&sending->bell);
        if (!wait_until(sending, due))
            break;
        Attempt attempt;
        if (!try_request(sending, &request, &probing, &attempt)) {
            bell_wait(&sending->bell, heard, BELL_FOREVER);
            continue;
        }
        if (LOAD_RELAXED(sending->watcher.is_stopping))
            break;
        account_for(sending, &attempt, &last);
        last = attempt.reply;
        failures = last.verdict == VERDICT_TAKEN ? 0 : failures + 1;
        due = failures != 0 ? os_monotonic_ns() + reply_backoff_ns(&last, failures) : 0;
    }
    heap_free(request.items);
}

/* ---- Settings ---- */

/* Nothing leaves the machine unless a folder or an endpoint has been named. */
static bool find_folders(const Arguments *arguments, const char *metrics, Watcher *watcher) {
    OptionValues *folders = &watcher->folders;
    static const char *const names[] = {"TIMELINE_DIR", "TIMELINE_CRASH_DIR"};
    OptionValues given = option_values(arguments, "watch");
    for (size_t i = 0; i < given.count; i++)
        PUSH(*folders, given.items[i]);
    if (given.count != 0 || !(option_value(arguments, "endpoint") || environment_names_endpoint()))
        return true;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (environment_value(names[i]))
            PUSH(*folders, environment_value(names[i]));
    }
    watcher->metrics_folder = metrics_folder_make(metrics);
    return watcher->metrics_folder || fail_with_last_error() == EXIT_OK;
}

static bool read_spool_limit(const Arguments *arguments, uint64_t *bytes) {
    static const char units[] = "kMG";
    const char *value = option_value(arguments, "spool-limit");
    if (!value)
        return true;
    size_t digits = strspn(value, "0123456789");
    const char *unit = value[digits] ? strchr(units, value[digits]) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    uint64_t number = strtoull(value, NULL, 10);
    *bytes = number << shift;
    if (digits != 0 && value[digits + (unit != NULL)] == '\0' && number != 0 &&
        number <= (uint64_t)INT64_MAX >> shift)
        return true;
    fail("--spool-limit takes a size such as 500k, 64M or 2G, not \"%s\"", value);
    return false;
}

static AgentSpool *open_spool(const Arguments *arguments) {
    uint64_t limit = DEFAULT_SPOOL_BYTES;
    const char *given = option_value(arguments, "spool");
    const char *state = environment_value("XDG_STATE_HOME"), *home = environment_value("HOME");
    if (!read_spool_limit(arguments, &limit))
        return NULL;
    if (given ? !*given : !state && !home) {
        fail("name the spool's folder with --spool");
        return NULL;
    }
    char usual[PATH_MAX];
    if (!given)
        (void)snprintf(usual, sizeof usual, "%s%s/timeline/spool", state ? state : home,
                       state ? "" : "/.local/state");
    return agent_spool_open(given ? given : usual, limit);
}

static bool start_threads(Sending *sending) {
    sending->watching =
        timeline_thread_start_(&(TimelineThreadPlan_){.run = keep_watching, .context = sending});
    if (sending->watching)
        sending->posting =
            timeline_thread_start_(&(TimelineThreadPlan_){.run = keep_posting, .context = sending});
    if (!sending->posting)
        fail_with_last_error();
    return sending->posting != NULL;
}

bool sending_start(const Arguments *arguments, const char *metrics, Sending **started) {
    Sending *sending = heap_allocate_zeroed(1, sizeof *sending);
    need(sending != NULL);
    Watcher *watcher = &sending->watcher;
    bool ok = find_folders(arguments, metrics, watcher);
    if (ok && (watcher->folders.count != 0 || watcher->metrics_folder)) {
        ok = resource_from_environment(&watcher->resource) &&
             (sending->endpoint = endpoint_open(option_value(arguments, "endpoint"))) &&
             (watcher->spool = open_spool(arguments)) && start_threads(sending);
    } else if (ok && (option_value(arguments, "spool") || option_value(arguments, "spool-limit"))) {
        ok = fail("a spool is for sending, which needs --endpoint or --watch") == EXIT_OK;
    }
    *started = ok && sending->posting ? sending : NULL;
    if (!*started)
        sending_stop(sending);
    return ok;
}

void sending_stop(Sending *sending) {
    if (!sending)
        return;
    STORE_RELAXED(sending->watcher.is_stopping, true); /* for wait_until */
    bell_ring(&sending->bell);
    if (sending->posting) {
        endpoint_cancel(sending->endpoint);
        timeline_thread_join_(sending->posting);
    }
    if (sending->watching)
        timeline_thread_join_(sending->watching);
    agent_spool_close(sending->watcher.spool);
    endpoint_close(sending->endpoint);
    watcher_free(&sending->watcher);
    heap_free(sending);
}

void sending_print_metrics(Sending *sending, FILE *to) {
    if (!sending)
        return;
    /* This is read first, so the spool's counts have the spans of each file that it counts. */
    uint64_t files = LOAD_RELAXED(sending->watcher.files);
    SpoolCounts spool = agent_spool_counts(sending->watcher.spool);
    const struct {
        const char *name, *help;
        uint64_t value;
    } metrics[] = {
        {"files_total", "Files of triggers and crashes that were read.", files},
        {"unreadable_files_total", "Such files that were damaged, or too large.",
         LOAD_RELAXED(sending->watcher.unreadable_files)},
        {"sent_spans_total", "Spans that the endpoint took.", LOAD_RELAXED(sending->sent_spans)},
        {"rejected_spans_total", "Spans that the endpoint rejected from requests that it took.",
         LOAD_RELAXED(sending->rejected_spans)},
        {"dropped_spans_total", "Spans that passed the spool's limit.", spool.dropped_spans},
        {"failed_posts_total", "Tries at a request that failed.",
         LOAD_RELAXED(sending->failed_posts)},
        {"waiting_spans", "Spans in the spool that will be sent.", spool.waiting_spans},
        {"refused_spans", "Spans in the spool that the endpoint has refused.", spool.refused_spans},
        {"spool_bytes", "The size of the spool.", spool.bytes},
        {"spool_limit_bytes", "The most that the spool may hold.", spool.limit_bytes}};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        char name[64];
        (void)snprintf(name, sizeof name, "timeline_agent_%s", metrics[i].name);
        exposition_print_family(to, name, string_ends_with(name, "_total") ? "counter" : "gauge",
                                metrics[i].help);
        print_to(to, "%s %" PRIu64 "\n", name, metrics[i].value);
    }
}
