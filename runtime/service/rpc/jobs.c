#include "runtime/service/rpc/jobs.h"

#include "runtime/service/rpc/reply.h"
#include "runtime/service/rpc/rpc.h"

#include <stdlib.h>
#include <timeline/companions.h>

struct Job {
    TimelineReply reply;
    Request request;
    Task task;
    JobWork work;
    TimelineThread_ *thread; /* NULL if none could start */
    TimelineReply *answer;

    /* Under the TimelineRpc's lock. */
    bool is_done;
    Job *next_abandoned;
};

static void run_job(void *context) {
    Job *job = context;
    TimelineClient *client = job->request.client;
    TimelineRpc *rpc = client->rpc;
    job->answer = job->work(&job->request);
    task_delist(&job->task);
    TimelineClientOptions options = client->options;
    client_let_go(client);
    os_mutex_lock(&rpc->lock);
    job->is_done = true;
    if (options.wake)
        options.wake(options.context);
    os_mutex_unlock(&rpc->lock);
}

static void job_free(Job *job) {
    if (job->thread)
        timeline_thread_join_(job->thread);
    timeline_reply_free(job->answer);
    json_decref(job->request.id);
    json_decref(job->request.params);
    free(job);
}

void jobs_free_abandoned(TimelineRpc *rpc, bool waits) {
    for (;;) {
        os_mutex_lock(&rpc->lock);
        Job **link = &rpc->abandoned_jobs;
        while (*link && !waits && !(*link)->is_done)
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
    Job *job = context;
    job->thread = timeline_thread_start_(&(TimelineThreadPlan_){.run = run_job, .context = job});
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
    /* The job calls the host's allocator, so it must have the host's descriptors. */
    timeline_call_host_(start_thread, job);
    /* A host that has no thread to spare still gets its answer. */
    if (!job->thread)
        run_job(job);
    return &job->reply;
}
