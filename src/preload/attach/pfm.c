#include "attach/pfm.h"

#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <string.h>

/* pfm_perf_encode_arg_t, whose header clashes with the kernel's. */
struct encode_argument {
    void *attribute;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

/* PAPI's own import is the surest way to its libpfm4, unless it embeds one. */
static void *find_function(const struct papi *papi, const char *name) {
    struct import import;
    for (size_t cursor = 0; object_next_import(&papi->object, &cursor, &import);)
        if (strcmp(import.name, name) == 0 && !import.unbound)
            return *import.slot;
    return papi_function(papi, name);
}

#define FIND(papi, name) ((__typeof__(name) *)find_function(papi, #name))

typedef __typeof__(pfm_get_os_event_encoding) encoder;

static bool encode_with(encoder *encode, const char *name, struct perf_event_attr *result) {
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

bool pfm_encode(const struct papi *papi, const char *name, struct perf_event_attr *result) {
    return encode_with(FIND(papi, pfm_get_os_event_encoding), name, result);
}

struct search {
    encoder *encode;
    __typeof__(pfm_get_event_info) *event_info;
    __typeof__(pfm_get_event_attr_info) *attribute_info;
    bool (*matches)(const struct perf_event_attr *, const void *);
    const void *context;
    char *name;
    size_t size;
};

static bool try_name(const struct search *search, const char *pmu, const char *event,
                     const char *mask) {
    struct perf_event_attr attribute;
    snprintf(search->name, search->size, "%s::%s%s%s", pmu, event, *mask ? ":" : "", mask);
    return encode_with(search->encode, search->name, &attribute) &&
           search->matches(&attribute, search->context);
}

static bool try_event(const struct search *search, const char *pmu, int index) {
    pfm_event_info_t event = {0};
    if (search->event_info(index, PFM_OS_PERF_EVENT_EXT, &event) != PFM_SUCCESS)
        return false;
    if (try_name(search, pmu, event.name, ""))
        return true;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {0};
        if (search->attribute_info(index, i, PFM_OS_PERF_EVENT_EXT, &mask) == PFM_SUCCESS &&
            mask.type == PFM_ATTR_UMASK && try_name(search, pmu, event.name, mask.name))
            return true;
    }
    return false;
}

bool pfm_find_name(const struct papi *papi,
                   bool (*matches)(const struct perf_event_attr *, const void *context),
                   const void *context, char *name, size_t size) {
    enum { MORE_PMUS_THAN_ANY_RELEASE = 4096 };
    __typeof__(pfm_get_pmu_info) *pmu_info = FIND(papi, pfm_get_pmu_info);
    __typeof__(pfm_get_event_next) *next_event = FIND(papi, pfm_get_event_next);
    struct search search = {FIND(papi, pfm_get_os_event_encoding),
                            FIND(papi, pfm_get_event_info),
                            FIND(papi, pfm_get_event_attr_info),
                            matches,
                            context,
                            name,
                            size};
    if (!pmu_info || !next_event || !search.event_info || !search.attribute_info)
        return false;

    for (int id = 0; id < MORE_PMUS_THAN_ANY_RELEASE; id++) {
        pfm_pmu_info_t pmu = {0};
        if (pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type == PFM_PMU_TYPE_UNCORE)
            continue;
        for (int index = pmu.first_event; index != -1; index = next_event(index))
            if (try_event(&search, pmu.name, index))
                return true;
    }
    return false;
}
