/* libpfm4, in the copy that a PAPI uses. It allocates, so signal handlers must not call this. */
#pragma once

#include "attach/papi.h"

#include <linux/perf_event.h>

bool pfm_encode(const struct papi *papi, const char *name, struct perf_event_attr *result);

/* The first of this machine's events, with at most one unit mask, whose encoding `matches`. */
bool pfm_find_name(const struct papi *papi,
                   bool (*matches)(const struct perf_event_attr *, const void *context),
                   const void *context, char *name, size_t size);
