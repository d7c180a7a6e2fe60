/* A process ends with its last thread, and the library's threads must not count. While a host
 * thread that has started one of them lives, nothing needs doing. After that a watcher looks in
 * /proc for the host's other threads, and calls exit when none is left, as libc would have. */
#ifndef TIMELINE_RUNTIME_PLATFORM_LAST_THREAD_H
#define TIMELINE_RUNTIME_PLATFORM_LAST_THREAD_H

/* The thread that starts a library thread calls the first, and the one that joins it the second. */
void last_thread_count_start(void);
void last_thread_count_end(void);

#define LIBRARY_THREAD_PREFIX "timeline" /* of the names of the library's threads */

typedef enum LibraryThreadKind {
    LIBRARY_THREAD_PLAIN = ':',
    LIBRARY_THREAD_WATCHER = '!'
} LibraryThreadKind;

/* Names the calling thread so that a watcher, even that of another copy of the library, can tell
 * it from the host's. */
void library_thread_take_name(LibraryThreadKind kind);

#endif
