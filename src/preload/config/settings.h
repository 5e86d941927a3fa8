/* The PAPIFAST_* environment variables. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mode { MODE_FAST, MODE_OFF, MODE_VERIFY, MODE_SYSCALL };
enum stop_policy { STOP_LAZY, STOP_REAL };

struct settings {
    unsigned mode; /* enum mode */
    unsigned stop; /* enum stop_policy */
    bool patch;
    bool verbose;
    bool stacks;
    uint32_t sample;
    uint64_t slow_ns;
    const char *stats; /* Directory pattern with well-formed, unexpanded % fields; NULL when off. */
    const char *segments; /* Directory on tmpfs for the statistics segments. */
    const char *tags;     /* "name=value,name=value", to label the log; NULL when there are none. */
    const char *session;  /* Set by `papifast run` to recognise its processes; NULL otherwise. */
    const char *sweep;    /* Set by `papifast sweep`: the events to count in place of the sets'. */
};

extern __attribute__((visibility("hidden"))) struct settings settings;

/* Reads the environment once. Warnings wait for settings_warn: a process without PAPI gets none. */
void settings_load(void);
void settings_warn(void);
