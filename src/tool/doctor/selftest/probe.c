/* What the kernel, libpfm4 and PAPI offer. */
#include "jobs.h"
#include "loading.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void try_event(const char *name, unsigned type, unsigned config) {
    struct perf_event_attr event = {
        .type = type, .size = sizeof event, .config = config, .exclude_kernel = 1, .exclude_hv = 1};
    int descriptor = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    printf("%s_errno %d\n", name, descriptor < 0 ? errno : 0);
    close(descriptor);
}

void probe_kernel(void) {
    try_event("software", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    try_event("hardware", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
}

int list_core_pmus(void *library, struct core_pmu pmus[MOST_PMUS]) {
    /* The copy that PAPI uses, where it exports one. */
    void *pfm = library && dlsym(library, "pfm_initialize") && dlsym(library, "pfm_get_pmu_info")
                    ? library
                    : dlopen("libpfm.so.4", RTLD_NOW);
    if (!pfm)
        return -1;
    __typeof__(&pfm_initialize) initialize = dlsym(pfm, "pfm_initialize");
    __typeof__(&pfm_get_pmu_info) describe = dlsym(pfm, "pfm_get_pmu_info");
    bool ready = initialize() == PFM_SUCCESS;
    int count = 0;
    /* A newer libpfm4 knows more PMUs than this header does. */
    for (int pmu = 0; ready && pmu < 4 * PFM_PMU_MAX && count < MOST_PMUS; pmu++) {
        pfm_pmu_info_t info = {.size = PFM_PMU_INFO_ABI0};
        if (describe(pmu, &info) == PFM_SUCCESS && info.is_present &&
            info.type == PFM_PMU_TYPE_CORE)
            pmus[count++] = (struct core_pmu){info.name, info.desc};
    }
    return count;
}

void probe_libpfm(void *library) {
    struct core_pmu pmus[MOST_PMUS];
    int count = list_core_pmus(library, pmus);
    if (count < 0)
        return;
    printf("libpfm4 ");
    for (int i = 0; i < count; i++)
        printf("%s%s (%s)", i ? ", " : "", pmus[i].name, pmus[i].description);
    putchar('\n');
}

void probe_papi(void) {
    start_papi();
    int version = papi.get_opt(PAPI_LIB_VERSION, NULL);
    printf("papi_version %d.%d.%d\n", PAPI_VERSION_MAJOR(version), PAPI_VERSION_MINOR(version),
           PAPI_VERSION_REVISION(version));
    /* The reason is at the same offset in every version; the flag after it is not. */
    const PAPI_component_info_t *component = papi.get_component_info(0);
    if (component && component->disabled_reason[0])
        printf("papi_disabled %s\n", component->disabled_reason);
}
