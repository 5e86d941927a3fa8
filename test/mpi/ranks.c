/* An MPI program in which rank R makes 1000 * (R + 1) reads. With an argument, it then says
 * "ready", ignores SIGTERM and waits to be killed. */
#include <mpi.h>
#include <papi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank = 0;
    int set = PAPI_NULL;
    long long values[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        PAPI_create_eventset(&set) != PAPI_OK ||
        PAPI_add_named_event(set, getenv("FIRST_EVENT")) != PAPI_OK || PAPI_start(set) != PAPI_OK)
        MPI_Abort(MPI_COMM_WORLD, 1);
    for (int call = 0; call < 1000 * (rank + 1); call++)
        PAPI_read(set, values);
    if (argc > 1)
        signal(SIGTERM, SIG_IGN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1 && rank == 0) {
        puts("ready");
        fflush(stdout);
    }
    while (argc > 1)
        pause();
    PAPI_stop(set, values);
    return MPI_Finalize();
}
