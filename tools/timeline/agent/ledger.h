/* The agent's sums. What ended processes counted is kept in a file, so the sums go on from where
 * they were when the agent is started again. */
#ifndef TIMELINE_TOOL_AGENT_LEDGER_H
#define TIMELINE_TOOL_AGENT_LEDGER_H

#include "runtime/formats/prometheus/exposition.h"

#include <jansson.h>

/* Zeroed, it is empty. */
typedef struct Ledger {
    ExposedSeries series;
    ExposedFigures ended;
    ExposedFigures served;      /* at the latest scrape */
    ARRAY_OF(int64_t) last_had; /* by series: when a process last had it, in seconds since 1970 */
    uint64_t ended_processes, unreadable_processes;
} Ledger;

void ledger_add_ended(Ledger *ledger, const ExposedFigures *figures);

/* Prints the sums with those of the running processes. */
void ledger_print(Ledger *ledger, const ExposedFigures *running, FILE *to);

json_t *ledger_to_json(const Ledger *ledger);

/* Fills an empty one. Where room is short, it leaves out the series that no process has had for a
 * day. False if the JSON is not a ledger's. */
bool ledger_from_json(Ledger *ledger, json_t *json);

/* Forgets such series. */
void ledger_make_room(Ledger *ledger);

void ledger_free(Ledger *ledger);

#endif
