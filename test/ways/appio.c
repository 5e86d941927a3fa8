/* Counts its own I/O with PAPI's appio component, beside a set of hardware events. */
#include "../programs/harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void read_a_little(void) {
    char bytes[100];
    int fd = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 7; i++)
        REQUIRE(read(fd, bytes, sizeof bytes) == sizeof bytes);
    REQUIRE(close(fd) == 0);
}

int main(void) {
    static const struct route papi = IMPORTED_ROUTE;
    long long values[2];
    initialise(PAPI_library_init);
    int io = make_pair(&papi, "appio:::READ_CALLS", "appio:::READ_BYTES");
    int set = make_pair(&papi, "PAPI_TOT_INS", "PAPI_TOT_CYC");
    heat(&papi, set);

    MUST(PAPI_start(set));
    MUST(PAPI_start(io));
    read_a_little();
    work(1);
    show("read", PAPI_read(set, values), values, 2);
    MUST(PAPI_stop(set, values));
    show("appio", PAPI_stop(io, values), values, 2);
    heat(&papi, set);
    measure(&papi, set, "hot");
    puts("end");
    return 0;
}
