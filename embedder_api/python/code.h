/* What the binding needs to know of Python's code objects. Only code_start fails. */
#ifndef TIMELINE_PYTHON_CODE_H
#define TIMELINE_PYTHON_CODE_H

#include "binding.h"

enum {
    CODE_DEATH_COUNTS = 256
};

/* Counts of the code objects that have died, by a hash of the address. Relaxed: the allocator
 * orders a death before the next use of that address. */
extern __attribute__((visibility("hidden"))) uint32_t code_deaths[CODE_DEATH_COUNTS];

static inline uint32_t *code_deaths_at(const PyCodeObject *code) {
    return &code_deaths[((uintptr_t)code >> 4) % CODE_DEATH_COUNTS];
}

static inline void code_note_death(const PyCodeObject *code) {
    __atomic_fetch_add(code_deaths_at(code), 1, __ATOMIC_RELAXED); /* pairs with code_identity */
}

/* A key for caches. Unlike an address, it never passes to a later code object. It changes when one
 * whose address has the same hash dies. */
static inline const void *code_identity(const PyCodeObject *code) {
    return (const void *)((uintptr_t)code ^
                          (uintptr_t)(PEEK(*code_deaths_at(code)) * 0x9e3779b97f4a7c15u));
}

bool code_start(Binding *binding);
void code_stop(Binding *binding);

/* A new reference, or NULL with no exception. `name` is one of Binding.code_attributes. */
PyObject *code_attribute(PyCodeObject *code, PyObject *name);

bool code_is_named(const Binding *binding, PyCodeObject *code, const char *name);

/* 0 if the table of labels is full, or memory is short. */
TimelineLabel code_label(const Binding *binding, PyCodeObject *code);

#endif
