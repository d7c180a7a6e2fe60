#include "runtime/platform/os.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/base/text.h"
#include "runtime/platform/identity.h"
#include "runtime/platform/windows/wide.h"

#if SYSTEM_WINDOWS

#include <stdlib.h>

/* ---- Pages ---- */

size_t os_page_size(void) {
    return 4096; /* on every processor that Windows runs on */
}

void *os_pages_map(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void os_pages_unmap(void *pages, size_t size) {
    (void)size;
    VirtualFree(pages, 0, MEM_RELEASE);
}

void os_pages_shrink(void *pages, size_t size, size_t kept) {
    VirtualFree((char *)pages + kept, size - kept, MEM_DECOMMIT);
}

/* Zeroes would take a new commitment, which Windows may refuse. */
bool os_pages_discard(void *pages, size_t size) {
    VirtualAlloc(pages, size, MEM_RESET, PAGE_READWRITE);
    return false;
}

/* ---- Time ---- */

static uint64_t counts_per_second(void) {
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    return (uint64_t)frequency.QuadPart;
}

uint64_t os_monotonic_ns(void) {
    LARGE_INTEGER counter;
    QueryPerformanceCounter(&counter);
    uint64_t counts = (uint64_t)counter.QuadPart, frequency = counts_per_second();
    if (frequency == 10000000) /* as it nearly always is */
        return counts * 100;
    return counts / frequency * 1000000000 + counts % frequency * 1000000000 / frequency;
}

uint64_t os_clock_resolution_ns(void) {
    return (1000000000 - 1) / counts_per_second() + 1;
}

int64_t os_wall_ns(void) {
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return ns_since_1970(now);
}

/* Rounds up. */
static DWORD milliseconds_of(uint64_t ns) {
    return (DWORD)LESSER(ns / 1000000 + (ns % 1000000 != 0), INFINITE);
}

void os_sleep(uint32_t ns) {
    Sleep(milliseconds_of(ns));
}

void os_yield(void) {
    SwitchToThread();
}

/* ---- Waiting ---- */

/* WaitOnAddress would need one more library. Words that share a room wake each other needlessly. */
typedef struct WaitingRoom {
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
} WaitingRoom;

static WaitingRoom *waiting_room_of(const uint32_t *word) {
    static WaitingRoom rooms[31];
    return &rooms[(uintptr_t)word % COUNT_OF(rooms)];
}

void os_wait(uint32_t *word, uint32_t value, uint64_t timeout_ns) {
    DWORD saved = GetLastError();
    WaitingRoom *room = waiting_room_of(word);
    AcquireSRWLockExclusive(&room->lock);
    if (LOAD_RELAXED(*word) == value) /* the lock orders it with os_wake */
        SleepConditionVariableSRW(&room->changed, &room->lock, milliseconds_of(timeout_ns), 0);
    ReleaseSRWLockExclusive(&room->lock);
    SetLastError(saved);
}

void os_wake(uint32_t *word, bool all) {
    (void)all;
    if (os_other_threads_were_killed())
        return;
    WaitingRoom *room = waiting_room_of(word);
    AcquireSRWLockExclusive(&room->lock);
    ReleaseSRWLockExclusive(&room->lock);
    WakeAllConditionVariable(&room->changed);
}

/* ---- Threads and the process ---- */

typedef void (*AnyFunction)(void);

/* For the functions that mingw has no import for. They are found at load, since GetProcAddress may
 * wait for the loader's lock. */
static BOOLEAN(NTAPI *shutdown_is_in_progress)(void);
static HRESULT(WINAPI *get_thread_description)(HANDLE thread, wchar_t **description);

static AnyFunction system_function(const wchar_t *library, const char *name) {
    return (AnyFunction)GetProcAddress(GetModuleHandleW(library), name);
}

__attribute__((constructor(101))) static void find_system_functions(void) {
    shutdown_is_in_progress = (__typeof__(shutdown_is_in_progress))system_function(
        L"ntdll.dll", "RtlDllShutdownInProgress");
    get_thread_description = (__typeof__(get_thread_description))system_function(
        L"kernelbase.dll", "GetThreadDescription");
}

bool os_other_threads_were_killed(void) {
    return shutdown_is_in_progress && shutdown_is_in_progress();
}

uint32_t os_process_id(void) {
    return GetCurrentProcessId();
}

uint32_t os_thread_id(void) {
    return GetCurrentThreadId();
}

uint32_t os_current_cpu(void) {
    PROCESSOR_NUMBER processor;
    GetCurrentProcessorNumberEx(&processor);
    return processor.Group * 64U + processor.Number;
}

/* As text_copy_marked, for up to 1 KiB. */
static void copy_wide_text(char *text, size_t room, const wchar_t *wide) {
    enum {
        MOST_UNITS = 1024
    };
    char whole[3 * MOST_UNITS + 1];
    int units = (int)wcsnlen(wide, MOST_UNITS);
    whole[WideCharToMultiByte(CP_UTF8, 0, wide, units, whole, 3 * MOST_UNITS, NULL, NULL)] = '\0';
    text_copy_marked(text, room, whole);
}

void os_thread_name(char name[OS_THREAD_NAME_BYTES]) {
    DWORD saved = GetLastError();
    wchar_t *description;
    memset(name, 0, OS_THREAD_NAME_BYTES);
    if (get_thread_description &&
        SUCCEEDED(get_thread_description(GetCurrentThread(), &description))) {
        copy_wide_text(name, OS_THREAD_NAME_BYTES, description);
        LocalFree(description);
    }
    if (!name[0])
        stpcpy(name, "thread");
    SetLastError(saved);
}

void os_host_name(char *name, size_t room) {
    wchar_t wide[256];
    DWORD units = COUNT_OF(wide);
    copy_wide_text(name, room,
                   GetComputerNameExW(ComputerNameDnsHostname, wide, &units) ? wide : L"");
}

void os_command_line(char *command, size_t room) {
    copy_wide_text(command, room, GetCommandLineW());
}

int64_t os_process_start_ns(void) {
    FILETIME start, end, kernel, user;
    return GetProcessTimes(GetCurrentProcess(), &start, &end, &kernel, &user) ? ns_since_1970(start)
                                                                              : 0;
}

/* ---- The environment ---- */

typedef struct KeptValue {
    struct KeptValue *next;
    char text[];
} KeptValue;

/* getenv would give the text in the system's code page. Its callers free nothing, so each distinct
 * value is kept. */
const char *os_trusted_variable(const char *name) {
    static SRWLOCK lock;
    static KeptValue *values;
    wchar_t wide_name[64];
    const wchar_t *wide = MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, COUNT_OF(wide_name))
                              ? _wgetenv(wide_name)
                              : NULL;
    size_t room = wide ? 3 * wcslen(wide) + 1 : 0;
    KeptValue *value = wide ? malloc(sizeof *value + room) : NULL;
    if (!value)
        return NULL;
    text_from_wide(value->text, room, wide);
    AcquireSRWLockExclusive(&lock);
    KeptValue *same = values;
    while (same && strcmp(same->text, value->text) != 0)
        same = same->next;
    if (same) {
        free(value);
    } else {
        value->next = values;
        values = same = value;
    }
    ReleaseSRWLockExclusive(&lock);
    return same->text;
}

#endif
