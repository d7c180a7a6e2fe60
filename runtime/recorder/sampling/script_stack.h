/* Asking the VM for its script's stack. It answers through timeline_give_stack. */
#ifndef TIMELINE_RUNTIME_RECORDER_SAMPLING_SCRIPT_STACK_H
#define TIMELINE_RUNTIME_RECORDER_SAMPLING_SCRIPT_STACK_H

#include <stdbool.h>

/* Asks the VM that this thread runs. False if no answer will come. Safe anywhere. */
bool script_stack_ask(void);

#endif
