/* Steps that are compiled for each small number of events, and once more for any. */
#pragma once

#include "views/thread.h"

/* 0 stands for any count. */
#define EACH_COUNT(X, ...)                                                                         \
    X(0, __VA_ARGS__)                                                                              \
    X(1, __VA_ARGS__)                                                                              \
    X(2, __VA_ARGS__)                                                                              \
    X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__) X(7, __VA_ARGS__)
_Static_assert(MOST_UNROLLED == 7, "EACH_COUNT lists them");

/* The pragma unrolls a constant count early enough to keep the counts in registers. The loop's
 * variable is `event`. */
#define EACH_EVENT(count) _Pragma("GCC unroll 7") for (unsigned event = 0; event < (count); event++)
