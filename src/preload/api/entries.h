/* What PAPI's functions other than the six do to our records. */
#pragma once

/* What a function needs of us. */
enum entry_class {
    ANYTHING, /* Every master is brought up to date, and every set counts as edited. */
    FREE,     /* Nothing, or only what the functions that it calls need. It is not redirected. */
    CLOCK,    /* The same; but among the program's system calls, its own must be told apart. */
    HOT,
    STATE,
    TOUCHES, /* Its set's master is brought up to date... */
    EDITS,   /* ...and the set is looked at anew at its next start. */
    ATTACHES,
    SETS_OPTION,
    RATE, /* Starts and stops a set of this thread, perhaps in inlined code. */
    DESTROYS,
    CREATES, /* From here on, the result changes our records. */
    INITIALISES,
    REGISTERS,
    UNREGISTERS,
    SHUTS_DOWN,
};

struct entry {
    const char *name;
    enum entry_class class;
    unsigned set_position;
};

/* All of PAPI's functions take integers and pointers, which are passed alike. */
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h
typedef long any_function(PARAMETERS);

/* Calls PAPI's own `function`, with what its class needs before and after. */
long entries_enter(const struct entry *entry, any_function *function, const long *arguments);

int entries_state(int set, int *state);
