/* Preloaded into a benchmark, to see where it spends its CPU time. _driver/benchmark/sampling.py reads what it writes.
 *
 * Each process writes two files to the folder in _ALLWHEEL_SAMPLES:
 *   NAME.samples  pairs of 64-bit numbers: an instruction's address, and the intervals that it stands for
 *   NAME.maps     a recent copy of /proc/self/maps
 * It writes as it goes, since a pool's worker ends with _exit or a signal.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* It is ignored by default, so one that is pending across an exec ends no program. SIGPROF would. */
#define SIGNAL SIGURG
#define INTERVAL_NANOSECONDS 4000000
#define SAMPLES_BETWEEN_MAPS 64

#ifdef __x86_64__
#define ADDRESS(context) ((context)->uc_mcontext.gregs[REG_RIP])
#else
#define ADDRESS(context) ((context)->uc_mcontext.pc)
#endif

static char folder[PATH_MAX / 2], samples_path[PATH_MAX], maps_path[PATH_MAX], unfinished_path[PATH_MAX];
static unsigned long samples;
static char is_copying;
static pthread_key_t timer_key;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void copy_maps(void) {
    if (__atomic_test_and_set(&is_copying, __ATOMIC_ACQUIRE)) return;
    static char buffer[16384];
    int from = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    int to = open(unfinished_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    ssize_t size;
    while ((size = read(from, buffer, sizeof buffer)) > 0 && write(to, buffer, size) == size) {}
    if (size == 0) rename(unfinished_path, maps_path);
    close(from);
    close(to);
    __atomic_clear(&is_copying, __ATOMIC_RELEASE);
}

static void take_sample(int number, siginfo_t *info, void *context) {
    (void)number;
    if (info->si_code != SI_TIMER) return;
    int saved_errno = errno, cancel_state;
    /* Files are opened below, and a thread must not be cancelled where its own code has no such point. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    uint64_t sample[] = {ADDRESS((ucontext_t *)context), 1 + info->si_overrun};
    /* Opened each time, since a program may close descriptors that it does not know. */
    int file = open(samples_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (write(file, sample, sizeof sample) == sizeof sample) {
        unsigned long count = __atomic_add_fetch(&samples, 1, __ATOMIC_RELAXED);
        if (count % SAMPLES_BETWEEN_MAPS == 0 || (count & (count - 1)) == 0) copy_maps();
    }
    close(file);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

/* One timer for each thread: older kernels give a whole process's signal to its first thread, even while that sleeps. */
static void start_timer(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGNAL};
    event._sigev_un._tid = syscall(SYS_gettid);
    struct itimerspec interval = {{0, INTERVAL_NANOSECONDS}, {0, INTERVAL_NANOSECONDS}};
    int timer;
    pthread_setspecific(timer_key, NULL);
    if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer)) return;
    syscall(SYS_timer_settime, timer, 0, &interval, NULL);
    pthread_setspecific(timer_key, (void *)(intptr_t)(timer + 1));
}

static void end_timer(void *kept) { syscall(SYS_timer_delete, (int)(intptr_t)kept - 1); }

static void start_process(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    /* An exec keeps the process's id. */
    long id = getpid();
    snprintf(samples_path, PATH_MAX, "%s/%ld-%ld.samples", folder, id, now.tv_nsec);
    snprintf(maps_path, PATH_MAX, "%s/%ld-%ld.maps", folder, id, now.tv_nsec);
    snprintf(unfinished_path, PATH_MAX, "%s/%ld-%ld.part", folder, id, now.tv_nsec);
    samples = is_copying = 0;
    start_timer();
}

static void set_up(void) {
    const char *given = getenv("_ALLWHEEL_SAMPLES");
    if (!given || pthread_key_create(&timer_key, end_timer)) return;
    snprintf(folder, sizeof folder, "%s", given);
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGNAL, &action, NULL);
    pthread_atfork(NULL, NULL, start_process);
    start_process();
}

__attribute__((constructor)) static void begin(void) { pthread_once(&once, set_up); }

__attribute__((destructor)) static void end(void) {
    if (samples) copy_maps();
}

struct start {
    void *(*routine)(void *);
    void *argument;
};

static void *start_thread(void *given) {
    struct start start = *(struct start *)given;
    free(given);
    if (folder[0]) start_timer();
    return start.routine(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    /* Another library's constructor can start a thread before ours has run. */
    begin();
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = malloc(sizeof *start);
    if (!start) return EAGAIN;
    *start = (struct start){routine, argument};
    int status = real(thread, attributes, start_thread, start);
    if (status) free(start);
    return status;
}
