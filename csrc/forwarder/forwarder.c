/* Stands in for an extension module or a shared library, and opens the best variant that this CPU runs. */
#define _GNU_SOURCE
#include "forwarder.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agreement.h"
#include "choice.h"

/* Stable-ABI functions only, declared here so that no macro depends on one Python's object layout.
   They are weak because a library may be loaded by a program that is not Python. */
#define FROM_PYTHON extern __attribute__((weak))
FROM_PYTHON void *PyExc_ImportError;
FROM_PYTHON void PyErr_Clear(void);
FROM_PYTHON void *PyErr_Format(void *type, const char *format, ...);
FROM_PYTHON long PyLong_AsLong(void *number);
FROM_PYTHON void *PyObject_CallObject(void *callable, void *arguments);
FROM_PYTHON void *PySys_GetObject(const char *name);
FROM_PYTHON void Py_DecRef(void *object);

enum { MESSAGE_SIZE = PATH_MAX + 512 };

static int read_ceiling(void) {
  const char *name = getenv("ALLWHEEL_LEVEL");
  if (!name || !*name) return LEVEL_COUNT;
  for (int level = 0; level < LEVEL_COUNT; level++) {
    if (!strcmp(name, LEVEL_NAMES[level])) return level;
  }
  for (const char *const *foreign = FOREIGN_LEVEL_NAMES; *foreign; foreign++) {
    if (!strcmp(name, *foreign)) return LEVEL_COUNT;
  }
  dprintf(STDERR_FILENO, "allwheel: ignoring ALLWHEEL_LEVEL=%s, which is no level; they go from %s to %s\n", name,
          LEVEL_NAMES[0], LEVEL_NAMES[LEVEL_COUNT - 1]);
  return LEVEL_COUNT;
}

static struct limits find_limits(void) {
  struct limits earlier = agree((struct limits){0});
  if (earlier.known) return earlier;
  uint64_t words[CPU_WORDS] = {0};
  read_cpu(words);
  return agree((struct limits){1, (signed char)level_of_cpu(words), (signed char)read_ceiling(), 0});
}

static void explain_old_cpu(char *message) {
  int lowest = choose_level(allwheel_variants, LEVEL_COUNT - 1, 0);
  uint64_t words[CPU_WORDS] = {0};
  read_cpu(words);
  char *end = message + sprintf(message, "%.500s needs a CPU of level %s", allwheel_name, LEVEL_NAMES[lowest]);
  const char *separator = ", and this one lacks ";
  for (const struct feature *feature = FEATURES; feature->name; feature++) {
    if (feature->level > lowest || has_feature(words, feature)) continue;
    end += sprintf(end, "%s%s", separator, feature->name);
    separator = ", ";
  }
  strcpy(end, ". Use a newer machine, or a wheel built with a lower level.");
}

static void announce(int level, struct limits limits) {
  const char *debug = getenv("ALLWHEEL_DEBUG");
  if (debug && *debug && strcmp(debug, "0")) {
    int capped = level != choose_level(allwheel_variants, limits.cpu_level, LEVEL_COUNT);
    dprintf(STDERR_FILENO, "allwheel: %s: chose %s, %s%s (this CPU is %s)\n", allwheel_name, LEVEL_NAMES[level],
            capped ? "as ALLWHEEL_LEVEL is " : "the best in the wheel that runs here",
            capped ? LEVEL_NAMES[limits.ceiling] : "", LEVEL_NAMES[limits.cpu_level]);
  }
}

/* The proof, for the builder's test runs, of what really loaded. */
static void trace(int level, const char *path) {
  const char *name = secure_getenv("_ALLWHEEL_TRACE");
  int file = name ? open(name, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return;
  dprintf(file, "%s %s\n", LEVEL_NAMES[level], path);
  close(file);
}

static void path_beside(char path[PATH_MAX], const char *neighbour, const char *name) {
  const char *slash = strrchr(neighbour, '/');
  snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - neighbour) : 0, neighbour, name);
}

static void find_variant(char path[PATH_MAX], const char *name) {
  Dl_info self = {.dli_fname = ""};
  dladdr(allwheel_name, &self);
  path_beside(path, self.dli_fname, name);
  /* An install may link to this file alone. */
  char *target = access(path, F_OK) ? realpath(self.dli_fname, NULL) : NULL;
  if (target) path_beside(path, target, name);
  free(target);
}

static void *variant;

/* Safe to race and to repeat: the loader gives every caller the same handle. */
static void *open_variant(int flags, char *message) {
  void *handle = __atomic_load_n(&variant, __ATOMIC_ACQUIRE);
  if (handle && !(flags & RTLD_GLOBAL)) return handle;
  struct limits limits = find_limits();
  int level = choose_level(allwheel_variants, limits.cpu_level, limits.ceiling);
  if (level == NO_LEVEL) {
    explain_old_cpu(message);
    return NULL;
  }
  char path[PATH_MAX];
  find_variant(path, allwheel_variants[level]);
  handle = dlopen(path, flags);
  if (!handle) {
    const char *error = dlerror();
    const char *advice = ". It belongs beside this file, which only chooses a CPU level. To freeze a program, "
                         "include it and its other levels as data files (Nuitka: --include-package-data=PACKAGE). "
                         "If the package itself copies this file, its wheel must be built with keep-baseline.";
    snprintf(message, MESSAGE_SIZE, "%s%s", error, access(path, F_OK) ? advice : "");
  } else if (__atomic_exchange_n(&variant, handle, __ATOMIC_ACQ_REL)) {
    dlclose(handle); /* One reference is kept, for allwheel_close. */
  } else {
    announce(level, limits);
    trace(level, path);
  }
  return handle;
}

/* A twin of a C library function, which this file sees in place of that one only under RTLD_DEEPBIND.
   Its name is a reserved one, since projects check that they export no public name by accident. */
int __ffs(int bits) { return __builtin_ffs(bits); }

static int own_scope_flags(void) {
  void *global = dlsym(dlopen(NULL, RTLD_LAZY), "__ffs");
  return global == (void *)__ffs ? 0 : RTLD_DEEPBIND;
}

void allwheel_open_early(void) {
  char message[MESSAGE_SIZE];
  /* A failure is met again, and reported, at the first use. */
  open_variant(RTLD_NOW | own_scope_flags(), message);
}

static int is_exiting;

static void note_exit(void) { is_exiting = 1; }

/* At exit this handler runs before the destructors. At dlclose it runs after them. */
void allwheel_watch_for_exit(void) { atexit(note_exit); }

/* Not at exit, when other threads may still be running in the variant. */
void allwheel_close(void) {
  if (variant && !is_exiting) dlclose(variant);
}

static void stop_at_first_call(void) { abort(); }

void *allwheel_resolve(const char *symbol) {
  char message[MESSAGE_SIZE];
  void *handle = open_variant(RTLD_NOW, message);
  if (!handle) handle = open_variant(RTLD_LAZY, message);
  if (handle) return dlsym(handle, symbol);
  /* A resolver has no way to fail, and NULL would crash ctypes without a word. */
  dprintf(STDERR_FILENO, "allwheel: cannot provide %s: %s\n", symbol, message);
  return (void *)stop_at_first_call;
}

static int python_dlopen_flags(void) {
  void *getter = PySys_GetObject("getdlopenflags");
  void *result = getter ? PyObject_CallObject(getter, NULL) : NULL;
  long flags = result ? PyLong_AsLong(result) : -1;
  Py_DecRef(result);
  if (flags >= 0) return (int)flags;
  PyErr_Clear();
  return RTLD_NOW;
}

/* Called inside Python's own call of the hook, so a single-phase module finds its dotted name. */
void *allwheel_call_hook(const char *symbol) {
  char message[MESSAGE_SIZE];
  void *handle = open_variant(python_dlopen_flags(), message);
  if (!handle) return PyErr_Format(PyExc_ImportError, "%s", message);
  void *(*hook)(void) = (void *(*)(void))dlsym(handle, symbol);
  return hook ? hook() : PyErr_Format(PyExc_ImportError, "%s", dlerror());
}
