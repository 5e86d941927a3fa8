/* libpfm4, in the copy that a PAPI uses. It allocates, so signal handlers must not call this. */
#pragma once

#include "attach/papi.h"

#include <linux/perf_event.h>

bool pfm_encode(const struct papi *papi, const char *name, struct perf_event_attr *result);
