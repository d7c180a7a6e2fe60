/* Adds up the answers for any number of processes, each of which is in memory only for its turn. */
#ifndef TIMELINE_RUNTIME_QUERY_SUM_H
#define TIMELINE_RUNTIME_QUERY_SUM_H

#include "runtime/query/query.h"

enum {
    MAX_SUMMED_OPEN = 10000 /* past this, only the longest open operations are listed */
};

/* What a report says of a trace beside the answer. */
typedef struct Outline {
    TimelineTrace *trace; /* for its tables */
    Coverage coverage;    /* in the trace's own times */
    uint64_t shift;       /* added to one of those, it gives the answer's time */
    uint64_t events;
    Interval extent; /* in the answer's times */
} Outline;

/* Frees an unfinished answer from its model and trace, which it takes what it needs from, and moves
 * its times by `shift`. The outline must then outlive the answer. False if out of memory. */
bool answer_detach(Answer *answer, Model *model, TimelineTrace *trace, uint64_t shift,
                   Outline *outline);
void outline_free(Outline *outline);

/* Zeroed but for an empty `answer`, it is empty. */
typedef struct AnswerSum {
    Answer *answer; /* unfinished */
    Numbering row_numbers, frame_set_numbers;
} AnswerSum;

/* Adds an answer that is detached, which can then only be freed. False if out of memory. */
bool sum_add(AnswerSum *sum, Answer *part);

/* Whether any row's percentiles are from a histogram. */
bool has_approximate_row(const Answer *answer);

/* Leaves the answer to the caller. */
void sum_end(AnswerSum *sum);

#endif
