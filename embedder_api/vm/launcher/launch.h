/* Sets the process up for a program that runs a script and traces it, and finishes its trace. Each
 * call says on stderr why it failed. */
#ifndef TIMELINE_VM_LAUNCHER_LAUNCH_H
#define TIMELINE_VM_LAUNCHER_LAUNCH_H

#include "options.h"

/* Applies the options and the environment, before any isolate is created. It fills in the default
 * of `calls_capacity`, which the VM's isolates should then take. */
bool launch_configure(LaunchOptions *options);

/* Starts the profile and the service for the script's isolate, and retains it. `isolate` may be the
 * NULL of a creation that has just failed. */
bool launch_start(TimelineIsolate *isolate, const LaunchOptions *options);

/* No note is due if no trace is kept: nothing is run, or the script may write its own. */
void launch_expect_no_trace(void);

/* At exit, after launch_start has been given an isolate: shuts down the VM's isolates, prints the
 * profile and ends what the settings started. A failure must not change the script's exit status.
 */
void launch_finish(TimelineStatus (*shut_down_all)(void));

#endif
