/* The six calls on anything but the leased pair. They choose among hot.h's steps for another number
 * of counters, general.c and slow.c. */
#pragma once

#define CALL(name, NAME, parameters, arguments) int unpaired_##name parameters;
#include "calls.def"
