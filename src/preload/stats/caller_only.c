/* Takes the place of unwind.c in a build without libunwind's headers. */
#include "stats/unwind.h"

#include "base/message.h"

void unwind_load(void) {
    message("PAPIFAST_STACKS is ignored, since papifast was built without libunwind; install its "
            "headers and build again");
}

unsigned unwind_stack(void *caller, void *frames[PAPIFAST_MAX_FRAMES]) {
    frames[0] = caller;
    return 1;
}
