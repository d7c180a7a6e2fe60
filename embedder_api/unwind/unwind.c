/* Native stacks, by libunwind, from a signal handler that may have interrupted anything.
 *
 * libunwind's local unwinding takes the loader's lock, and libgcc's faults on a stack that a
 * longjmp or an exception has half changed. So this treats the process as libunwind would another:
 * it finds the tables for it, and checks each page before it is read. */
#include "modules.h"
#include "rules.h"

#include <errno.h>
#include <libunwind.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* libunwind exports this for profilers, and declares it in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t address, unw_dyn_info_t *table,
                        unw_proc_info_t *procedure, int needs_unwind_info, void *argument);

TIMELINE_API __typeof__(*(TimelineUnwindFn_)NULL) timeline_unwind_;

enum {
    SMALLEST_PAGE = 4096,
    CHECKED_PAGES = 64
};

#if defined(__x86_64__)
/* Here unw_is_signal_frame is about the frame that the last step left. */
#define TELLS_OF_SIGNAL_AFTER_STEP true
#define REGISTERS_AT(address)                                                                      \
    { .gregs[REG_RIP] = (greg_t)(address) }
#else
#define TELLS_OF_SIGNAL_AFTER_STEP false
#define REGISTERS_AT(address)                                                                      \
    { .pc = (address) }
#endif

typedef struct Workspace {
    unw_addr_space_t space;
    Modules modules;

    /* For one sample. */
    const mcontext_t *registers;
    TimelineInternFn_ intern;
    uintptr_t readable_pages[CHECKED_PAGES];

    Rules rules;
} Workspace;

static Workspace workspaces[TIMELINE_UNWIND_WORKSPACES_];

/* The kernel reads the set of signals before it refuses the command, so this changes nothing. No
 * sandbox forbids the call, as some do process_vm_readv. */
static bool is_readable(Workspace *workspace, uintptr_t address) {
    uintptr_t page = address / SMALLEST_PAGE;
    uintptr_t *checked = &workspace->readable_pages[page % CHECKED_PAGES];
    if (page == 0 || (*checked != page && (syscall(SYS_rt_sigprocmask, -1, page * SMALLEST_PAGE,
                                                   NULL, sizeof(uint64_t)) == 0 ||
                                           errno != EINVAL)))
        return false;
    *checked = page;
    return true;
}

__attribute__((no_sanitize("address", "thread", "undefined"))) static int
access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
              void *workspace) {
    (void)space;
    if (write || !is_readable(workspace, address) ||
        !is_readable(workspace, address + sizeof *value - 1))
        return -UNW_EINVAL;
    *value = *(const unw_word_t *)address; /* NOLINT(performance-no-int-to-ptr) */
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument) {
    const mcontext_t *registers = ((const Workspace *)argument)->registers;
    (void)space;
#if defined(__x86_64__)
    static const int places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    if (write || number < 0 || number > UNW_X86_64_RIP)
        return -UNW_EBADREG;
    *value = (unw_word_t)registers->gregs[places[number]];
#else
    if (write || number < 0 || number > UNW_AARCH64_PC)
        return -UNW_EBADREG;
    *value = number == UNW_AARCH64_PC   ? registers->pc
             : number == UNW_AARCH64_SP ? registers->sp
                                        : registers->regs[number];
#endif
    return 0;
}

/* Every linker writes .eh_frame_hdr in this one form: a count, then sorted pairs of offsets. */
static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure,
                          int needs_unwind_info, void *argument) {
    static const uint8_t usual_form[] = {1, 0x1b, 0x03, 0x3b};
    Workspace *workspace = argument;
    const Module *module = modules_find(&workspace->modules, address, workspace->intern);
    const uint8_t *header = module ? module->eh_frame_header : NULL;
    if (!header || memcmp(header, usual_form, sizeof usual_form) != 0)
        return -UNW_ENOINFO;
    uint32_t count;
    memcpy(&count, header + 8, sizeof count);
    unw_dyn_info_t table = {.start_ip = module->start,
                            .end_ip = module->end,
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.segbase = (uintptr_t)header,
                                      .table_len = (size_t)count * 8 / sizeof(unw_word_t),
                                      .table_data = (uintptr_t)header + 12}};
    return search_unwind_table(space, address, &table, procedure, needs_unwind_info, argument);
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *procedure, void *argument) {
    (void)space, (void)procedure, (void)argument;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libunwind's type */
static int find_no_dynamic_code(unw_addr_space_t space, unw_word_t *list, void *argument) {
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libunwind's type */
static int access_no_float(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value,
                           int write, void *argument) {
    (void)space, (void)number, (void)value, (void)write, (void)argument;
    return -UNW_EBADREG;
}

/* Only this takes memory from malloc. */
__attribute__((constructor)) static void create_address_spaces(void) {
    unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                 .put_unwind_info = put_unwind_info,
                                 .get_dyn_info_list_addr = find_no_dynamic_code,
                                 .access_mem = access_memory,
                                 .access_reg = access_register,
                                 .access_fpreg = access_no_float};
    for (size_t i = 0; i < TIMELINE_UNWIND_WORKSPACES_; i++) {
        workspaces[i].space = unw_create_addr_space(&accessors, 0);
        if (workspaces[i].space)
            unw_set_caching_policy(workspaces[i].space, UNW_CACHE_NONE);
    }
}

typedef struct Search {
    unw_cursor_t cursor;
    Rules *rules;
    uintptr_t address;
} Search;

static int keep_rule_if_sought(void *argument, void *rule, size_t size, unw_word_t start,
                               unw_word_t end) {
    Search *search = argument;
    if (search->address < start || search->address >= end)
        return 0;
    if (unw_is_signal_frame(&search->cursor) <= 0)
        rules_add(search->rules, start, end, rule, size);
    return -UNW_ESTOPUNWIND;
}

/* libunwind lists the rules of the function that a cursor is in, so this puts a new one there. */
static uint64_t *learn_rule(Workspace *workspace, uintptr_t address) {
    Search search = {.rules = &workspace->rules, .address = address};
    const mcontext_t *interrupted = workspace->registers;
    mcontext_t registers = REGISTERS_AT(address);
    workspace->registers = &registers;
    if (unw_init_remote(&search.cursor, workspace->space, workspace) == 0)
        unw_reg_states_iterate(&search.cursor, keep_rule_if_sought, &search);
    workspace->registers = interrupted;
    return rules_find(&workspace->rules, address);
}

typedef enum Step {
    STEP_TO_NOTHING,
    STEP_TO_CALLER,
    STEP_TO_INTERRUPTED /* out of the frame of a signal */
} Step;

/* unw_step is slow, but can also leave a signal's frame, and code that has no table. */
static Step step_out(Workspace *workspace, unw_cursor_t *cursor, const Module *module,
                     uintptr_t address) {
    uint64_t *rule = module ? rules_find(&workspace->rules, address) : NULL;
    bool leaves_signal = !rule && !TELLS_OF_SIGNAL_AFTER_STEP && unw_is_signal_frame(cursor) > 0;
    if (!rule && module && !leaves_signal)
        rule = learn_rule(workspace, address);
    if (rule)
        return unw_apply_reg_state(cursor, rule) > 0 ? STEP_TO_CALLER : STEP_TO_NOTHING;
    if (unw_step(cursor) <= 0)
        return STEP_TO_NOTHING;
    if (TELLS_OF_SIGNAL_AFTER_STEP)
        leaves_signal = unw_is_signal_frame(cursor) > 0;
    return leaves_signal ? STEP_TO_INTERRUPTED : STEP_TO_CALLER;
}

static TimelineNativeFrame_ frame_at(const Module *module, uintptr_t address) {
    if (!module || module->label == 0)
        return (TimelineNativeFrame_){address, 0, module != NULL};
    return (TimelineNativeFrame_){address - module->bias, module->label, true};
}

size_t timeline_unwind_(size_t index, const void *context, TimelineInternFn_ intern,
                        TimelineNativeFrame_ *frames, size_t room) {
    Workspace *workspace = &workspaces[index];
    workspace->registers = &((const ucontext_t *)context)->uc_mcontext;
    workspace->intern = intern;
    workspace->modules.sample++;
    memset(workspace->readable_pages, 0, sizeof workspace->readable_pages);
    unw_cursor_t cursor;
    if (!workspace->space || unw_init_remote(&cursor, workspace->space, workspace) != 0)
        return 0;
    size_t count = 0;
    unw_word_t address;
    for (Step step = STEP_TO_INTERRUPTED; step != STEP_TO_NOTHING &&
                                          unw_get_reg(&cursor, UNW_REG_IP, &address) == 0 &&
                                          address != 0;) {
        /* A return address is past its call, and may be in the next line or function. */
        address -= step == STEP_TO_CALLER;
        const Module *module = modules_find(&workspace->modules, address, intern);
        if (workspace->modules.has_forgotten)
            rules_clear(&workspace->rules);
        workspace->modules.has_forgotten = false;
        frames[count++] = frame_at(module, address);
        step = count < room ? step_out(workspace, &cursor, module, address) : STEP_TO_NOTHING;
    }
    return count;
}
