/* `timeline agent`: the one process of a machine and user that speaks to a fleet's stores. */
#include "tools/timeline/agent/sending.h"
#include "tools/timeline/agent/server.h"
#include "tools/timeline/otlp/endpoint.h"
#include "tools/timeline/tool.h"

enum {
    DEFAULT_PORT = 9747
};

struct Agent {
    Sending *sending;
    uint64_t scrapes;
};

static void print_metrics(Agent *agent, FILE *to) {
    print_to(to, "# TYPE timeline_agent_scrapes_total counter\ntimeline_agent_scrapes_total %llu\n",
             (unsigned long long)++agent->scrapes);
    sending_print_metrics(agent->sending, to);
}

static void each_second(Agent *agent) {
    (void)agent;
}

static ExitStatus run_agent(const Arguments *arguments) {
    const char *address = option_value(arguments, "address");
    uint64_t port = DEFAULT_PORT;
    if (!option_count(arguments, "port", &port))
        return EXIT_TROUBLE;
    if (port > UINT16_MAX)
        return fail("--port is at most %d", UINT16_MAX);

    Agent agent = {0};
    if (!sending_start(arguments, &agent.sending))
        return EXIT_TROUBLE;
    AgentServerPlan plan = {address ? address : "127.0.0.1", (uint16_t)port, &agent, print_metrics,
                            each_second};
    ExitStatus status = agent_serve(&plan);
    sending_stop(agent.sending);
    return status;
}

const Command agent_command = {
    .name = "agent",
    .summary = "serve your processes' metrics to Prometheus",
    .operands = "",
    .description = "Prints an address, and serves metrics there until it is interrupted.\n",
    .examples = "timeline agent --address 0.0.0.0\n",
    .options =
        {
            {"address", 0, "IP", "listen here, not on 127.0.0.1"},
            {"port", 'p', "PORT", "listen here, not on 9747; 0 picks a free port"},
            {"watch", 'w', "DIR...",
             "send the slow operations in the files that triggers\nand crashes leave here"},
            ENDPOINT_OPTION,
            {"spool", 0, "DIR", "where they wait; default\n~/.local/state/timeline/spool"},
            {"spool-limit", 0, "SIZE", "past it, the oldest are dropped; default 256M"},
        },
    .run = run_agent,
};
