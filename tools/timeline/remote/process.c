#include "tools/timeline/remote/process.h"

#include "runtime/formats/native/process_reader.h"
#include "tools/timeline/tool.h"

enum {
    PATIENCE_SECONDS = 2 /* with a service, when there is another way */
};

bool process_find(Process *process, uint32_t pid) {
    if (other_process_find(&process->found, pid) != TIMELINE_OK) {
        fail_with_last_error();
        return false;
    }
    if (!other_process_service(&process->found, process->uri, sizeof process->uri))
        process->uri[0] = '\0';
    if (process->uri[0] || process->found.recorder_count != 0)
        return true;
    fail("%s records no timeline; `timeline ps` lists those that do", process->found.name);
    return false;
}

/* In another network, the token would go to whoever has that port in ours. */
static const char *service_obstacle(const Process *process) {
    if (!process->uri[0])
        return "has no service; start it with TIMELINE_SERVICE=0";
    if (process->found.is_stopped)
        return "is stopped, so its service cannot answer; `kill -CONT` wakes it";
    if (!other_process_shares_network(&process->found))
        return "has its service in another network; run this there, as with `nsenter -n -t PID`";
    return NULL;
}

bool process_check_service(const Process *process) {
    const char *obstacle = service_obstacle(process);
    if (obstacle)
        fail("%s %s. `timeline dump %u` works as it is", process->found.name, obstacle,
             process->found.pid);
    return !obstacle;
}

/* This method takes the same locks as a dump. */
static bool service_answers(const Process *process) {
    Server server;
    Fetch fetch = {0};
    if (server_open(&server, process->uri, PATIENCE_SECONDS)) {
        fetch_start(&server, &fetch, "getTimelineStatus", NULL);
        fetch_finish(&server, &fetch);
    }
    server_close(&server);
    free(fetch.text);
    return fetch.status == HTTP_STATUS_OK;
}

bool process_is_read_directly(const Process *process) {
    const OtherProcess *found = &process->found;
    if (found->recorder_count == 0 || service_obstacle(process))
        return found->recorder_count != 0;
    char byte;
    if (other_process_read(found, &(Stretch){found->recorders[0], sizeof byte, &byte}, 1) == 0)
        return found->recorder_count > 1 || !service_answers(process);
    if (found->recorder_count > 1)
        note("%s has %zu copies of the library, and only the one with the service can be read",
             found->name, found->recorder_count);
    return false;
}

TimelineTrace *process_load(const Process *process) {
    const OtherProcess *found = &process->found;
    const char *names[MOST_RECORDERS];
    TimelineTrace *traces[MOST_RECORDERS];
    for (size_t i = 0; i < found->recorder_count; i++) {
        names[i] = found->name;
        traces[i] = process_read(found, i, PROCESS_EVERYTHING);
        if (traces[i])
            continue;
        fail_with_last_error();
        while (i-- > 0)
            timeline_trace_free(traces[i]);
        return NULL;
    }
    return load_with(names, found->recorder_count, (ReadOptions){.opened = traces});
}
