/* Linked into instrumented libraries only. A forked worker never runs the destructors that write a profile, so
 * training makes it leave through quick_exit, which runs this and nothing of the project's. */
#include <pthread.h>
#include <stddef.h>

/* Each library has a run-time of its own: GCC's, LLVM's or both. */
#define IF_LINKED __attribute__((weak, visibility("hidden")))
IF_LINKED void __gcov_dump(void);
IF_LINKED void __gcov_reset(void);
IF_LINKED int __llvm_profile_write_file(void);
IF_LINKED void __llvm_profile_reset_counters(void);
int at_quick_exit(void (*)(void));

static void write_profile(void) {
    if (__gcov_dump) __gcov_dump();
    if (__llvm_profile_write_file) __llvm_profile_write_file();
}

/* What ran before the fork is the parent's to count. */
static void start_afresh(void) {
    if (__gcov_reset) __gcov_reset();
    if (__llvm_profile_reset_counters) __llvm_profile_reset_counters();
}

__attribute__((constructor)) static void install(void) {
    at_quick_exit(write_profile);
    pthread_atfork(NULL, NULL, start_afresh);
}
