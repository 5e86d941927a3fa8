/* `uses NAME [KIND]` uses PAPI in one way, on one kind of event set. */
#pragma once

#include "../programs/harness.h"

#define USE(name)                                                                                  \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        add_use(#name, name);                                                                      \
    }                                                                                              \
    static void name(void)
void add_use(const char *name, void (*run)(void));

enum { MOST_EVENTS = 8 };

extern const struct route papi;
extern const char *kind;
bool kind_is(const char *name);

/* A new set of the kind on the command line. */
int new_set(void);
int new_set_of(const char *name);
/* Starts, works, and prints what a read and the stop give. */
void show_region(int set);
