/* Only its own process can load a program that holds libpapi.a. Preloaded there, this runs the job
 * in place of the program's constructors and its main. */
#include "jobs.h"

#include <stdlib.h>

__attribute__((visibility("default"))) int __libc_start_main(void *program_main, int argc,
                                                             char **argv, void *init, void *fini,
                                                             void (*finish_libraries)(void)) {
    (void)program_main, (void)init, (void)fini;
    atexit(finish_libraries); /* The verify mode reports from there. */
    exit(run_job(argc, argv));
}
