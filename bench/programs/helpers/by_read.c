/* A preload that puts stock PAPI on its read() path, for which PAPI has no run-time switch. */
#include <dlfcn.h>
#include <papi.h>
#include <stddef.h>

int PAPI_library_init(int version) {
    int status = ((int (*)(int))dlsym(RTLD_NEXT, "PAPI_library_init"))(version);
    /* This is the structure that the component itself consults. */
    const PAPI_component_info_t *perf_event = status > 0 ? PAPI_get_component_info(0) : NULL;
    if (perf_event)
        ((PAPI_component_info_t *)perf_event)->fast_counter_read = 0;
    return status;
}
