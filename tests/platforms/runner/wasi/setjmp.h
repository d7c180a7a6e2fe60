/* WASI has no longjmp. These let the suites compile; a test that called one would not link. */
#ifndef TIMELINE_TESTS_WASI_SETJMP_H
#define TIMELINE_TESTS_WASI_SETJMP_H

typedef int jmp_buf[1];
int setjmp(jmp_buf place);
_Noreturn void longjmp(jmp_buf place, int value);

#endif
