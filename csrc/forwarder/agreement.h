/* All forwarders of a wheel keep to one choice in a process, although ALLWHEEL_LEVEL may change between loads.

   They find each other by an ELF note. A unique symbol would be simpler, but its first owner can never be unloaded. */
#ifndef ALLWHEEL_AGREEMENT_H
#define ALLWHEEL_AGREEMENT_H

#include <link.h>
#include <stdint.h>
#include <string.h>

struct limits {
  _Alignas(4) signed char known;
  signed char cpu_level, ceiling, unused;
};

struct state {
  struct limits limits;
  char wheel[(sizeof WHEEL_NAME + 3) / 4 * 4];
};

__attribute__((used, visibility("hidden"))) struct state allwheel_state = {.wheel = WHEEL_NAME};

/* The note has the wheel's name, and the distance to the state. */
__asm__(".pushsection .note.allwheel, \"a\", %note\n.balign 4\n.long 2f - 1f, 4, 1\n"
        "1: .asciz \"" WHEEL_NAME "\"\n2: .balign 4\n.long allwheel_state - .\n.popsection");

static struct state *state_in(const struct dl_phdr_info *file) {
  const ElfW(Phdr) *first = file->dlpi_phdr, *end = first + file->dlpi_phnum;
  uintptr_t state = 0;
  for (const ElfW(Phdr) *part = first; part < end && !state; part++) {
    if (part->p_type != PT_NOTE) continue;
    const char *name = memmem((void *)(file->dlpi_addr + part->p_vaddr), part->p_memsz, WHEEL_NAME, sizeof WHEEL_NAME);
    if (!name) continue;
    const int32_t *distance = (const int32_t *)(name + sizeof allwheel_state.wheel);
    state = (uintptr_t)distance + *distance;
  }
  /* patchelf may have moved the note since. */
  for (const ElfW(Phdr) *part = first; part < end && state; part++) {
    uintptr_t start = file->dlpi_addr + part->p_vaddr;
    int is_inside = part->p_type == PT_LOAD && start <= state && state + sizeof allwheel_state <= start + part->p_memsz;
    if (is_inside && !memcmp(((struct state *)state)->wheel, WHEEL_NAME, sizeof WHEEL_NAME)) return (void *)state;
  }
  return NULL;
}

static struct limits settle(struct state *state, struct limits proposal) {
  struct limits earlier = {0};
  int first = __atomic_compare_exchange(&state->limits, &earlier, &proposal, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  return first ? proposal : earlier;
}

/* The loader's list is locked meanwhile, so the file cannot go away. */
static int settle_with(struct dl_phdr_info *file, size_t size, void *data) {
  struct state *state = state_in(file);
  struct limits *limits = data;
  if (state) *limits = settle(state, *limits);
  return state && limits->known;
}

/* What the wheel's forwarders have agreed on, or else `proposal`, which may be unknown. */
static struct limits agree(struct limits proposal) {
  dl_iterate_phdr(settle_with, &proposal);
  return settle(&allwheel_state, proposal);
}

#endif
