/* Each distinct event set's tier and the reason for it, for PAPIFAST_VERBOSE and the log. Called
 * before the set counts, so that the work falls outside its region. */
#pragma once

#include "config/settings.h"
#include "sets/set.h"

#include <papifast/reason.h>

static inline bool describe_is_wanted(void) {
    return settings.verbose || settings.stats;
}

/* Give either the set's view or the reason that it is forwarded. */
void describe_set(struct set *set, const struct view *view, enum papifast_reason forward_reason);

/* For a start that went round the library, whose set number is unknown. */
void describe_unseen_start(const struct view *view, enum papifast_reason forward_reason);
