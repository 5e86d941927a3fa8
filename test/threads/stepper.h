/* Stops a call before any one of its instructions, on x86-64.
 *
 * One run records the call's path with the trap flag. Later runs go at full speed to a breakpoint
 * near the chosen instruction, since stepping all the way each time would take quadratic time.
 * Only the program, PAPI and papifast are stepped: the simulator stands for the kernel, whose calls
 * are atomic, and nobody may jump out of malloc. */
#pragma once

#include <stdbool.h>

void stepper_install(void);

/* Returns the number of instructions. */
int stepper_record(void (*call)(void));

/* Runs `intrude` in a signal handler before that instruction of the recorded path; it may jump out.
 * False if the call took another path, and so was not stopped there. */
bool stepper_interrupt(void (*call)(void), int instruction, void (*intrude)(void));

bool stepper_is_in_program(int instruction);
bool stepper_blocks_signals(int instruction);
bool stepper_is_in_papi(int instruction);
/* As "libpapi.so+0x1234", in a static buffer. */
const char *stepper_describe(int instruction);

/* For an intrusion: another follows when the call next unblocks signals, if it does. That is where
 * a real signal is most likely to arrive. */
void stepper_go_on_to_unlock(void (*intrude)(void));
