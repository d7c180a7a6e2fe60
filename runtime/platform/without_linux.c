/* What only Linux can do, as the other systems see it. Hints are ignored, and questions have no
 * answer. Crash files and sampling are refused before they get here, by system_refuse. */
#include "runtime/platform/beacon.h"
#include "runtime/platform/cpu_timer.h"
#include "runtime/platform/file_system.h"
#include "runtime/platform/identity.h"
#include "runtime/platform/last_thread.h"
#include "runtime/platform/mapped_file.h"
#include "runtime/platform/metrics_folder.h"
#include "runtime/platform/os.h"
#include "runtime/platform/thread_counters.h"
#include "runtime/platform/unwinder.h"

#if !SYSTEM_LINUX

#include <errno.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
/* clang-format off */

void os_pages_will_be_sparse(void *pages, size_t size) {}
void os_pages_will_fill(void *start, size_t size) {}
const char *os_trusted_counter(void) { return NULL; }
size_t os_stack_overhead(void) { return 0; }
bool os_other_thread_name(uint32_t os_id, char name[OS_THREAD_NAME_BYTES]) { return false; }
void os_boot_id(char *id, size_t room) { *id = '\0'; }
bool thread_counters_update(ThreadCounters *counters, OsThread thread) { return false; }
bool beacon_map_recorder(const void *address) { return false; }
int beacon_open_service(const char *uri) { return -1; }
#if !SYSTEM_WINDOWS
uint32_t os_current_cpu(void) { return UINT32_MAX; }
int64_t os_process_start_ns(void) { return 0; }
#endif

bool os_rename_if_free(const char *from, const char *to) { return false; }
int fs_open_unnamed(const char *directory) { return -1; }
int fs_name_unnamed(int fd, const char *path) { return ENOSYS; }
void fs_set_mark(int fd) {}
int fs_mark(int fd) { return 0; }
bool descriptors_unshare(int kept) { return false; }

void last_thread_count_start(void) {}
void last_thread_count_end(void) {}
void library_thread_take_name(LibraryThreadKind kind) {}

void os_pages_move(void *pages, size_t size, void *place) {}
int mapped_file_create(MappedFile *file, char *directory, const char *stem, const char *extension) { return ENOSYS; }
void mapped_file_rename(MappedFile *file, char *directory, const char *stem, const char *extension) {}
int mapped_file_extend(MappedFile *file, size_t size, char **pages) { return ENOSYS; }
int mapped_file_reserve(void *start, size_t size) { return ENOSYS; }
int mapped_file_reserve_ahead(MappedFile *file, size_t size) { return ENOSYS; }
void mapped_file_discard(void *pages, size_t size) {}
void mapped_file_note_death(MappedFile *file, void *place) {}
void mapped_file_rearm(MappedFile *file) {}
void mapped_file_close(MappedFile *file) {}
int mapped_file_delete(const MappedFile *file) { return ENOSYS; }
MappedFileUse mapped_file_use(const char *path, uint64_t identity) { return (MappedFileUse){0}; }
bool mapped_file_is_in_use(int fd) { return false; }
char *metrics_folder_make(const char *setting) { return system_refuse("the agent"), NULL; }
const char *metrics_folder_make_users(char path[USERS_FOLDER_ROOM]) { return strerror(ENOSYS); }
FolderSpace metrics_folder_space(const char *folder) { return (FolderSpace){0}; }
int metrics_folder_link(const char *entry, const char *target) { return ENOSYS; }
void metrics_folder_sweep(const char *folder, size_t kept) {}

int signal_claim(SignalHandler handler, PlainSignalHandler replaceable) { return 0; }
bool signal_set_handler(int signal, PlainSignalHandler handler) { return false; }
bool signal_has_handler(int signal, SignalHandler handler) { return false; }
void signal_disown(int signal) {}
void signal_work_on_stack(int signal, const void *context, void (*work)(void *), void *argument, void *top) {}
void signal_let_others_in(void) {}
CpuTimer cpu_timer_create(uint32_t thread, int signal) { return NO_CPU_TIMER; }
void cpu_timer_delete(CpuTimer timer) {}
void cpu_timer_set(CpuTimer timer, uint64_t ns) {}
uint64_t cpu_timer_clock_ns(uint32_t thread) { return 0; }
TimelineUnwindFn_ unwinder_load(void) { return NULL; }

/* clang-format on */
/* NOLINTEND(misc-unused-parameters) */
#pragma GCC diagnostic pop

#endif
