#include "runtime/service/rpc/jobs.h"

#include "runtime/service/rpc/reply.h"
#include "runtime/service/rpc/rpc.h"

#include <stdlib.h>
#include <timeline/companions.h>

/* A thread for jobs. Starting one costs as much as dumping ten thousand events, and clients poll,
 * so the first is kept as the spare when its job is done. It is always the same one, as what malloc
 * keeps for it is of no use to another. */
struct Runner {
    TimelineThread_ *thread;
    OsSemaphore is_called;
    Job *job; /* `is_called` publishes the next; NULL ends the thread */
    bool is_brief;
};

struct Job {
    TimelineReply reply;
    Request request;
    Task task;
    JobWork work;
    TimelineReply *answer;

    /* Under the TimelineRpc's lock. */
    Runner *runner; /* NULL if none could start, or it has become the spare */
    bool is_done;
    Job *next_abandoned;
};

/* Returns whether its runner is now the spare. */
static bool run_job(Job *job) {
    TimelineClient *client = job->request.client;
    TimelineRpc *rpc = client->rpc;
    job->answer = job->work(&job->request);
    task_delist(&job->task);
    TimelineClientOptions options = client->options;
    client_let_go(client);
    os_mutex_lock(&rpc->lock);
    bool is_spare = job->runner && !job->runner->is_brief && !rpc->is_closing;
    if (is_spare) {
        rpc->spare_runner = job->runner;
        job->runner = NULL;
    }
    job->is_done = true;
    if (options.wake)
        options.wake(options.context);
    os_mutex_unlock(&rpc->lock);
    return is_spare;
}

static void run_jobs(void *context) {
    Runner *runner = context;
    while (runner->job && run_job(runner->job))
        os_semaphore_wait(&runner->is_called);
}

static void runner_call(Runner *runner, Job *job) {
    runner->job = job;
    os_semaphore_post(&runner->is_called);
}

static void runner_free(Runner *runner) {
    if (runner && runner->thread)
        timeline_thread_join_(runner->thread);
    free(runner);
}

static Runner *take_spare_runner(TimelineRpc *rpc) {
    os_mutex_lock(&rpc->lock);
    Runner *runner = rpc->spare_runner;
    rpc->spare_runner = NULL;
    os_mutex_unlock(&rpc->lock);
    return runner;
}

static void job_free(Job *job) {
    runner_free(job->runner);
    timeline_reply_free(job->answer);
    json_decref(job->request.id);
    json_decref(job->request.params);
    free(job);
}

void jobs_free_abandoned(TimelineRpc *rpc) {
    for (;;) {
        os_mutex_lock(&rpc->lock);
        Job **link = &rpc->abandoned_jobs;
        while (*link && !rpc->is_closing && !(*link)->is_done)
            link = &(*link)->next_abandoned;
        Job *job = *link;
        if (job)
            *link = job->next_abandoned;
        os_mutex_unlock(&rpc->lock);
        if (!job)
            return;
        job_free(job);
    }
}

void jobs_close(TimelineRpc *rpc) {
    os_mutex_lock(&rpc->lock);
    rpc->is_closing = true;
    os_mutex_unlock(&rpc->lock);
    jobs_free_abandoned(rpc);
    Runner *spare = take_spare_runner(rpc);
    if (spare)
        runner_call(spare, NULL);
    runner_free(spare);
}

static TimelinePiece next_of_job(TimelineReply *reply, const char **bytes, size_t *length) {
    return reply_is_ready(reply) ? timeline_reply_next(((Job *)reply)->answer, bytes, length)
                                 : TIMELINE_PIECE_LATER;
}

bool reply_is_ready(TimelineReply *reply) {
    if (!reply || reply->next != next_of_job)
        return true;
    Job *job = (Job *)reply;
    os_mutex_lock(&job->request.rpc->lock);
    bool is_done = job->is_done;
    os_mutex_unlock(&job->request.rpc->lock);
    if (is_done)
        reply->file_name = timeline_reply_file_name(job->answer);
    return is_done;
}

/* The server must not wait for a job that is at work, so that one is freed later. */
static void destroy_job(TimelineReply *reply) {
    Job *job = (Job *)reply;
    TimelineRpc *rpc = job->request.rpc;
    atomic_store_explicit(&job->task.is_cancelled, true, memory_order_relaxed);
    os_mutex_lock(&rpc->lock);
    bool is_done = job->is_done;
    if (!is_done) {
        job->next_abandoned = rpc->abandoned_jobs;
        rpc->abandoned_jobs = job;
    }
    os_mutex_unlock(&rpc->lock);
    if (is_done)
        job_free(job);
}

static void start_thread(void *context) {
    Runner *runner = context;
    runner->thread = timeline_thread_start_(
        &(TimelineThreadPlan_){.run = run_jobs, .context = runner, .is_brief = runner->is_brief});
}

/* Returns what was noted before. */
static bool note_lasting_runner(TimelineRpc *rpc, bool has_one) {
    os_mutex_lock(&rpc->lock);
    bool had_one = rpc->has_lasting_runner;
    rpc->has_lasting_runner = has_one;
    os_mutex_unlock(&rpc->lock);
    return had_one;
}

/* False if no thread could start. */
static bool give_to_runner(Job *job) {
    Runner *runner = job->runner = take_spare_runner(job->request.rpc);
    if (runner) {
        runner_call(runner, job);
        return true;
    }
    runner = job->runner = calloc(1, sizeof *runner);
    if (!runner)
        return false;
    runner->job = job;
    runner->is_brief = note_lasting_runner(job->request.rpc, true);
    os_semaphore_init(&runner->is_called);
    /* The job calls the host's allocator, so it must have the host's descriptors. */
    timeline_call_host_(start_thread, runner);
    if (runner->thread)
        return true;
    if (!runner->is_brief)
        note_lasting_runner(job->request.rpc, false);
    runner_free(runner);
    job->runner = NULL;
    return false;
}

TimelineReply *job_start(const Request *request, JobWork work) {
    Job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->reply = (TimelineReply){.next = next_of_job, .destroy = destroy_job};
    job->work = work;
    job->request = *request;
    job->request.id = json_deep_copy(request->id);
    job->request.params = json_deep_copy(request->params);
    if (!job->request.id || !job->request.params) {
        job_free(job);
        return NULL;
    }
    request_enlist(&job->request, &job->task);
    atomic_fetch_add(&request->client->other_holders, 1); /* pairs with client_let_go */
    /* A host that has no thread to spare still gets its answer. */
    if (!give_to_runner(job))
        run_job(job);
    return &job->reply;
}
