/* A program with libpapi.a, and with functions of its own that are named like PAPI's. */
#include "../programs/harness.h"

#include <stdio.h>

#define APART __attribute__((noinline))

APART double PAPI_per_second(long long count, double seconds) {
    return (double)count / seconds;
}

APART long PAPI_sum_of_ten_arguments_under_a_name_that_is_very_long(long a, long b, long c, long d,
                                                                    long e, long f, long g, long h,
                                                                    long i, long j) {
    return a + b + c + d + e + f + g + h + i + j;
}

/* PAPI had one of this name until version 6. */
APART double PAPI_flops(double operations, double seconds) {
    return operations / seconds;
}

/* The compiler knows which registers this spares, and keeps its caller's values in them. */
static long long total;
APART static void PAPI_tally(long long count) {
    total += count;
}

int main(int argc, char **argv) {
    (void)argv;
    static const struct route papi = IMPORTED_ROUTE;
    initialise(PAPI_library_init);
    int set = make_pair(&papi, "PAPI_TOT_INS", "PAPI_TOT_CYC");
    heat(&papi, set);
    measure(&papi, set, "hot");

    long n = argc;
    double sum = 0;
    for (int i = 1; i <= 100 * argc; i++) {
        sum += i;
        PAPI_tally(i);
    }
    printf("%g %ld %g %g %lld\n", PAPI_per_second(100 * n, 0.5 * argc),
           PAPI_sum_of_ten_arguments_under_a_name_that_is_very_long(n, n, n, n, n, n, n, n, n, n),
           PAPI_flops(6.0 * argc, 2.0 * argc), sum, total);
    puts("end");
    return 0;
}
