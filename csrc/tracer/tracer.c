/* Preloaded into a project's build, to list the paths that it looks at. _driver/build/tracing.py reads the list.
 *
 * An entry of the file LOG is a letter, a path and a zero byte:
 *   r  opened or looked for     w  opened for writing     d  a folder that was listed
 *   x  a program to be run      ?  something that cannot be followed; the rest says what
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* musl has none. */
#pragma weak dlvsym

#ifdef __x86_64__
#define OLDEST_VERSION "GLIBC_2.2.5"
#else
#define OLDEST_VERSION "GLIBC_2.17"
#endif

/* Hashes of the entries so far, shared by all processes through the file SEEN. Compiles mostly repeat each other. */
static uint64_t *seen;

static int is_new(const char *entry) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (; *entry; entry++) hash = (hash ^ (unsigned char)*entry) * 0x100000001b3u;
    for (uint64_t step = 0; seen && step < 16; step++) {
        uint64_t earlier = __sync_val_compare_and_swap(&seen[(hash + step) % SLOTS], 0, hash);
        if (!earlier || earlier == hash) return !earlier;
    }
    return 1;
}

/* No descriptor stays open, since programs count on their numbers. */
static void append(const char *entry) {
    if (!is_new(entry)) return;
    long log = syscall(SYS_openat, AT_FDCWD, LOG, O_WRONLY | O_APPEND | O_CLOEXEC);
    long size = strlen(entry) + 1;
    /* A list with a gap must not be believed. */
    if (log < 0 || syscall(SYS_write, log, entry, size) != size) syscall(SYS_unlinkat, AT_FDCWD, LOG, 0);
    if (log >= 0) syscall(SYS_close, log);
}

static void note(char letter, int folder, const char *path) {
    if (!path || !*path) return;
    int saved = errno;
    char entry[PATH_MAX + 2], link[32];
    long length = 0;
    entry[0] = letter;
    /* A bare name of a program is looked up on PATH. */
    if (*path != '/' && (letter != 'x' || strchr(path, '/'))) {
        if (folder == AT_FDCWD) {
            length = syscall(SYS_getcwd, entry + 1, PATH_MAX) - 1;
        } else {
            snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
            length = syscall(SYS_readlinkat, AT_FDCWD, link, entry + 1, PATH_MAX - 1);
        }
        if (length > 0) entry[++length] = '/';
    }
    if (length >= 0 && length + strlen(path) < PATH_MAX) {
        strcpy(entry + 1 + length, path);
        append(entry);
    }
    errno = saved;
}

static void note_open(int folder, const char *path, int flags) {
    note(flags & O_ACCMODE ? 'w' : flags & O_DIRECTORY && !(flags & O_PATH) ? 'd' : 'r', folder, path);
}

static void note_program(const char *path, char **variables) {
    note('x', AT_FDCWD, path);
    for (; variables && *variables; variables++)
        if (!strncmp(*variables, "LD_PRELOAD=", 11) && strstr(*variables, SELF)) return;
    append("?ran a program with a cleared environment");
}

/* The size of `variables`, if they make the loader list a program's libraries, as ldd's do. */
static size_t size_if_listing(char **variables) {
    size_t count = 0, is_listing = 0;
    for (; variables && variables[count]; count++)
        is_listing |= !strcmp(variables[count], "LD_TRACE_LOADED_OBJECTS=1");
    return is_listing * (count + 1) * sizeof *variables;
}

/* A build that bundles what ldd lists would ship the tracer. */
static char **without_tracer(char **variables, char **copy) {
    for (char **next = copy; (*next = *variables); variables++) next += !!strcmp(*next, "LD_PRELOAD=" SELF);
    return copy;
}

/* A program built with AddressSanitizer would refuse to start behind another library. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

static void note_peer(const struct sockaddr *peer) {
    if (peer && (peer->sa_family == AF_INET || peer->sa_family == AF_INET6)) append("?used the network");
}

static int note_library(struct dl_phdr_info *library, size_t size, void *unused) {
    if (strchr(library->dlpi_name, '/')) note('r', AT_FDCWD, library->dlpi_name);
    return 0;
}

static void *next_definition(const char *name) {
    void *found = dlsym(RTLD_NEXT, name);
    /* Newer C libraries keep __xstat and its kin for old programs only. */
    if (!found && dlvsym) found = dlvsym(RTLD_NEXT, name, OLDEST_VERSION);
    if (!found && dlvsym) found = dlvsym(RTLD_NEXT, name, "GLIBC_2.4");
    dlerror();
    return found;
}

/* Each of these takes at most six integers or pointers, so one signature passes them all on. The next definition is
 * found at the start, because dlsym can deadlock after a fork. */
typedef long Call(long, long, long, long, long, long);
#define TRACE(name, noting)                                                                      \
    static Call *next_##name;                                                                    \
    __attribute__((constructor)) static void find_##name(void) { next_##name = next_definition(#name); } \
    Call traced_##name __asm__(#name);                                                           \
    long traced_##name(long a, long b, long c, long d, long e, long f) {                         \
        if (!next_##name) find_##name();                                                         \
        if (!next_##name) return errno = ENOSYS, -1;                                             \
        noting;                                                                                  \
        return next_##name(a, b, c, d, e, f);                                                    \
    }
#define TRACE_BOTH(name, noting) TRACE(name, noting) TRACE(name##64, noting)
#define TEXT(argument) ((const char *)(argument))

TRACE_BOTH(open, note_open(AT_FDCWD, TEXT(a), b))
TRACE_BOTH(openat, note_open(a, TEXT(b), c))
TRACE(__open_2, note_open(AT_FDCWD, TEXT(a), b))
TRACE(__open64_2, note_open(AT_FDCWD, TEXT(a), b))
TRACE(__openat_2, note_open(a, TEXT(b), c))
TRACE(__openat64_2, note_open(a, TEXT(b), c))
TRACE_BOTH(fopen, note(*TEXT(b) == 'r' ? 'r' : 'w', AT_FDCWD, TEXT(a)))
TRACE_BOTH(freopen, note(*TEXT(b) == 'r' ? 'r' : 'w', AT_FDCWD, TEXT(a)))
TRACE_BOTH(stat, note('r', AT_FDCWD, TEXT(a)))
TRACE_BOTH(lstat, note('r', AT_FDCWD, TEXT(a)))
TRACE_BOTH(fstatat, note('r', a, TEXT(b)))
TRACE_BOTH(__xstat, note('r', AT_FDCWD, TEXT(b)))
TRACE_BOTH(__lxstat, note('r', AT_FDCWD, TEXT(b)))
TRACE_BOTH(__fxstatat, note('r', b, TEXT(c)))
TRACE(statx, note('r', a, TEXT(b)))
TRACE(access, note('r', AT_FDCWD, TEXT(a)))
TRACE(eaccess, note('r', AT_FDCWD, TEXT(a)))
TRACE(faccessat, note('r', a, TEXT(b)))
TRACE(opendir, note('d', AT_FDCWD, TEXT(a)))
TRACE(fdopendir, note('d', a, "."))
TRACE_BOTH(scandir, note('d', AT_FDCWD, TEXT(a)))
TRACE(execve, {
    note_program(TEXT(a), (char **)c);
    size_t size = size_if_listing((char **)c);
    if (size) c = (long)without_tracer((char **)c, __builtin_alloca(size));
})
TRACE(execvpe, note_program(TEXT(a), (char **)c))
TRACE(execv, note_program(TEXT(a), environ))
TRACE(execvp, note_program(TEXT(a), environ))
TRACE(posix_spawn, note_program(TEXT(b), (char **)f))
TRACE(posix_spawnp, note_program(TEXT(b), (char **)f))
TRACE(connect, note_peer((const struct sockaddr *)b))

__attribute__((constructor)) static void start(void) {
    int saved = errno;
    long file = syscall(SYS_openat, AT_FDCWD, SEEN, O_RDWR | O_CLOEXEC);
    if (file >= 0) {
        void *table = mmap(NULL, SLOTS * sizeof *seen, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        seen = table == MAP_FAILED ? NULL : table;
        syscall(SYS_close, file);
    }
    note('r', AT_FDCWD, TEXT(getauxval(AT_EXECFN)));
    dl_iterate_phdr(note_library, NULL);
    errno = saved;
}

/* For those that dlopen has added since. */
__attribute__((destructor)) static void end(void) { dl_iterate_phdr(note_library, NULL); }
