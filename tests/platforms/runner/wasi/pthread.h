/* WASI has no threads. These let the suites compile; a test that called one would not link. */
#ifndef TIMELINE_TESTS_WASI_PTHREAD_H
#define TIMELINE_TESTS_WASI_PTHREAD_H

#include <sys/types.h>

int pthread_create(pthread_t *thread, const void *attributes, void *(*run)(void *), void *argument);
int pthread_join(pthread_t thread, void **result);

#endif
