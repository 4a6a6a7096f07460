/* Which level to load. These are pure functions, so that they can be tested on recorded CPUs. */
#ifndef ALLWHEEL_CHOICE_H
#define ALLWHEEL_CHOICE_H

#include <stddef.h>

#include "cpu.h"

struct feature {
  const char *name;
  int level; /* the lowest that needs it */
  int word;
  uint64_t mask;
};

/* Generated from the level table: LEVEL_COUNT, LEVEL_NAMES, FOREIGN_LEVEL_NAMES and FEATURES. */
#include "levels.h"

enum { NO_LEVEL = -1 };

static inline int has_feature(const uint64_t words[CPU_WORDS], const struct feature *feature) {
  return (words[feature->word] & feature->mask) == feature->mask;
}

static inline int level_of_cpu(const uint64_t words[CPU_WORDS]) {
  int level = LEVEL_COUNT - 1;
  for (const struct feature *feature = FEATURES; feature->name; feature++) {
    if (feature->level <= level && !has_feature(words, feature)) level = feature->level - 1;
  }
  return level;
}

/* The best shipped level within both limits. A ceiling below the lowest one gives the lowest. */
static inline int choose_level(const char *const variants[LEVEL_COUNT], int cpu_level, int ceiling) {
  int chosen = NO_LEVEL;
  for (int level = 0; level <= cpu_level; level++) {
    if (variants[level] && (level <= ceiling || chosen == NO_LEVEL)) chosen = level;
  }
  return chosen;
}

#endif
