#include "rebind.h"

#include "binding.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct Rebinding {
    const char *name;
    uintptr_t original, stand_in;
    unsigned long long loads; /* how many there had been when the loader was last seen idle */
    bool takes_lazy_entries;  /* true only for the program, which the loader lists first */
    bool found;
} Rebinding;

typedef struct dl_phdr_info Object;

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives every address as a number. */

static const ElfW(Phdr) * segment_at(const Object *object, uint32_t type, uintptr_t address) {
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == type &&
            address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return segment;
    }
    return NULL;
}

/* 0 if the dynamic section has no such entry. */
static uintptr_t dynamic_value(const Object *object, int tag) {
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* glibc adds the object's base to these addresses, and musl does not. */
static const void *dynamic_table(const Object *object, int tag) {
    uintptr_t address = dynamic_value(object, tag);
    return (void *)(address < object->dlpi_addr ? object->dlpi_addr + address : address);
}

/* The loader leaves the whole pages of PT_GNU_RELRO read-only. */
static bool store(const Object *object, uintptr_t place, uintptr_t value) {
    const ElfW(Phdr) *segment = segment_at(object, PT_LOAD, place);
    if (!segment || !(segment->p_flags & PF_W))
        return false;
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE), page = place - place % page_size;
    bool is_read_only = segment_at(object, PT_GNU_RELRO, page + page_size - 1) != NULL;
    if (is_read_only && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    /* Relaxed: pairs with other threads' calls through the entry, for which either value works. */
    __atomic_store_n((uintptr_t *)place, value, __ATOMIC_RELAXED);
    if (is_read_only)
        mprotect((void *)page, page_size, PROT_READ);
    return true;
}

/* A library may use another Lua, so its entry must lead to ours already. Only for the program can
 * we tell where an entry will lead that lazy binding has yet to fill in. */
static void rebind_in_table(Rebinding *rebinding, const Object *object, int table_tag,
                            int size_tag) {
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB), *table = dynamic_table(object, table_tag);
    bool has_addends = table_tag == DT_RELA || dynamic_value(object, DT_PLTREL) == DT_RELA;
    size_t step = has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
    /* Relocations with no symbol come first, and are most of them. */
    size_t first = table_tag == DT_RELA ? dynamic_value(object, DT_RELACOUNT) * step : 0;
    for (size_t at = first, end = dynamic_value(object, size_tag); at < end; at += step) {
        const ElfW(Rel) *relocation = (const void *)(table + at);
        const ElfW(Sym) *symbol = &symbols[relocation->r_info >> (sizeof(void *) == 8 ? 32 : 8)];
        /* A symbol with a value is Lua's own, or is the address by which we call the original. */
        if (symbol->st_value != 0 || strcmp(names + symbol->st_name, rebinding->name) != 0)
            continue;
        uintptr_t place = object->dlpi_addr + relocation->r_offset, target = *(uintptr_t *)place;
        bool is_lazy = rebinding->takes_lazy_entries && segment_at(object, PT_LOAD, target);
        if (target == rebinding->stand_in || ((target == rebinding->original || is_lazy) &&
                                              store(object, place, rebinding->stand_in)))
            rebinding->found = true;
    }
}

/* NOLINTEND(performance-no-int-to-ptr) */

/* The loader lists a library before it has filled in its entries, and would crash on a page that
 * `store` had made read-only. So this stops the walk if a load may be under way. */
static int rebind_in_object(Object *object, size_t size, void *context) {
    (void)size;
    Rebinding *rebinding = context;
    if (object->dlpi_adds != rebinding->loads)
        return 1;
    if (!segment_at(object, PT_LOAD, rebinding->stand_in)) {
        rebind_in_table(rebinding, object, DT_JMPREL, DT_PLTRELSZ);
        rebind_in_table(rebinding, object, DT_RELA, DT_RELASZ); /* for code built with -fno-plt */
    }
    rebinding->takes_lazy_entries = false;
    return 0;
}

/* What the program gets for this name. Asking waits for the loads that are under way. Those run
 * constructors, which may call Lua, so the lock of the bindings must not be held. */
static uintptr_t look_up_globally(const char *name) {
    void *program = dlopen(NULL, RTLD_LAZY), *address = program ? dlsym(program, name) : NULL;
    if (program)
        dlclose(program);
    if (!address)
        (void)dlerror(); /* the host must not take the failure for its own */
    return (uintptr_t)address;
}

bool rebind(const char *name, AnyFunction original, AnyFunction stand_in) {
    Rebinding rebinding = {
        .name = name, .original = (uintptr_t)original, .stand_in = (uintptr_t)stand_in};
    for (bool is_done = false; !is_done;) {
        rebinding.loads = rebind_count_loads();
        rebinding.takes_lazy_entries = look_up_globally(name) == rebinding.original;
        bindings_lock(); /* two walks must not protect the same page in turns */
        is_done = dl_iterate_phdr(rebind_in_object, &rebinding) == 0;
        bindings_unlock();
    }
    return rebinding.found;
}

static int read_loads(Object *object, size_t size, void *loads) {
    (void)size;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

unsigned long long rebind_count_loads(void) {
    unsigned long long loads = 0;
    bindings_lock(); /* a fork waits for it, so no child finds the loader's list locked */
    dl_iterate_phdr(read_loads, &loads);
    bindings_unlock();
    return loads;
}
