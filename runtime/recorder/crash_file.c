#include "runtime/recorder/crash_file.h"

#include "runtime/base/atomic.h"
#include "runtime/platform/os.h"
#include "runtime/platform/path.h"
#include "runtime/recorder/storage/arena.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/thread_names.h"
#include "runtime/recorder/writer/writer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <timeline/companions.h>

typedef enum CrashFileState {
    CRASH_FILE_NONE,
    CRASH_FILE_DUE, /* at the first event; an empty file may be shared with other processes */
    CRASH_FILE_STARTING,
    CRASH_FILE_IN_USE
} CrashFileState;

static const char crash_stem[] = "crash", extension[] = ".timeline";

/* Whoever swaps the state away from DUE or IN_USE has the file to itself. Each release of the state
 * pairs with those swaps, and with the acquires in this file. */
static CrashFileState state;
static uint32_t state_pid; /* relaxed: it tells a child of vfork, which shares all this, apart */
static MappedFile file;
static uint32_t file_creator;

/* Under storage_lock. The pattern is empty unless each process gets a file. */
static char directory_pattern[PATH_ROOM], directory[PATH_ROOM];

typedef struct TailPlace {
    char pattern[PATH_ROOM],
        stem[FILE_NAME_ROOM]; /* the directory's pattern is empty if it is unused */
} TailPlace;

/* Under storage_lock too. */
static TailPlace tail_places[TAIL_USES];
static const char *stem = crash_stem;
static bool may_keep_tail; /* it is a forked child, or has asked for one */
static const RecordsShower *records_shower;

/* NULL if children get no tails. */
static const TailPlace *tail_place(void) {
    for (size_t use = 0; use < TAIL_USES; use++) {
        if (tail_places[use].pattern[0])
            return &tail_places[use];
    }
    return NULL;
}

static void warn(const char *failure, const char *path, int code) {
    if (directory_pattern[0] || stem != crash_stem)
        timeline_print_line_("timeline: %s %.320s: %s", failure, path, strerror(code));
}

static void warn_of_full_file(int code) {
    warn("newer events are kept only in memory, as there is no room in", file.path, code);
}

/* Keeps out the threads that write to regions from outside a writer. Signals wait too, so that no
 * handler's event is dropped. */
static void regions_hold_still(Interruptions *before) {
    interruptions_defer(before);
    lock_acquire(&names_lock);
    lock_acquire(&labels_lock);
    lock_acquire(&storage_lock);
}

static void regions_let_go(const Interruptions *before) {
    lock_release(&storage_lock);
    lock_release(&labels_lock);
    lock_release(&names_lock);
    interruptions_allow(before);
}

static bool state_leave(CrashFileState from, CrashFileState to) {
    return SWAP_IF_ACQ_REL(state, from, to);
}

static int file_create(void) {
    int code = arena_file_create(&file, directory, stem, extension);
    if (code == 0)
        file_creator = os_process_id();
    return code;
}

static void show_records(const char *crash_path) {
    if (records_shower)
        records_shower->start(crash_path);
}

/* Returns `code`. */
static int file_give_up(int code) {
    (void)mapped_file_delete(&file);
    mapped_file_close(&file);
    return code;
}

/* It takes about the disk that the first event will need, so that a lack of it is known now. */
static int empty_file_create(void) {
    int code = file_create();
    if (code == 0 && (code = mapped_file_reserve_ahead(&file, 256 << 10)) != 0)
        return file_give_up(code);
    return code;
}

/* Only one process succeeds. The swap orders nothing else. */
static bool file_claim(void) {
    uint32_t nobody = 0;
    return SWAP_IF_ACQ_REL(stored_file_of(&file)->owner, nobody, os_process_id());
}

/* The last process to let go of an empty file deletes it. */
static void empty_file_let_go(void) {
    if (!file.first_page)
        return;
    bool claimed = LOAD_RELAXED(stored_file_of(&file)->owner) != 0;
    mapped_file_close(&file);
    if (!claimed && !mapped_file_use(file.path, file.identity).in_use)
        (void)mapped_file_delete(&file);
}

/* Takes the empty file if no other process has, or else a new one, and moves the regions there. */
static int file_fill(void) {
    bool claimed = file.first_page && file_claim();
    if (claimed && file_creator != os_process_id())
        mapped_file_rename(&file, directory, stem, extension);
    if (!claimed) {
        empty_file_let_go();
        int code = file_create();
        if (code != 0)
            return code;
        file_claim();
    }
    int code = arenas_move_to_file(&file, true);
    if (code != 0)
        return file_give_up(code);
    on_crash_file_full = warn_of_full_file;
    mapped_file_note_death(&file, stored_file_of(&file)->private_to_process);
    show_records(file.path);
    return 0;
}

static int expand_directory(const char *pattern) {
    return path_expand_pid(directory, sizeof directory, pattern) ? 0 : ENAMETOOLONG;
}

static int tail_become_crash_file(const char *path, CrashFileScope scope) {
    (void)snprintf(directory, sizeof directory, "%s", path);
    if (scope == CRASH_FILE_OF_EACH_PROCESS)
        (void)snprintf(directory_pattern, sizeof directory_pattern, "%s", path);
    int code = directory_pattern[0] ? expand_directory(path) : 0;
    if (code != 0)
        return code;
    mapped_file_rename(&file, directory, stem, extension);
    show_records(file.path);
    return 0;
}

static int start_held_still(const char *path, CrashFileScope scope) {
    if (arenas_file(ARENA_RINGS) &&
        (stem == crash_stem || LOAD_RELAXED(state) != CRASH_FILE_IN_USE))
        return EBUSY;
    if (strlen(path) >= PATH_ROOM)
        return ENAMETOOLONG;
    stem = crash_stem;
    if (arenas_file(ARENA_RINGS))
        return tail_become_crash_file(path, scope);
    bool was_due = state_leave(CRASH_FILE_DUE, CRASH_FILE_STARTING);
    if (was_due)
        empty_file_let_go();
    bool each = scope == CRASH_FILE_OF_EACH_PROCESS,
         waits = each && (was_due || !this_thread.writer);
    (void)snprintf(directory, sizeof directory, "%s", path);
    int code = each ? expand_directory(path) : 0;
    if (code == 0)
        code = waits ? empty_file_create() : file_fill();
    if (code == 0 && each)
        (void)snprintf(directory_pattern, sizeof directory_pattern, "%s", path);
    if (code != 0 && was_due)
        show_records(NULL);
    STORE_RELAXED(state_pid, os_process_id());
    STORE_RELEASE(state, code != 0 ? CRASH_FILE_NONE : waits ? CRASH_FILE_DUE : CRASH_FILE_IN_USE);
    return code;
}

int crash_file_start(const char *path, CrashFileScope scope) {
    Interruptions before;
    regions_hold_still(&before);
    int code = start_held_still(path, scope);
    regions_let_go(&before);
    return code;
}

bool other_threads_record(void) {
    bool found = false;
    for (Writer *writer = NULL; !found && (writer = writers_next(writer));) {
        lock_acquire(&writer->lock);
        found = writer->active && writer != this_thread.writer;
        lock_release(&writer->lock);
    }
    return found;
}

void crash_file_show_records(const RecordsShower *shower) {
    Interruptions before;
    regions_hold_still(&before);
    STORE_RELEASE(records_shower, shower); /* pairs with crash_file_remove */
    STORE_RELAXED(state_pid, os_process_id());
    if (LOAD_RELAXED(state) == CRASH_FILE_IN_USE)
        show_records(file.path);
    else if (!this_thread.writer)
        state_leave(CRASH_FILE_NONE, CRASH_FILE_DUE);
    else if (!crash_file_is_due())
        show_records(NULL);
    regions_let_go(&before);
}

/* Returns whether the process now has a crash file. */
static bool start_due_file(void) {
    const TailPlace *tail = directory_pattern[0] || !may_keep_tail ? NULL : tail_place();
    if (!tail && !directory_pattern[0])
        return false;
    stem = tail ? tail->stem : crash_stem;
    int code = expand_directory(tail ? tail->pattern : directory_pattern);
    code = code != 0 ? code : file_fill();
    if (code != 0)
        warn("cannot start a crash file in", directory, code);
    return code == 0;
}

bool crash_file_is_due(void) {
    CrashFileState now = LOAD_ACQUIRE(state);
    return now == CRASH_FILE_DUE || now == CRASH_FILE_STARTING;
}

void crash_file_start_if_due(void) {
    if (!crash_file_is_due())
        return;
    Interruptions before;
    regions_hold_still(&before);
    if (state_leave(CRASH_FILE_DUE, CRASH_FILE_STARTING)) {
        bool started = start_due_file();
        if (!started)
            show_records(NULL);
        STORE_RELEASE(state, started ? CRASH_FILE_IN_USE : CRASH_FILE_NONE);
    }
    regions_let_go(&before);
}

const char *crash_file_path(void) {
    CrashFileState now = LOAD_ACQUIRE(state);
    uint32_t pid = os_process_id();
    bool is_own = now == CRASH_FILE_IN_USE;
    if (now == CRASH_FILE_DUE && file_creator == pid)
        is_own = LOAD_RELAXED(stored_file_of(&file)->owner) == 0; /* or a child has taken it */
    return is_own && LOAD_RELAXED(state_pid) == pid ? file.path : NULL;
}

void crash_file_remove(void) {
    if (LOAD_RELAXED(state_pid) != os_process_id())
        return;
    int saved = errno;
    if (state_leave(CRASH_FILE_DUE, CRASH_FILE_NONE)) {
        empty_file_let_go();
    } else if (state_leave(CRASH_FILE_IN_USE, CRASH_FILE_NONE)) {
        const RecordsShower *shower = LOAD_ACQUIRE(records_shower);
        if (shower)
            shower->before_removal();
        int code = mapped_file_delete(&file);
        stored_file_of(&file)->ended_normally = true;
        if (code != 0)
            warn("the exit is normal, but cannot delete", file.path, code);
    }
    errno = saved;
}

void crash_file_keep_tails(TailUse use, const char *pattern) {
    if (!SYSTEM_HAS_CRASH_FILES)
        return;
    TailPlace *tail = &tail_places[use];
    const char *name = strrchr(pattern, '/') + 1;
    lock_acquire(&storage_lock);
    (void)snprintf(tail->pattern, sizeof tail->pattern, "%.*s", (int)(name - pattern), pattern);
    int length = (int)strcspn(name, ".%");
    length -= length != 0 && name[length - 1] == '-';
    (void)snprintf(tail->stem, sizeof tail->stem, "%.*s" CRASH_TAIL_SUFFIX, length, name);
    lock_release(&storage_lock);
}

static bool file_has_use(void) {
    return directory_pattern[0] || tail_place() || records_shower;
}

void crash_file_end_recording_tails(void) {
    lock_acquire(&storage_lock);
    tail_places[TAIL_OF_RECORDING].pattern[0] = '\0';
    bool has_use = file_has_use();
    if (!has_use)
        state_leave(CRASH_FILE_DUE, CRASH_FILE_NONE);
    bool is_needless = !has_use && stem != crash_stem;
    lock_release(&storage_lock);
    if (is_needless)
        crash_file_remove();
}

void timeline_keep_tail_(void) {
    lock_acquire(&storage_lock);
    may_keep_tail = true;
    if (tail_place() && !arenas_file(ARENA_RINGS) && state_leave(CRASH_FILE_NONE, CRASH_FILE_DUE))
        STORE_RELAXED(state_pid, os_process_id());
    lock_release(&storage_lock);
}

void crash_file_after_fork(void) {
    if (file.first_page && LOAD_RELAXED(stored_file_of(&file)->owner) != 0)
        mapped_file_close(&file);
    file_creator = 0;
    state_pid = os_process_id();
    may_keep_tail = true;
    if (records_shower)
        records_shower->after_fork();
    state = file_has_use() ? CRASH_FILE_DUE : CRASH_FILE_NONE;
}
