/* papi_bench: an ordinary PAPI program that knows nothing of papifast. Each argument is a trial,
 * and gets a line of JSON. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

static const struct experiment *const tables[] = {
    call_experiments,  effect_experiments, memory_experiments,   pattern_experiments,
    trace_experiments, visit_experiments,  workload_experiments, NULL};

static const struct {
    const char *name;
    size_t offset;
    long initial, least, most;
} parameters[] = {
    {"events", offsetof(struct trial, events), 2, 1, MAX_EVENTS},
    {"skip", offsetof(struct trial, skip), 0, 0, 100},
    {"software", offsetof(struct trial, software), 0, 0, 1},
    {"inherit", offsetof(struct trial, inherit), 0, 0, 1},
    {"attach", offsetof(struct trial, attach), 0, 0, 1},
    {"overflow", offsetof(struct trial, overflow), 0, 0, 1},
    {"sets", offsetof(struct trial, sets), 1, 1, MAX_SETS},
    {"threads", offsetof(struct trial, threads), 1, 1, 1024},
    {"idle", offsetof(struct trial, idle), 0, 0, 10000},
    {"budget_us", offsetof(struct trial, budget_us), 2000, 1, 10000000},
    {"singles", offsetof(struct trial, singles), 2000, 0, 2000},
    {"warmup", offsetof(struct trial, warmup), 100, 0, 100000000},
    {"evict_kib", offsetof(struct trial, evict_kib), 4096, 1, 1 << 24},
    {"marked", offsetof(struct trial, marked), 0, 0, 100000},
    {"pretouch", offsetof(struct trial, pretouch), 1, 0, 1},
    {"size", offsetof(struct trial, size), 64, 3, 100000000},
    {"work", offsetof(struct trial, work), 0, 0, 100000000},
};
enum { PARAMETERS = sizeof parameters / sizeof *parameters };

static long *field_of(struct trial *trial, int parameter) {
    return (long *)((char *)trial + parameters[parameter].offset);
}

static void set_parameter(struct trial *trial, const char *name, const char *text) {
    if (strcmp(name, "kind") == 0) {
        trial->kind = text;
        return;
    }
    for (int i = 0; i < PARAMETERS; i++) {
        if (strcmp(name, parameters[i].name) != 0)
            continue;
        char *end;
        long value = strtol(text, &end, 10);
        if (end == text || *end || value < parameters[i].least || value > parameters[i].most)
            die("%s=%s: use %ld to %ld", name, text, parameters[i].least, parameters[i].most);
        *field_of(trial, i) = value;
        return;
    }
    die("unknown parameter '%s'; run without arguments for the list", name);
}

static struct trial parse_trial(char *word) {
    struct trial trial = {.name = strsep(&word, ","), .kind = "hardware"};
    for (int i = 0; i < PARAMETERS; i++)
        *field_of(&trial, i) = parameters[i].initial;
    while (word) {
        char *value = strsep(&word, ",");
        const char *name = strsep(&value, "=");
        set_parameter(&trial, name, value ? value : "");
    }
    return trial;
}

static const struct experiment *find_experiment(const char *name) {
    for (const struct experiment *const *table = tables; *table; table++)
        for (const struct experiment *experiment = *table; experiment->name; experiment++)
            if (strcmp(experiment->name, name) == 0)
                return experiment;
    die("unknown experiment '%s'; run without arguments for the list", name);
}

static void print_usage(void) {
    fputs("usage: papi_bench EXPERIMENT[,PARAMETER=VALUE]... ...\nexperiments:", stderr);
    for (const struct experiment *const *table = tables; *table; table++)
        for (const struct experiment *experiment = *table; experiment->name; experiment++)
            fprintf(stderr, " %s", experiment->name);
    fputs("\nparameters: kind=hardware|software|derived|multiplexed", stderr);
    for (int i = 0; i < PARAMETERS; i++)
        fprintf(stderr, " %s=%ld", parameters[i].name, parameters[i].initial);
    fputc('\n', stderr);
}

static unsigned long thread_id(void) {
    return (unsigned long)pthread_self();
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage();
        return 2;
    }
    int version = PAPI_get_opt(PAPI_LIB_VERSION, NULL);
    if (strcmp(argv[1], "--papi-version") == 0) {
        printf("PAPI %d.%d\n", PAPI_VERSION_MAJOR(version), PAPI_VERSION_MINOR(version));
        return 0;
    }
    /* PAPI insists on its own major and minor version, and we run on several. */
    int status = PAPI_library_init(version & ~0xffff);
    if (status < 0)
        die("PAPI_library_init failed (%d)", status);
    MUST(PAPI_thread_init(thread_id));

    for (int i = 1; i < argc; i++) {
        struct trial trial = parse_trial(argv[i]);
        const struct experiment *experiment = find_experiment(trial.name);
        printf("{\"experiment\": \"%s\"", trial.name);
        if (choose_events(&trial))
            experiment->run(&trial, experiment->detail);
        else
            printf(", \"skipped\": \"%ld %s events do not fit\"", trial.events, trial.kind);
        puts("}");
        fflush(stdout);
    }
    return 0;
}
