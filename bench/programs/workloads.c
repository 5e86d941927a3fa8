/* Three numerical kernels, each run without and with its PAPI_read calls. */
#include <math.h>
#include <stdlib.h>

#include "harness.h"

struct probe {
    int set; /* PAPI_NULL in the bare run. */
    long reads;
    long long values[MAX_EVENTS];
    struct samples costs;
    int64_t elapsed_ns; /* Of the kernel, without its set-up and its check. */
};

ALWAYS_INLINE void probe_read(struct probe *probe) {
    if (probe->set == PAPI_NULL)
        return;
    if (PAPI_read(probe->set, probe->values) != PAPI_OK)
        die("PAPI_read failed");
    probe->reads++;
}

/* For reads that are far apart, and so meet cold caches. */
static void probe_timed_read(struct probe *probe) {
    uint64_t begin = ticks();
    probe_read(probe);
    samples_add(&probe->costs, (double)(ticks() - begin));
}

/* Each workload returns the error of its result, which should be 0 or nearly so. */

/* The image is the surface x * x + 3 * y, whose Sobel gradient is (16 * x, 24). */
static double sobel(long side, struct probe *probe) {
    long(*image)[side] = allocate((size_t)side, sizeof *image);
    long(*edges)[side] = allocate((size_t)side, sizeof *edges);
    for (long y = 0; y < side; y++)
        for (long x = 0; x < side; x++)
            image[y][x] = x * x + 3 * y;

    int64_t begin = nanoseconds();
    for (long y = 1; y < side - 1; y++) {
        const long *above = image[y - 1], *row = image[y], *below = image[y + 1];
        for (long x = 1; x < side - 1; x++) {
            long across = above[x + 1] + 2 * row[x + 1] + below[x + 1] - above[x - 1] -
                          2 * row[x - 1] - below[x - 1];
            long down = below[x - 1] + 2 * below[x] + below[x + 1] - above[x - 1] - 2 * above[x] -
                        above[x + 1];
            edges[y][x] = labs(across) + labs(down);
            probe_read(probe);
        }
    }
    probe->elapsed_ns = nanoseconds() - begin;

    long error = 0;
    for (long y = 1; y < side - 1; y++)
        for (long x = 1; x < side - 1; x++)
            error += labs(edges[y][x] - (16 * x + 24));
    free(image);
    free(edges);
    return (double)error;
}

enum stream_kernel { COPY, SCALE, ADD, TRIAD };

struct vectors {
    long length;
    double *a, *b, *c;
};

ALWAYS_INLINE void stream_kernel(enum stream_kernel kernel, struct vectors v, struct probe *probe,
                                 bool each_element) {
    for (long i = 0; i < v.length; i++) {
        if (kernel == COPY)
            v.c[i] = v.a[i];
        else if (kernel == SCALE)
            v.b[i] = 3 * v.c[i];
        else if (kernel == ADD)
            v.c[i] = v.a[i] + v.b[i];
        else
            v.a[i] = v.b[i] + 3 * v.c[i];
        if (each_element)
            probe_read(probe);
    }
    if (!each_element)
        probe_timed_read(probe);
}

/* A pass of the four kernels multiplies a by 15. */
ALWAYS_INLINE double stream(long length, struct probe *probe, bool each_element) {
    enum { PASSES = 2, GROWTH = 15 * 15 };
    double *memory = allocate(3 * (size_t)length, sizeof *memory);
    struct vectors v = {length, memory, memory + length, memory + 2 * length};
    for (long i = 0; i < length; i++)
        v.a[i] = (double)i;

    int64_t begin = nanoseconds();
    for (int pass = 0; pass < PASSES; pass++) {
        stream_kernel(COPY, v, probe, each_element);
        stream_kernel(SCALE, v, probe, each_element);
        stream_kernel(ADD, v, probe, each_element);
        stream_kernel(TRIAD, v, probe, each_element);
    }
    probe->elapsed_ns = nanoseconds() - begin;

    double error = 0;
    for (long i = 0; i < length; i++)
        error += fabs(v.a[i] - GROWTH * (double)i);
    free(memory);
    return error;
}

static double stream_elements(long length, struct probe *probe) {
    return stream(length, probe, true);
}

static double stream_vectors(long length, struct probe *probe) {
    return stream(length, probe, false);
}

/* Diagonally dominant, so that it needs no pivoting. */
static double matrix_entry(long order, long row, long column) {
    return (row == column ? (double)order : 0) + (double)((7 * row + 13 * column) % 17) / 17;
}

static void subtract_multiple(double *row, const double *pivot_row, double factor, long from,
                              long to) {
    for (long column = from; column < to; column++)
        row[column] -= factor * pivot_row[column];
}

/* Factors the columns from `first` to `end`, then updates all that lies to their right. */
static void panel_step(long order, double (*a)[order], long first, long end) {
    for (long pivot = first; pivot < end; pivot++) {
        for (long row = pivot + 1; row < order; row++) {
            a[row][pivot] /= a[pivot][pivot];
            subtract_multiple(a[row], a[pivot], a[row][pivot], pivot + 1, end);
        }
    }
    for (long row = first + 1; row < order; row++)
        for (long pivot = first; pivot < end && pivot < row; pivot++)
            subtract_multiple(a[row], a[pivot], a[row][pivot], end, order);
}

/* Compares L (U x) with A x, for x = 1, 2, 3, ... */
static double lu_residual(long order, double (*lu)[order]) {
    double *upper = allocate((size_t)order, sizeof *upper);
    double error = 0;
    for (long row = 0; row < order; row++) {
        double expected = 0, lower = 0;
        for (long column = 0; column < order; column++) {
            expected += matrix_entry(order, row, column) * (double)(column + 1);
            if (column < row)
                lower += lu[row][column] * upper[column];
            else
                upper[row] += lu[row][column] * (double)(column + 1);
        }
        error += fabs((lower + upper[row]) / expected - 1);
    }
    free(upper);
    return error;
}

static double blocked_lu(long order, struct probe *probe) {
    enum { PANEL = 16 };
    double(*a)[order] = allocate((size_t)order, sizeof *a);
    for (long row = 0; row < order; row++)
        for (long column = 0; column < order; column++)
            a[row][column] = matrix_entry(order, row, column);

    int64_t begin = nanoseconds();
    for (long first = 0; first < order; first += PANEL) {
        panel_step(order, a, first, first + PANEL < order ? first + PANEL : order);
        probe_timed_read(probe);
    }
    probe->elapsed_ns = nanoseconds() - begin;

    double error = lu_residual(order, a);
    free(a);
    return error;
}

struct workload {
    double (*run)(long size, struct probe *probe);
};

static void run_workload(const struct trial *trial, const void *detail) {
    const struct workload *workload = detail;
    struct probe bare = {.set = PAPI_NULL};
    double error = workload->run(trial->size, &bare);

    struct probe probed = {.set = create_used_set(trial), .costs = samples_create(1024)};
    MUST(PAPI_start(probed.set));
    error += workload->run(trial->size, &probed);
    stop_and_destroy_set(probed.set);
    if (!(error < 1e-9))
        die("%s computed a wrong result (error %g)", trial->name, error);

    report("error", error);
    report("reads", (double)probed.reads);
    report("bare_us", (double)bare.elapsed_ns / 1000);
    report("probed_us", (double)probed.elapsed_ns / 1000);
    if (probed.costs.count > 0) {
        report("cost", (samples_median(&probed.costs) - timer_overhead()) * units_per_tick());
    } else {
        free(probed.costs.values);
    }
}

const struct experiment workload_experiments[] = {
    {"sobel", run_workload, &(struct workload){sobel}},
    {"stream_elements", run_workload, &(struct workload){stream_elements}},
    {"stream_vectors", run_workload, &(struct workload){stream_vectors}},
    {"lu", run_workload, &(struct workload){blocked_lu}},
    {NULL, NULL, NULL},
};
