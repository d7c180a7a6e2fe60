/* `timeline agent`: the one process of a machine and user that speaks to a fleet's stores. */
#include "tools/timeline/agent/server.h"
#include "tools/timeline/tool.h"

enum {
    DEFAULT_PORT = 9747
};

struct Agent {
    uint64_t scrapes;
};

static void print_metrics(Agent *agent, FILE *to) {
    print_to(to, "# TYPE timeline_agent_scrapes_total counter\ntimeline_agent_scrapes_total %llu\n",
             (unsigned long long)++agent->scrapes);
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
    AgentServerPlan plan = {address ? address : "127.0.0.1", (uint16_t)port, &agent, print_metrics,
                            each_second};
    ExitStatus status = agent_serve(&plan);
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
        },
    .run = run_agent,
};
