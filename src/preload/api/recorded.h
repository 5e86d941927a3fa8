/* The six calls behind a closed gate: in a forked child, or with statistics on. */
#pragma once

#include "base/hints.h"

#define CALL(name, NAME, parameters, arguments)                                                    \
    int recorded_##name(UNPACK parameters, void *caller);
#include "attach/calls.def"
