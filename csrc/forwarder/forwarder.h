/* What joins forwarder.c, compiled once for a wheel, to the few lines generated for each of its binaries. */
#ifndef ALLWHEEL_FORWARDER_H
#define ALLWHEEL_FORWARDER_H

#pragma GCC visibility push(hidden)

extern const char allwheel_name[];
/* For each level of the architecture, the variant's file name, or NULL if the level is not shipped. */
extern const char *const allwheel_variants[];

void allwheel_open_early(void);
void allwheel_watch_for_exit(void);
void allwheel_close(void);
void *allwheel_resolve(const char *symbol);
void *allwheel_call_hook(const char *symbol);

#pragma GCC visibility pop

/* A module's init hook. */
#define ALLWHEEL_HOOK(number, symbol)                 \
  void *allwheel_hook_##number(void) __asm__(symbol); \
  void *allwheel_hook_##number(void) { return allwheel_call_hook(symbol); }

/* Any other function or variable. The loader asks the resolver once, so calls cost nothing more. */
#define ALLWHEEL_EXPORT(number, symbol)                                                                  \
  static void (*allwheel_resolver_##number(void))(void) { return (void (*)(void))allwheel_resolve(symbol); } \
  void allwheel_export_##number(void) __asm__(symbol) __attribute__((ifunc("allwheel_resolver_" #number)));

/* A symbol that the variant needs from outside. The loader then refuses this file where it would refuse that one. */
#define ALLWHEEL_REQUIRE(number, symbol)                 \
  void allwheel_required_##number(void) __asm__(symbol); \
  __attribute__((used)) static void allwheel_user_##number(void) { allwheel_required_##number(); }

/* Tells the forwarder of a library that this one links to not to open its variant. Our variant loads that one as its
   dependency, which then sees our symbols, as it does in an ordinary wheel. */
#define ALLWHEEL_OPENS(number, mark) const char allwheel_mark_##number __asm__(mark) = 1;

/* Under RTLD_GLOBAL, this file's exports become visible after its constructors have run. A variant
   opened before that binds to its own definitions, and not to resolvers that would wait for it. */
#define ALLWHEEL_OPEN_EARLY(mark)                                            \
  extern const char allwheel_opened_above __asm__(mark) __attribute__((weak)); \
  __attribute__((constructor)) static void allwheel_constructor(void) {      \
    if (!&allwheel_opened_above) allwheel_open_early();                      \
  }

/* Unloading a library unloads its variant. Python never unloads a module. */
#define ALLWHEEL_UNLOADABLE                                                                     \
  __attribute__((constructor)) static void allwheel_watcher(void) { allwheel_watch_for_exit(); } \
  __attribute__((destructor)) static void allwheel_destructor(void) { allwheel_close(); }

#endif
