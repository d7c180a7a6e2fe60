/* `timeline agent`: the one process of a machine and user that speaks to a fleet's stores. */
#include "runtime/platform/metrics_folder.h"
#include "runtime/platform/os.h"
#include "tools/timeline/agent/processes.h"
#include "tools/timeline/agent/sending.h"
#include "tools/timeline/agent/server.h"
#include "tools/timeline/otlp/endpoint.h"
#include "tools/timeline/tool.h"

enum {
    DEFAULT_PORT = 9747
};

struct Agent {
    Processes *processes;
    Sending *sending;
};

static void print_metrics(Agent *agent, FILE *to) {
    processes_print_metrics(agent->processes, to);
    sending_print_metrics(agent->sending, to);
}

static void each_second(Agent *agent) {
    processes_follow(agent->processes);
}

static const char *metrics_setting(const Arguments *arguments) {
    const char *setting = option_value(arguments, "metrics");
    if (!setting || !*setting)
        setting = os_trusted_variable("TIMELINE_METRICS");
    return !setting || !*setting || metrics_setting_is_off(setting) ? "on" : setting;
}

static Processes *open_processes(const Arguments *arguments) {
    TagLabels labels = {0};
    return tag_labels_choose(&labels, option_values(arguments, "label"))
               ? processes_open(metrics_setting(arguments), &labels)
               : NULL;
}

static ExitStatus run_agent(const Arguments *arguments) {
    const char *address = option_value(arguments, "address");
    uint64_t port = DEFAULT_PORT;
    if (!option_count(arguments, "port", &port))
        return EXIT_TROUBLE;
    if (port > UINT16_MAX)
        return fail("--port is at most %d", UINT16_MAX);

    Agent agent = {.processes = open_processes(arguments)};
    if (!agent.processes)
        return EXIT_TROUBLE;
    AgentServerPlan plan = {address ? address : "127.0.0.1", (uint16_t)port, &agent, print_metrics,
                            each_second};
    ExitStatus status = sending_start(arguments, metrics_setting(arguments), &agent.sending)
                            ? agent_serve(&plan)
                            : EXIT_TROUBLE;
    sending_stop(agent.sending);
    processes_close(agent.processes);
    return status;
}

const Command agent_command = {
    .name = "agent",
    .summary = "serve metrics to Prometheus, and send slow operations",
    .operands = "",
    .description =
        "Prints an address, and serves there the metrics of all your processes that were\n"
        "started with TIMELINE_METRICS=on, added up, until it is interrupted. The sums\n"
        "keep what ended processes counted, and go on from there after a restart.\n"
        "Given an OpenTelemetry endpoint, it also sends their slow operations there.\n",
    .examples = "timeline agent --address 10.0.0.7 --label release\n"
                "timeline agent --endpoint http://collector:4318\n",
    .options =
        {
            {"metrics", 0, "DIR",
             "the processes' TIMELINE_METRICS, if it is a folder;\ndefault: the agent's own"},
            {"label", 0, "TAG...", "keep processes apart by this tag's value"},
            {"address", 0, "IP", "listen here, not on 127.0.0.1"},
            {"port", 'p', "PORT", "listen here, not on 9747; 0 picks a free port"},
            {"watch", 'w', "DIR...",
             "send from this folder of triggers or crash files,\nand not from those that the "
             "processes name"},
            ENDPOINT_OPTION,
            {"spool", 0, "DIR", "where they wait; default\n~/.local/state/timeline/spool"},
            {"spool-limit", 0, "SIZE", "past it, the oldest are dropped; default 256M"},
        },
    .run = run_agent,
};
