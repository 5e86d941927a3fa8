/* A neighbour for the benchmark: threads that spin, or that run STREAM's triad. It prints "ready",
 * and runs until its standard input closes, so that it cannot outlive its parent. */
#include <numa.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TRIAD_LENGTH = 4 << 20 }; /* Three vectors of 32 MiB a thread. */

static pthread_barrier_t ready;

static __attribute__((noreturn)) void fail(const char *why) {
    fprintf(stderr, "corunner: %s\n", why);
    exit(2);
}

static __attribute__((noreturn)) void *spin(void *unused) {
    (void)unused;
    pthread_barrier_wait(&ready);
    for (volatile unsigned long turns = 0;;)
        turns = turns + 1;
}

static __attribute__((noreturn)) void *triad(void *unused) {
    (void)unused;
    double *a = malloc(sizeof *a * 3 * TRIAD_LENGTH);
    if (!a)
        fail("out of memory");
    double *b = a + TRIAD_LENGTH, *c = b + TRIAD_LENGTH;
    for (long i = 0; i < TRIAD_LENGTH; i++)
        a[i] = b[i] = c[i] = 1;
    pthread_barrier_wait(&ready);
    for (;;) {
        for (long i = 0; i < TRIAD_LENGTH; i++)
            a[i] = b[i] + 3 * c[i];
        __asm__ volatile("" : : "r"(a) : "memory");
    }
}

static struct bitmask *parse_nodes(const char *list) {
    if (numa_available() < 0)
        fail("this kernel has no NUMA support; leave the nodes out");
    struct bitmask *nodes = numa_parse_nodestring(list);
    if (!nodes)
        fail("no such NUMA nodes; `lscpu` lists them");
    return nodes;
}

int main(int argc, char **argv) {
    long threads = argc == 3 || argc == 5 ? strtol(argv[2], NULL, 10) : 0;
    if (threads < 1 || (strcmp(argv[1], "spin") != 0 && strcmp(argv[1], "triad") != 0))
        fail("usage: corunner spin|triad THREADS [CPU_NODES MEMORY_NODES]");
    if (argc == 5) { /* Threads inherit both bindings. */
        if (numa_run_on_node_mask(parse_nodes(argv[3])) != 0)
            fail("cannot run on those NUMA nodes");
        numa_set_membind(parse_nodes(argv[4]));
    }
    pthread_barrier_init(&ready, NULL, (unsigned)threads + 1);
    for (long i = 0; i < threads; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, strcmp(argv[1], "spin") == 0 ? spin : triad, NULL) != 0)
            fail("cannot create a thread");
    }
    pthread_barrier_wait(&ready);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    _exit(0);
}
