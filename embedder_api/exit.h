#ifndef TIMELINE_EMBEDDER_EXIT_H
#define TIMELINE_EMBEDDER_EXIT_H

/* Has `finish` called first at a normal exit. A program that never applies settings so links none
 * of their code. */
void exit_begin_with(void (*finish)(void));

#endif
