/* Why an event set is in its tier, for C11 and C++: each reason's code, its text, and its fix.
 * Logs hold the codes, so a new reason goes at the end and none is ever removed. */
#pragma once

// clang-format off
#define PAPIFAST_EACH_REASON(X)                                                                    \
    X(NONE, "", "")                                                                                \
    X(READABLE, "every event can be read in user space", "")                                       \
    /* The syscall tier. */                                                                        \
    X(MODE_SYSCALL, "PAPIFAST_MODE=syscall", "Unset PAPIFAST_MODE, if the site allows.")           \
    X(OTHER_THREAD, "it counts another thread, or the parent process",                             \
      "Create, fill and read each set on the thread that it counts.")                              \
    X(SOFTWARE_EVENT, "a software event has no counter to read in user space",                     \
      "Keep software events apart from hardware ones, and read them less often.")                  \
    X(MMAP_REFUSED, "mmap of a control page was refused; raise kernel.perf_event_mlock_kb",        \
      "Raise kernel.perf_event_mlock_kb or ulimit -l.")                                            \
    X(READS_DENIED, "user-space reads are denied",                                                 \
      "Allow user-space reads; 'papifast doctor' names the switch.")                               \
    X(DISAGREED, "a user-space read disagreed with the kernel",                                    \
      "Set PAPIFAST_MODE=syscall on this kind of node, and report its CPU.")                       \
    X(CORES_DIFFER, "a user-space read would fault after a move to another kind of core",          \
      "Read the set less often: this CPU has no safe user-space read.")                            \
    X(SHORT_LIVED, "sets of these events have been short-lived",                                   \
      "Create the set once, and start and stop it for each task.")                                 \
    /* The forward tier, for one set. */                                                           \
    X(CPU_WIDE, "it is CPU-wide, or bound to one CPU",                                             \
      "Count a thread and not a CPU, or read this set less often.")                                \
    X(ATTACHED, "it is attached to a process or thread",                                           \
      "Let the measured thread read its own set, without PAPI_attach.")                            \
    X(INHERITED, "child tasks inherit it", "Give each thread its own set, without PAPI_INHERIT.")  \
    X(OVERFLOW, "it has an overflow handler or a profile",                                         \
      "Sample with one set, and count with another.")                                              \
    X(SAMPLE_BUFFER, "it has a sample buffer", "Sample with one set, and count with another.")     \
    X(TOPDOWN, "it has a topdown or slots event",                                                  \
      "Keep topdown and slots events in a set of their own.")                                      \
    X(TOO_MANY_EVENTS, "it has more than 48 native events", "Split the set.")                      \
    X(SOFTWARE_MULTIPLEXING, "it uses software multiplexing",                                      \
      "Let the kernel multiplex, without PAPI_MULTIPLEX_FORCE_SW.")                                \
    X(OTHER_COMPONENT, "it belongs to another component than perf_event",                          \
      "Only the perf_event component is accelerated; read this set less often.")                   \
    X(NOT_UNDERSTOOD, "its events were opened in a way that is not understood", "")                \
    X(OPENED_EARLIER, "it was opened before papifast found this PAPI", "")                         \
    X(CLOSING, "it is being closed", "")                                                           \
    X(NO_MEMORY, "there was no memory to track it", "")                                            \
    /* The forward tier, for every set. */                                                         \
    X(MODE_OFF, "PAPIFAST_MODE=off", "Unset PAPIFAST_MODE, if the site allows.")                   \
    X(NOT_GLIBC, "the program does not use glibc", "")                                             \
    X(PAPI_INCOMPLETE,                                                                             \
      "this PAPI is older than 5.1, or parts of it were stripped or left out of the link", "")     \
    X(PAPI_5_6, "PAPI 5.6 was initialised before papifast found it; preload it too", "")           \
    X(UNKNOWN_IMPORTS, "this PAPI reaches the kernel through imports that are not understood", "") \
    X(IMPORTS_NOT_REDIRECTED, "PAPI's imports could not be redirected", "")                        \
    /* Under papifast sweep. The last two are logged as sets without events. */                    \
    X(SWEPT, "papifast sweep counted these events in its place", "")                               \
    X(UNSWEPT, "it cannot be swept", "")                                                           \
    X(SWEEP_FAILED, "the swept events could not be counted", "")
// clang-format on

#define PAPIFAST_REASON_CODE(name, text, fix) PAPIFAST_REASON_##name,
enum papifast_reason { PAPIFAST_EACH_REASON(PAPIFAST_REASON_CODE) PAPIFAST_REASONS };

/* These take any value, and return "" for one that this release does not define. */

#define PAPIFAST_REASON_NAME(name, text, fix) #name,
static inline const char *papifast_reason_name(unsigned reason) {
    static const char *const names[] = {PAPIFAST_EACH_REASON(PAPIFAST_REASON_NAME)};
    return reason > 0 && reason < PAPIFAST_REASONS ? names[reason] : "";
}

#define PAPIFAST_REASON_TEXT(name, text, fix) text,
static inline const char *papifast_reason_text(unsigned reason) {
    static const char *const texts[] = {PAPIFAST_EACH_REASON(PAPIFAST_REASON_TEXT)};
    return reason < PAPIFAST_REASONS ? texts[reason] : "";
}

#define PAPIFAST_REASON_FIX(name, text, fix) fix,
static inline const char *papifast_reason_fix(unsigned reason) {
    static const char *const fixes[] = {PAPIFAST_EACH_REASON(PAPIFAST_REASON_FIX)};
    return reason < PAPIFAST_REASONS ? fixes[reason] : "";
}
