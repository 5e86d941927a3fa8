#include "attach/pfm.h"

#include <perfmon/pfmlib.h>
#include <string.h>

/* pfm_perf_encode_arg_t, whose header clashes with the kernel's. */
struct encode_argument {
    void *attribute;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

/* PAPI's own import is the surest way to its libpfm4, unless it embeds one. */
static __typeof__(pfm_get_os_event_encoding) *find_encoder(const struct papi *papi) {
    static const char name[] = "pfm_get_os_event_encoding";
    struct import import;
    for (size_t cursor = 0; object_next_import(&papi->object, &cursor, &import);)
        if (strcmp(import.name, name) == 0 && !import.unbound)
            return *import.slot;
    return papi_function(papi, name);
}

bool pfm_encode(const struct papi *papi, const char *name, struct perf_event_attr *result) {
    __typeof__(pfm_get_os_event_encoding) *encode = find_encoder(papi);
    /* A newer libpfm4 may know a larger attribute than we do. */
    union {
        struct perf_event_attr attribute;
        char room[1024];
    } buffer;
    memset(&buffer, 0, sizeof buffer);
    struct encode_argument argument = {.attribute = &buffer};
    if (!encode || encode(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &argument) != 0)
        return false;
    *result = buffer.attribute;
    return true;
}
