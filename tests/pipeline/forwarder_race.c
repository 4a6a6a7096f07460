/* race FORWARDER HOOK LEVEL...: a thread for each LEVEL calls the hook, and the variant that each got is printed.
   Python would let in one thread at a time, so this program plays its part. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_barrier_t all_inside;
static __thread char *ceiling;
static void *(*hook)(void);

/* The forwarder asks once it has seen that no level is chosen. Holding every thread here makes the race certain,
   even on one core, and each leaves with a different answer. */
char *getenv(const char *name) {
  if (!strcmp(name, "ALLWHEEL_DEBUG")) return "1";
  if (strcmp(name, "ALLWHEEL_LEVEL")) return NULL;
  pthread_barrier_wait(&all_inside);
  return ceiling;
}

void *PySys_GetObject(const char *name) { return NULL; }
void Py_DecRef(void *object) {}
void PyErr_Clear(void) {}
void *PyUnicode_FromString(const char *text) { return NULL; }
/* The definition lies in the variant, so its address tells which one was loaded. */
void *PyModuleDef_Init(void *definition) { return definition; }

static void *call_hook(void *level) {
  ceiling = level;
  return hook();
}

int main(int argc, char **argv) {
  void *forwarder = dlopen(argv[1], RTLD_NOW);
  if (!forwarder || !(hook = (void *(*)(void))dlsym(forwarder, argv[2]))) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  int count = argc - 3;
  pthread_t threads[count];
  pthread_barrier_init(&all_inside, NULL, count);
  for (int i = 0; i < count; i++) {
    if (pthread_create(&threads[i], NULL, call_hook, argv[3 + i])) return 1;
  }
  for (int i = 0; i < count; i++) {
    void *definition;
    Dl_info variant;
    if (pthread_join(threads[i], &definition) || !dladdr(definition, &variant)) return 1;
    puts(variant.dli_fname);
  }
}
