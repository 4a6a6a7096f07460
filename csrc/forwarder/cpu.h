/* Reads the words that describe this CPU. Their order is that of the level table. */
#ifndef ALLWHEEL_CPU_H
#define ALLWHEEL_CPU_H

#include <stdint.h>

enum { CPU_WORDS = 5 };

#if defined(__x86_64__)
#include <cpuid.h>

static inline void read_cpu(uint64_t words[CPU_WORDS]) {
  /* A hypervisor traps every CPUID, so each leaf is read once. Every x86-64 has leaves 1 and 0x80000001. */
  unsigned highest, a, b, c, d;
  __cpuid(0, highest, b, c, d);
  __cpuid(1, a, b, c, d);
  words[0] = c;
  if (c & bit_OSXSAVE) { /* Without it, XGETBV itself is illegal. */
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    words[4] = a;
  }
  if (highest >= 7) {
    __cpuid_count(7, 0, a, b, c, d);
    words[1] = b;
    words[2] = c;
  }
  __cpuid(0x80000001, a, b, c, d);
  words[3] = c;
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

static inline void read_cpu(uint64_t words[CPU_WORDS]) {
  words[0] = getauxval(AT_HWCAP);
  words[1] = getauxval(AT_HWCAP2);
}

#else
#error "This architecture has no levels."
#endif

#endif
