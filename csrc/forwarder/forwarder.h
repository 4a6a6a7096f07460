/* What joins forwarder.c, compiled once for a wheel, to the few lines generated for each of its binaries. */
#ifndef ALLWHEEL_FORWARDER_H
#define ALLWHEEL_FORWARDER_H

#pragma GCC visibility push(hidden)

extern const char allwheel_name[];
/* For each level of the architecture, the variant's file name, or NULL if the level is not shipped. */
extern const char *const allwheel_variants[];

void allwheel_open_early(void);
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

/* Under RTLD_GLOBAL, this file's exports become visible after its constructors have run. A variant
   opened before that binds to its own definitions, and not to resolvers that would wait for it. */
#define ALLWHEEL_OPEN_EARLY \
  __attribute__((constructor)) static void allwheel_constructor(void) { allwheel_open_early(); }

#endif
