/* Descriptors are the C library's, since the host may give one of its own. */
#include "runtime/platform/file_system.h"

#include "runtime/base/hints.h"
#include "runtime/platform/windows/wide.h"

#if SYSTEM_WINDOWS

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <wchar.h>

static int last_error_code(void) {
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
        return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
        return EACCES;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_INVALID_NAME:
        return EINVAL;
    case ERROR_NO_UNICODE_TRANSLATION:
        return EILSEQ;
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_INVALID_HANDLE:
        return EBADF;
    default:
        return EIO;
    }
}

static int code_unless(bool succeeded) {
    return succeeded ? 0 : last_error_code();
}

/* ---- Paths ---- */

static const wchar_t device_prefix[] = L"\\\\.\\", long_prefix[] = L"\\\\?\\",
                     long_share_prefix[] = L"\\\\?\\UNC\\";

static bool wide_starts_with(const wchar_t *text, const wchar_t *prefix) {
    return wcsncmp(text, prefix, wcslen(prefix)) == 0;
}

typedef struct WidePath {
    const wchar_t *text; /* points into `room` */
    wchar_t room[COUNT_OF(long_share_prefix) + PATH_ROOM];
} WidePath;

/* Whether a call that fills PATH_ROOM units has succeeded, given the length that it returned. */
static bool path_has_fitted(DWORD length) {
    if (length >= PATH_ROOM)
        SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return length != 0 && length < PATH_ROOM;
}

/* Makes it absolute, and gives it the prefix that lifts the limit of 260 characters. */
static bool widen_path(WidePath *wide, const char *path) {
    wchar_t given[PATH_ROOM], *full = wide->room + COUNT_OF(long_share_prefix);
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, PATH_ROOM) ||
        !path_has_fitted(GetFullPathNameW(given, PATH_ROOM, full, NULL)))
        return false;
    wide->text = full;
    if (wide_starts_with(full, device_prefix) || wide_starts_with(full, long_prefix))
        return true;
    bool is_share = full[0] == L'\\';
    const wchar_t *prefix = is_share ? long_share_prefix : long_prefix;
    wide->text = wmemcpy(full + 2 * is_share - wcslen(prefix), prefix, wcslen(prefix));
    return true;
}

/* The reverse, with slashes. */
static bool narrow_path(char path[PATH_ROOM], const wchar_t *wide) {
    bool is_share = wide_starts_with(wide, long_share_prefix);
    if (is_share)
        wide += wcslen(long_share_prefix) - 2;
    else if (wide_starts_with(wide, long_prefix) && wcschr(wide, L':'))
        wide += wcslen(long_prefix);
    if (!text_from_wide(path, PATH_ROOM, wide))
        return false;
    if (is_share)
        path[0] = '/';
    for (char *separator = path; (separator = strchr(separator, '\\'));)
        *separator = '/';
    return true;
}

/* As on POSIX, an open file can be read, renamed and removed. */
static HANDLE open_handle(const WidePath *path, DWORD access, DWORD disposition, DWORD flags) {
    return CreateFileW(path->text, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                       NULL, disposition, flags, NULL);
}

/* It opens directories too. */
static HANDLE open_to_ask(const WidePath *path, DWORD access) {
    return open_handle(path, access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
}

/* Returns `code`. */
static int close_after(int code, HANDLE file) {
    CloseHandle(file);
    return code;
}

static int handle_status(HANDLE file, FileStatus *status) {
    BY_HANDLE_FILE_INFORMATION info;
    if (GetFileType(file) != FILE_TYPE_DISK) { /* only the handle tells one pipe from another */
        *status = (FileStatus){.kind = KIND_STREAM, .identity.inode = (uintptr_t)file};
        return 0;
    }
    if (!GetFileInformationByHandle(file, &info))
        return last_error_code();
    *status = (FileStatus){
        info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? KIND_DIRECTORY : KIND_REGULAR_FILE,
        {info.dwVolumeSerialNumber, (uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow},
        (uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow,
        ns_since_1970(info.ftLastWriteTime)};
    return 0;
}

int fs_status(const char *path, FileStatus *status) {
    WidePath wide;
    if (!widen_path(&wide, path))
        return last_error_code();
    if (wide_starts_with(wide.text, device_prefix)) { /* to open a pipe is to connect to it */
        *status = (FileStatus){.kind = KIND_STREAM};
        return 0;
    }
    HANDLE file = open_to_ask(&wide, 0);
    return file == INVALID_HANDLE_VALUE ? last_error_code()
                                        : close_after(handle_status(file, status), file);
}

bool fs_name_is_taken(const char *path) {
    WidePath wide;
    return widen_path(&wide, path) && GetFileAttributesW(wide.text) != INVALID_FILE_ATTRIBUTES;
}

int fs_check_writable(const char *directory) {
    WidePath wide;
    HANDLE file =
        widen_path(&wide, directory) ? open_to_ask(&wide, FILE_ADD_FILE) : INVALID_HANDLE_VALUE;
    return file == INVALID_HANDLE_VALUE ? last_error_code() : close_after(0, file);
}

bool fs_is_absolute(const char *path) {
    return path[0] && (path[0] == '/' ? path[1] == '/' : path[1] == ':' && path[2] == '/') &&
           !strchr(path, '\\');
}

int fs_make_absolute(const char *path, char absolute[PATH_ROOM]) {
    WidePath wide;
    return code_unless(widen_path(&wide, path) && narrow_path(absolute, wide.text));
}

int fs_resolve(const char *path, char resolved[PATH_ROOM]) {
    WidePath wide;
    if (!widen_path(&wide, path))
        return last_error_code();
    if (!(GetFileAttributesW(wide.text) & FILE_ATTRIBUTE_REPARSE_POINT))
        return code_unless(narrow_path(resolved, wide.text));
    HANDLE file = open_to_ask(&wide, 0);
    if (file == INVALID_HANDLE_VALUE)
        return last_error_code();
    bool found = path_has_fitted(GetFinalPathNameByHandleW(file, wide.room, PATH_ROOM, 0)) &&
                 narrow_path(resolved, wide.room);
    return close_after(code_unless(found), file);
}

int fs_make_directory(const char *path) {
    WidePath wide;
    return code_unless(widen_path(&wide, path) && CreateDirectoryW(wide.text, NULL));
}

int fs_remove(const char *path) {
    WidePath wide;
    return code_unless(widen_path(&wide, path) && DeleteFileW(wide.text));
}

static int move_file(const char *from, const char *to, DWORD flags) {
    WidePath wide_from, wide_to;
    return code_unless(widen_path(&wide_from, from) && widen_path(&wide_to, to) &&
                       MoveFileExW(wide_from.text, wide_to.text, flags));
}

int fs_rename(const char *from, const char *to) {
    return move_file(from, to, MOVEFILE_REPLACE_EXISTING);
}

int fs_link_new(const char *from, const char *to) {
    return move_file(from, to, 0);
}

int fs_list(const char *directory, void (*visit)(const char *name, void *context), void *context) {
    char text[PATH_ROOM];
    if (strlen(directory) + sizeof "/*" > sizeof text)
        return ENAMETOOLONG;
    stpcpy(stpcpy(text, directory), "/*");
    WidePath pattern;
    WIN32_FIND_DATAW entry;
    HANDLE search =
        widen_path(&pattern, text) ? FindFirstFileW(pattern.text, &entry) : INVALID_HANDLE_VALUE;
    if (search == INVALID_HANDLE_VALUE)
        return last_error_code();
    do {
        if (text_from_wide(text, sizeof text, entry.cFileName))
            visit(text, context);
    } while (FindNextFileW(search, &entry));
    return code_unless(FindClose(search));
}

/* ---- Descriptors ---- */

/* The newer C library ends the process if it is asked about a negative one. */
static HANDLE handle_of(int fd) {
    intptr_t handle = fd >= 0 ? _get_osfhandle(fd) : -1;
    return handle == -2 ? INVALID_HANDLE_VALUE : (HANDLE)handle; /* -2: there is no console */
}

static int descriptor_from(HANDLE file, int flags) {
    if (file == INVALID_HANDLE_VALUE) {
        errno = last_error_code();
        return -1;
    }
    int fd = _open_osfhandle((intptr_t)file, flags | _O_NOINHERIT);
    return fd >= 0 ? fd : close_after(-1, file);
}

int fs_open(const char *path, OpenPurpose purpose) {
    DWORD access = (purpose != OPEN_TO_STREAM ? GENERIC_READ : 0) |
                   (purpose != OPEN_TO_READ ? GENERIC_WRITE : 0);
    WidePath wide;
    HANDLE file =
        widen_path(&wide, path)
            ? open_handle(&wide, access, purpose == OPEN_TO_CREATE ? CREATE_NEW : OPEN_EXISTING, 0)
            : INVALID_HANDLE_VALUE;
    return descriptor_from(file, purpose == OPEN_TO_APPEND ? _O_APPEND : 0);
}

int fs_duplicate(int fd) {
    HANDLE self = GetCurrentProcess(), file = handle_of(fd), copy = INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        SetLastError(ERROR_INVALID_HANDLE);
    else if (!DuplicateHandle(self, file, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
        copy = INVALID_HANDLE_VALUE;
    return descriptor_from(copy, 0);
}

int fs_close(int fd) {
    return _close(fd) == 0 ? 0 : errno;
}

int fs_descriptor_status(int fd, FileStatus *status) {
    HANDLE file = handle_of(fd);
    return file == INVALID_HANDLE_VALUE ? EBADF : handle_status(file, status);
}

bool fs_is_terminal(int fd) {
    return _isatty(fd);
}

bool fs_only_appends(int fd) {
    (void)fd; /* the C library does not tell */
    return false;
}

bool fs_read_at(int fd, void *bytes, size_t length, uint64_t offset) {
    for (DWORD got; length != 0; bytes = (char *)bytes + got, length -= got, offset += got) {
        OVERLAPPED at = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
        if (!ReadFile(handle_of(fd), bytes, (DWORD)LESSER(length, INT_MAX), &got, &at) || got == 0)
            return false;
    }
    return true;
}

/* In text mode, the C library would put a carriage return before each byte 10. */
int fs_write(int fd, const void *bytes, size_t length) {
    if (handle_of(fd) == INVALID_HANDLE_VALUE)
        return EBADF;
    int mode = _setmode(fd, _O_BINARY), code = 0;
    for (int written; length != 0;
         bytes = (const char *)bytes + written, length -= (size_t)written) {
        written = _write(fd, bytes, (unsigned)LESSER(length, INT_MAX));
        if (written <= 0) {
            code = written == 0 ? ENOSPC : GetLastError() == ERROR_NO_DATA ? EPIPE : errno;
            break;
        }
    }
    if (mode != _O_BINARY && mode != -1)
        _setmode(fd, mode);
    return code;
}

/* A lock on Windows also stops others from reading, so it is on a byte past any file's end. */
bool fs_lock(int fd, FileLock lock) {
    OVERLAPPED far_byte = {.OffsetHigh = INT32_MAX};
    if (lock == FILE_UNLOCKED) {
        UnlockFileEx(handle_of(fd), 0, 1, 0, &far_byte);
        return true;
    }
    DWORD kind = lock == FILE_LOCKED_ALONE ? LOCKFILE_EXCLUSIVE_LOCK : 0;
    return LockFileEx(handle_of(fd), kind | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &far_byte) ||
           GetLastError() != ERROR_LOCK_VIOLATION;
}

#endif
