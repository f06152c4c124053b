/* The cheapest clock that runs at one speed: the cycle counter if it is invariant. */
#ifndef PROCPROF_CLOCK_H
#define PROCPROF_CLOCK_H

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

static inline int64_t monotonic_ns(void)
{
#if PY_VERSION_HEX >= 0x030D0000
    PyTime_t now;
    PyTime_PerfCounterRaw(&now);
    return now;
#else
    return _PyTime_GetPerfCounter();
#endif
}

#if defined(__GNUC__) && defined(__x86_64__)
#include <cpuid.h>

static inline bool has_invariant_counter(void)
{
    unsigned a, b, c, d;
    return __get_cpuid(0x80000007, &a, &b, &c, &d) && (d & (1u << 8));
}

static inline int64_t read_counter(void) { return (int64_t)__builtin_ia32_rdtsc(); }

#elif defined(__GNUC__) && defined(__aarch64__)

static inline bool has_invariant_counter(void) { return true; }

static inline int64_t read_counter(void)
{
    int64_t value;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
    return value;
}

#else

static inline bool has_invariant_counter(void) { return false; }

static inline int64_t read_counter(void) { return 0; }

#endif
#endif
