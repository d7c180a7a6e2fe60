/* The agent's HTTP server, whose loop is the agent's own. It has one page, /metrics. */
#ifndef TIMELINE_TOOL_AGENT_SERVER_H
#define TIMELINE_TOOL_AGENT_SERVER_H

#include "tools/timeline/command.h"

typedef struct Agent Agent;

typedef struct AgentServerPlan {
    const char *address;
    uint16_t port;
    Agent *agent;
    void (*print_metrics)(Agent *agent, FILE *to);
    void (*each_second)(Agent *agent);
} AgentServerPlan;

/* Prints its address, and serves until SIGINT or SIGTERM. */
ExitStatus agent_serve(const AgentServerPlan *plan);

#endif
