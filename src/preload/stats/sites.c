#include "stats/sites.h"

#include "stats/recorder.h"

#include <errno.h>
#include <string.h>

int backtrace(void **frames, int most);
#pragma weak backtrace /* musl has none. */

enum { MOST_FRAMES = 16, MOST_WORDS = 8192 };

SPARSE struct site_step site_steps[SITE_STEPS + SITE_PROBES];
struct papi_span papi_span = {0, UINTPTR_MAX};
static bool has_steps;

void sites_forget(void) {
    if (load_acquire(served.present))
        return;
    if (has_steps)
        memset(site_steps, 0, sizeof site_steps);
    papi_span = (struct papi_span){0, UINTPTR_MAX};
}

static bool is_of_libpfm(const struct papi_symbol *symbol) {
    return strncmp(symbol->name, "pfm_", strlen("pfm_")) == 0;
}

static void find_span(void) {
    const struct papi *papi = &served.papi;
    bool whole = papi_is_library(&papi->object);
    uintptr_t start = whole ? papi->object.start : UINTPTR_MAX, end = whole ? papi->object.end : 0;
    for (unsigned i = 0; !whole && papi->symbols && i < papi->symbols->count; i++) {
        const struct papi_symbol *symbol = &papi->symbols->items[i];
        uintptr_t address = (uintptr_t)symbol->address;
        if (symbol->size == 0 || is_of_libpfm(symbol))
            continue;
        start = address < start ? address : start;
        end = address + symbol->size > end ? address + symbol->size : end;
    }
    store_relaxed(papi_span.start, start);
    store_relaxed(papi_span.size, end > start ? end - start : 0);
}

static bool is_papis(uintptr_t address) {
    const struct papi *papi = &served.papi;
    if (papi_is_library(&papi->object))
        return object_contains(&papi->object, (const void *)address);
    for (unsigned i = 0; papi->symbols && i < papi->symbols->count; i++)
        if (address - 1 - (uintptr_t)papi->symbols->items[i].address < papi->symbols->items[i].size)
            return true;
    return false;
}

static void remember(uintptr_t address, uint32_t depth, uint32_t next) {
    store_relaxed(has_steps, true);
    for (struct site_step *step = site_first_step(address);
         step < site_first_step(address) + SITE_PROBES; step++) {
        uint32_t unused = 0;
        if (site_is_step(step, address, depth))
            return;
        if (__atomic_compare_exchange_n(&step->next, &unused, next, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
            step->depth = depth;
            store_release(step->address, address);
            return;
        }
    }
}

__attribute__((no_sanitize("address", "thread"))) static uint32_t
depth_of(uintptr_t address, const uintptr_t *stack, uint32_t after) {
    for (uint32_t depth = after + 1; depth <= MOST_WORDS; depth++)
        if ((uint32_t)(stack - 1)[depth] == (uint32_t)address)
            return ((stack - 1)[depth] & PAPIFAST_ADDRESS_MASK) == address ? depth : SITE_NOWHERE;
    return SITE_NOWHERE;
}

uintptr_t sites_unwind(uintptr_t caller, uintptr_t address, uint32_t depth,
                       const uintptr_t *stack) {
    int saved_errno = errno;
    if (load_relaxed(papi_span.size) == UINTPTR_MAX)
        find_span();
    if (caller - papi_span.start >= papi_span.size)
        return caller;
    void *frames[MOST_FRAMES];
    int count = 0, frame = 0;
    if ((site_is_ours(address) || is_papis(address)) && backtrace && !recorder.loader_may_be_stuck)
        count = backtrace(frames, MOST_FRAMES);
    while (frame < count && (uintptr_t)frames[frame] != address)
        frame++;
    for (frame++; frame < count && (site_is_ours(address) || is_papis(address)); frame++) {
        uint32_t next = depth_of((uintptr_t)frames[frame], stack, depth);
        if (next == SITE_NOWHERE)
            break;
        remember(address, depth, next);
        address = (uintptr_t)frames[frame];
        depth = next;
    }
    remember(address, depth, SITE_NOWHERE);
    errno = saved_errno;
    return address;
}
