/* The part of Check that the suites use, for Windows and WASI, where Check cannot fork. There
 * targets.py starts a process for each test. */
#ifndef TIMELINE_TESTS_PLATFORMS_CHECK_H
#define TIMELINE_TESTS_PLATFORMS_CHECK_H

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct TTest {
    const char *name;
    void (*fn)(int round);
} TTest;

/* clang-format off */
#define START_TEST(test)                                                                           \
    static void test##_fn(int round_);                                                             \
    static const TTest *test = &(const TTest){#test, test##_fn};                                   \
    static void test##_fn(int round_ __attribute__((unused)))
#define END_TEST

#define ck_abort_msg(...)                                                                          \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), fflush(stdout), _Exit(1))
#define ck_assert_msg(condition, ...) ((condition) ? (void)0 : ck_abort_msg(__VA_ARGS__))
#define ck_assert(condition) ck_assert_msg(condition, "not so: %s", #condition)

#define CHECK_PAIR_(Type, format, a, b, holds) do {                                                \
    Type left_ = (Type)(a);                                                                        \
    Type right_ = (Type)(b);                                                                       \
    ck_assert_msg(holds, "%s is " format ", and %s is " format, #a, left_, #b, right_);            \
} while (0)
#define CHECK_INT_(a, is, b) CHECK_PAIR_(long long, "%lld", a, b, left_ is right_)
#define CHECK_UINT_(a, is, b) CHECK_PAIR_(unsigned long long, "%llu", a, b, left_ is right_)
#define CHECK_TEXT_(a, is, b)                                                                      \
    CHECK_PAIR_(const char *, "\"%s\"", a, b, left_ && right_ && strcmp(left_, right_) is 0)

#define ck_assert_int_eq(a, b) CHECK_INT_(a, ==, b)
#define ck_assert_int_ne(a, b) CHECK_INT_(a, !=, b)
#define ck_assert_int_lt(a, b) CHECK_INT_(a, <, b)
#define ck_assert_int_le(a, b) CHECK_INT_(a, <=, b)
#define ck_assert_int_gt(a, b) CHECK_INT_(a, >, b)
#define ck_assert_int_ge(a, b) CHECK_INT_(a, >=, b)
#define ck_assert_uint_eq(a, b) CHECK_UINT_(a, ==, b)
#define ck_assert_uint_ne(a, b) CHECK_UINT_(a, !=, b)
#define ck_assert_uint_lt(a, b) CHECK_UINT_(a, <, b)
#define ck_assert_uint_le(a, b) CHECK_UINT_(a, <=, b)
#define ck_assert_uint_gt(a, b) CHECK_UINT_(a, >, b)
#define ck_assert_uint_ge(a, b) CHECK_UINT_(a, >=, b)
#define ck_assert_str_eq(a, b) CHECK_TEXT_(a, ==, b)
#define ck_assert_str_ne(a, b) CHECK_TEXT_(a, !=, b)
#define ck_assert_ptr_eq(a, b) ck_assert((const void *)(a) == (const void *)(b))
#define ck_assert_ptr_ne(a, b) ck_assert((const void *)(a) != (const void *)(b))
#define ck_assert_ptr_null(a) ck_assert((a) == NULL)
#define ck_assert_ptr_nonnull(a) ck_assert((a) != NULL)
#define ck_assert_mem_eq(a, b, size) ck_assert(memcmp(a, b, size) == 0)
#define ck_assert_double_eq(a, b) ck_assert((a) == (b))
#define ck_assert_double_eq_tol(a, b, tolerance) ck_assert(fabs((a) - (b)) < (tolerance))
/* clang-format on */

#endif
