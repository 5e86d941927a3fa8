/* The six calls under PAPIFAST_MODE=verify. */
#pragma once

#include "api/recorded.h"
#include "config/settings.h"

#define CALL(name, NAME, parameters, arguments)                                                    \
    int verified_##name(UNPACK parameters, void *caller);
#include "attach/calls.def"

#define BEHIND_GATE(name, ...)                                                                     \
    (unlikely(settings.mode == MODE_VERIFY) ? verified_##name(__VA_ARGS__)                         \
                                            : recorded_##name(__VA_ARGS__))
