#include "runtime/service/rpc/turns.h"

#include "runtime/platform/os.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <math.h>
#include <string.h>

enum {
    TURN_NANOS = 4 * NANOS_PER_MILLI,
    DUMPS_AT_ONCE = 2
};

void turns_init(Turns *turns) {
    os_mutex_init(&turns->lock);
    os_condition_init(&turns->passed);
}

void turns_destroy(Turns *turns) {
    os_condition_destroy(&turns->passed);
    os_mutex_destroy(&turns->lock);
}

void task_enlist(Task *task) {
    os_mutex_lock(&task->turns->lock);
    task->next = task->turns->tasks;
    task->turns->tasks = task;
    os_mutex_unlock(&task->turns->lock);
}

void task_delist(Task *task) {
    os_mutex_lock(&task->turns->lock);
    Task **link = &task->turns->tasks;
    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    os_mutex_unlock(&task->turns->lock);
}

/* ---- Taking turns ---- */

bool task_advance(Task *task, size_t slots) {
    atomic_fetch_add_explicit(&task->done_slots, slots, memory_order_relaxed);
    if (!atomic_load_explicit(&task->is_cancelled, memory_order_relaxed))
        return true;
    timeline_fail(TIMELINE_ERROR_ARGUMENT, "the query was cancelled");
    return false;
}

static bool step_in_turn(Pacer *pacer, size_t slots) {
    Task *task = (Task *)pacer;
    if (timeline_now() >= task->turn_ends) {
        task_give_turn(task);
        task_take_turn(task);
    }
    return task_advance(task, slots);
}

/* Tickets make it fair: a plain mutex would go straight back to the thread that gave it up. */
void task_take_turn(Task *task) {
    Turns *turns = task->turns;
    os_mutex_lock(&turns->lock);
    for (uint64_t ticket = turns->next_ticket++; ticket != turns->served_ticket;)
        os_condition_wait(&turns->passed, &turns->lock);
    os_mutex_unlock(&turns->lock);
    task->turn_ends = timeline_now() + TURN_NANOS;
    task->pacer.step = step_in_turn;
    pacer_set(&task->pacer);
}

void task_give_turn(Task *task) {
    Turns *turns = task->turns;
    pacer_set(NULL);
    os_mutex_lock(&turns->lock);
    turns->served_ticket++;
    os_condition_broadcast(&turns->passed);
    os_mutex_unlock(&turns->lock);
}

bool task_rest(Task *task) {
    task_give_turn(task);
    os_sleep(NANOS_PER_MILLI);
    task_take_turn(task);
    return task_advance(task, 0);
}

bool task_claim(Task *task, bool *is_claimed) {
    while (*is_claimed) {
        if (!task_rest(task))
            return false;
    }
    *is_claimed = true;
    return true;
}

static bool try_to_begin_dump(Task *task) {
    size_t others = 0;
    os_mutex_lock(&task->turns->lock);
    for (const Task *each = task->turns->tasks; each; each = each->next)
        others += each->is_dumping && each->tenant == task->tenant;
    task->is_dumping = others < DUMPS_AT_ONCE;
    os_mutex_unlock(&task->turns->lock);
    return others < DUMPS_AT_ONCE;
}

bool task_begin_dump(Task *task) {
    while (task_advance(task, 0)) {
        if (try_to_begin_dump(task)) {
            task_begin_stage(task, "reading", 0);
            return true;
        }
        os_sleep(TURN_NANOS);
    }
    return false;
}

/* ---- Progress and cancelling ---- */

void task_begin_stage(Task *task, const char *stage, uint64_t slots) {
    os_mutex_lock(&task->turns->lock);
    task->stage = stage;
    task->expected_slots = slots;
    atomic_store_explicit(&task->done_slots, 0, memory_order_relaxed);
    os_mutex_unlock(&task->turns->lock);
}

static json_t *describe_progress(Task *task) {
    if (!task)
        return json_pack("{ss sn sn}", "type", "QueryProgress", "stage", "share");
    double done = (double)atomic_load_explicit(&task->done_slots, memory_order_relaxed);
    return json_pack("{ss ss sf}", "type", "QueryProgress", "stage",
                     task->stage ? task->stage : "waiting", "share",
                     fmin(1, done / ((double)task->expected_slots + 1)));
}

static json_t *cancel_task(Task *task) {
    if (task)
        atomic_store_explicit(&task->is_cancelled, true, memory_order_relaxed);
    return value_success();
}

/* `act` gets NULL if the client's token has no such query under way. */
static json_t *act_on_named_task(Request *request, json_t *(*act)(Task *task)) {
    const char *name = "";
    if (!param_required(request, "query") || !param_string(request, "query", &name))
        return NULL;
    Turns *turns = &request->rpc->turns;
    os_mutex_lock(&turns->lock);
    Task *task = turns->tasks;
    while (task && !(task->name && strcmp(task->name, name) == 0 &&
                     task->tenant == request->client->options.tenant))
        task = task->next;
    json_t *result = act(task);
    os_mutex_unlock(&turns->lock);
    return result;
}

json_t *method_get_query_progress(Request *request) {
    return act_on_named_task(request, describe_progress);
}

json_t *method_cancel_query(Request *request) {
    return act_on_named_task(request, cancel_task);
}
