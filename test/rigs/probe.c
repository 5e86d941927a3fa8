/* probe EVENT...: exits 0 if stock PAPI can count the events here, else says why not. */
#include <papi.h>
#include <stdio.h>

static int refuse(const char *what, const char *why) {
    printf("%s: %s", what, why);
    return 1;
}

int main(int argc, char **argv) {
    int status = PAPI_library_init(PAPI_VER_CURRENT);
    if (status != PAPI_VER_CURRENT)
        return refuse("PAPI_library_init", PAPI_strerror(status));

    const PAPI_component_info_t *component = PAPI_get_component_info(0);
    if (component && component->disabled)
        return refuse("PAPI's perf_event component is off", component->disabled_reason);

    int set = PAPI_NULL;
    PAPI_create_eventset(&set);
    for (int i = 1; i < argc; i++) {
        status = PAPI_add_named_event(set, argv[i]);
        if (status != PAPI_OK)
            return refuse(argv[i], PAPI_strerror(status));
    }
    status = PAPI_start(set);
    return status == PAPI_OK ? 0 : refuse("PAPI_start", PAPI_strerror(status));
}
